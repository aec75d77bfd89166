#!/usr/bin/env python3
"""Times a refresh whose reads take 100 ms and are rate-limited.

    cargo build --release -p cairn-stacks -p testprovider --bins --examples
    eval "$(tools/peers)"
    benches/throttling.py [--rates 50,200,400] [--objects 2000] [--burst 0.5]

The test provider has a token bucket. With `errors` a rejected read fails; with `retries` the provider repeats it with
exponential backoff, as cloud SDKs do. `optimum` is the shortest time that the bucket allows, and `fixed` is a run with
`--parallelism 10`. Both times include start-up and planning.
"""

import argparse
import tempfile
from pathlib import Path

import layout
from measure import measure_command
from runners import REPOSITORY, Tool
from workloads import Workload

LATENCY_MS = 100
RETRY_COUNTS = {"errors": 0, "retries": 25}


def write_module(directory: Path, object_count: int, settings: dict[str, int]) -> None:
    arguments = "".join(f"{name} = {value}\n" for name, value in settings.items())
    provider = f'provider "test" {{\ndelay_on = "read"\n{arguments}}}\n'
    resource = f'resource "test_resource" "a" {{\ncount = {object_count}\nname = "a${{count.index}}"\n}}\n'
    (directory / "main.tf").write_text(provider + resource)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--rates", default="50,200,400", help="reads per second")
    parser.add_argument("--objects", type=int, default=2000)
    parser.add_argument("--burst", type=float, default=0.5, help="the bucket's capacity, in seconds of the rate")
    parser.add_argument("--kinds", default=",".join(RETRY_COUNTS))
    parser.add_argument("--fixed", action="store_true", help="also time --parallelism 10")
    args = parser.parse_args()
    tool = Tool("cairn", args.cairn.resolve())
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name) / "module"
        directory.mkdir()
        plugins = layout.prepare_plugin_directory(Workload("", ["test"]), Path(name), tool.cairn)
        write_module(directory, args.objects, {})
        measure_command(tool.build_init_command(plugins), directory)
        measure_command([*tool.program, "apply", "--auto-approve"], directory)

        def time_refresh(*flags: str) -> float:
            command = [*tool.program, "plan", "--detailed-exitcode", *flags]
            return measure_command(command, directory, sample_memory=False).seconds

        print(f"{'kind':9}{'reads/s':>8}{'optimum':>10}{'cairn':>10}{'ratio':>7}" + f"{'fixed':>10}" * args.fixed)
        for kind in args.kinds.split(","):
            for rate in map(int, args.rates.split(",")):
                burst = max(1, round(rate * args.burst))
                limit = {"rate_limit": rate, "rate_burst": burst, "max_retries": RETRY_COUNTS[kind]}
                write_module(directory, args.objects, {"delay_ms": LATENCY_MS, **limit})
                optimum = max(0, args.objects - burst) / rate + LATENCY_MS / 1000
                seconds = time_refresh()
                fixed = f"{time_refresh('--parallelism=10'):8.2f} s" if args.fixed else ""
                print(f"{kind:9}{rate:8}{optimum:8.2f} s{seconds:8.2f} s{seconds / optimum:7.2f}{fixed}", flush=True)


if __name__ == "__main__":
    main()
