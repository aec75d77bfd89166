#!/usr/bin/env python3
"""Times Cairn alone on each main workload and on one ten times its size.

    eval "$(tools/peers)"
    benches/growth.py [--seed 7] [--runs 5]

Runs of the two sizes are interleaved, so that drift in machine speed affects both equally.
"""

import argparse
import random
from pathlib import Path

from compare import measure_phases
from measure import select_median
from runners import PHASES, REPOSITORY, Tool
from workloads import DEFAULT_WORKLOADS, WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5, help="medians of this many rounds")
    args = parser.parse_args()
    cairn = Tool("cairn", args.cairn.resolve())
    print(f"{'':17}{'scale 1':>19}{'own CPU':>10}{'providers':>10}{'/ floor':>9}{'scale 10':>19}{'time':>8}")
    for name in DEFAULT_WORKLOADS:
        sizes = [WORKLOADS[name](scale, random.Random(args.seed)) for scale in (1, 10)]
        rounds = [[measure_phases(workload, cairn)[0] for workload in sizes] for _ in range(args.runs)]
        for phase in PHASES:
            small, large = (select_median(results[phase] for results in size) for size in zip(*rounds, strict=True))
            line = f"{name:8}{phase:9}{small.seconds:8.3f} s {small.mib:4.0f} MiB"
            line += f"{small.own_cpu:8.3f} s{small.child_cpu:8.3f} s{small.format_lower_bound_ratio():>9}"
            print(f"{line}{large.seconds:8.3f} s {large.mib:4.0f} MiB{large.seconds / small.seconds:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
