#!/usr/bin/env python3
"""Times the commands that compare.py does not cover, on a small stack and on a large one.

    eval "$(tools/peers)"
    benches/commands.py [--workloads tiny,huge] [--scale 1]
"""

import argparse
import os
import random
import tempfile
from pathlib import Path

import layout
from measure import measure_command
from runners import REPOSITORY
from workloads import WORKLOADS, Workload

#: The order matters: each command uses the files and state that the previous ones wrote.
COMMANDS = [
    "init --plugin-dir {plugins}",
    "fmt --recursive",
    "graph",
    "plan --out saved",
    "show saved",
    "show saved --format json",
    "show saved --format markdown",
    "show saved --format html",
    "graph saved",
    "why component.c1 --plan saved",
    "apply saved",
    "plan --changed",
    "show",
    "show --json",
    "output",
    "console",
    "state list",
    "state history",
    "state export --component component.c0",
    "state mv component.c0 component.renamed --force",
    "state mv component.renamed component.c0",
    "destroy --auto-approve",
]


def time_commands(workload: Workload, cairn: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as temp_directory:
        layout.write_workload(workload, directory := Path(temp_directory) / "stack", as_stack=True)
        plugins = os.environ["PLUGIN_DIR"]
        commands = ([str(cairn), *(word.format(plugins=plugins) for word in line.split())] for line in COMMANDS)
        return [measure_command(command, directory, stdin="component.c0.id\n").seconds for command in commands]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--workloads", default="tiny,wide,huge")
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    names = args.workloads.split(",")
    columns = [time_commands(WORKLOADS[name](args.scale, random.Random(1)), args.cairn.resolve()) for name in names]
    print(f"{'':42}" + "".join(f"{name:>12}" for name in names))
    for command, *seconds in zip(COMMANDS, *columns, strict=True):
        print(f"{command:42}" + "".join(f"{duration:10.3f} s" for duration in seconds))


if __name__ == "__main__":
    main()
