#!/usr/bin/env python3
"""Times a plan on the real AWS provider, against moto on loopback.

    eval "$(tools/peers)"
    benches/aws.py                 the stack in tests/real/aws-platform, compared with the Stacks runtime
    benches/aws.py --module DIR    a root module, compared with Terraform and OpenTofu

Cairn plans twice: with an empty cache directory (cold), then with the populated one (warm). Memory is
sampled in a separate, untimed round.
"""

import argparse
import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from measure import Measurement, measure_command, read_own_cpu_seconds, select_median
from runners import REPOSITORY, Tool


@contextlib.contextmanager
def run_moto() -> Iterator[tuple[str, int]]:
    """Starts the emulator, points every AWS request at it, and yields its URL and process id."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(["moto_server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL) as server:
        os.environ |= dict.fromkeys(["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"], url)
        os.environ |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "test")
        try:
            while server.poll() is None:
                with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield url, server.pid
        finally:
            server.terminate()


def prepare_configuration(tool: Tool, args: argparse.Namespace, temp_directory: Path, url: str) -> tuple[Path, list[str]]:
    """Copies the configuration into `temp_directory`, initializes it, and returns its path and plan command."""
    plan = tool.build_phase_commands()["plan"]
    if args.module:
        module = args.module.resolve()
        # An example calls its enclosing module, so copy that too.
        package = next((parent for parent in module.parents if (parent / "main.tf").exists()), module)
        directory = shutil.copytree(package, temp_directory / "copy") / module.relative_to(package)
    else:
        directory = shutil.copytree(REPOSITORY / "tests/real/aws-platform", temp_directory / "copy")
        variables = directory / "plan.tfvars.json"
        values = json.loads(variables.read_text())
        values["services"] |= {f"extra{index}": {"port": 9000 + index} for index in range(args.extra_services)}
        variables.write_text(json.dumps(values | {"endpoint": url}))
        plan.append(f"--var-file={variables}")
    measure_command(tool.build_init_command(Path(os.environ["PLUGIN_DIR"])), directory)
    return directory, plan


def measure_round(
    args: argparse.Namespace, peers: list[str], emulator: tuple[str, int], *, sample_memory: bool
) -> dict[str, Measurement]:
    """Measures one plan per peer, and Cairn's cold and warm plans."""
    (url, pid), rows = emulator, {}
    for name, labels in [*((peer, [peer]) for peer in peers), ("cairn", ["cold", "warm"])]:
        with tempfile.TemporaryDirectory() as temp_directory:
            os.environ["CAIRN_CACHE_DIR"] = f"{temp_directory}/cache"
            tool = Tool(name, args.cairn.resolve())
            directory, plan = prepare_configuration(tool, args, Path(temp_directory), url)
            for label in labels:
                before = read_own_cpu_seconds(pid)
                measurement = measure_command(plan, directory, sample_memory=sample_memory)
                rows[label] = replace(measurement, server_cpu=read_own_cpu_seconds(pid) - before)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--module", type=Path)
    parser.add_argument("--extra-services", type=int, default=0, help="add this many services to the stack")
    parser.add_argument("--runs", type=int, default=1, help="medians of this many rounds")
    args = parser.parse_args()
    peers = ["terraform", "tofu"] if args.module else ["stacks"]
    with run_moto() as emulator:
        # moto loads each service on its first request, so this untimed round is also the warm-up.
        sampled = measure_round(args, peers, emulator, sample_memory=True)
        timed = [measure_round(args, peers, emulator, sample_memory=False) for _ in range(args.runs)]
    rows = {
        label: replace(select_median(result[label] for result in timed), mib=row.mib) for label, row in sampled.items()
    }
    best = min((rows[peer] for peer in peers), key=lambda measurement: measurement.seconds)
    for label in [*peers, "cold", "warm"]:
        row = rows[label]
        line = f"{label:10}{row.seconds:7.2f} s{row.mib:6.0f} MiB"
        if label not in peers:
            line += f"{best.seconds / row.seconds:6.1f}x, {row.mib / best.mib:.2f} of the memory"
            line += f"; CPU: {row.own_cpu:.2f} s own, {row.child_cpu:.2f} s providers, {row.server_cpu:.2f} s moto"
            bound = row.compute_lower_bound()
            line += f"; floor {bound:.2f} s, {best.seconds / bound:.1f}x; {row.format_lower_bound_ratio()} of it"
        print(line)


if __name__ == "__main__":
    main()
