#!/usr/bin/env python3
"""Scales each construct of each language tenfold, and reports the factor in CPU time, peak memory and plan size.

    benches/shapes.py [--cairn PATH] [--shapes REGEX] [--commands REGEX] [--pairs 6] [--seed 1] [--scale 1]

The exit code is 1 if a factor exceeds 12. An output format that Terraform defines as quadratic may grow with its
output. Only the built-in provider is used, so all CPU time is Cairn's.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from runners import REPOSITORY
from shape_catalog import list_shapes
from shape_catalog.model import Files, Shape
from shape_catalog.steps import PLAN_FILE, Step, list_steps

GROWTH = 10
MAX_FACTOR = 12
TIMEOUT_SECONDS = 120


@dataclass
class Cost:
    cpu_seconds: float
    memory_kib: float
    plan_bytes: float
    output_bytes: float

    def select_minimum(self, other: "Cost") -> "Cost":
        cpu_seconds, memory_kib = min(self.cpu_seconds, other.cpu_seconds), min(self.memory_kib, other.memory_kib)
        return Cost(cpu_seconds, memory_kib, self.plan_bytes, self.output_bytes)


@dataclass
class Row:
    step: Step
    small: Cost
    large: Cost

    def compute_factors(self) -> tuple[float, float, float]:
        """Returns the factors in CPU time, memory and plan size."""
        plan_factor = self.large.plan_bytes / self.small.plan_bytes if self.small.plan_bytes else 0
        return self.large.cpu_seconds / self.small.cpu_seconds, self.large.memory_kib / self.small.memory_kib, plan_factor

    def compute_limit(self) -> float:
        if not self.step.has_terraform_format:
            return MAX_FACTOR
        return MAX_FACTOR * max(1, self.large.output_bytes / max(1, self.small.output_bytes) / GROWTH)

    def exceeds_limit(self) -> bool:
        return max(self.compute_factors()) > self.compute_limit()

    def format_line(self, shape: Shape) -> str:
        cpu, memory, plan = self.compute_factors()
        line = f"{shape.name:43} {self.step.name:20}{cpu:6.1f}x{self.large.cpu_seconds:7.2f} s"
        line += f"{memory:6.1f}x{self.large.memory_kib / 1024:6.0f} MiB"
        line += f"{plan:6.1f}x{self.large.plan_bytes / 1024:7.0f} KiB" if plan else " " * 18
        is_exempt = max(cpu, memory, plan) > MAX_FACTOR
        return (line + ("  ABOVE" if self.exceeds_limit() else "  Terraform's format" if is_exempt else "")).rstrip()


class StepError(Exception):
    """A command had an unexpected exit code."""


def write_files(directory: Path, files: Files) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def run_step(cairn: Path, step: Step, directory: Path) -> Cost:
    write_files(directory, step.files)
    log = directory.parent / "output.txt"
    environment = os.environ | {"XDG_CACHE_HOME": str(directory.parent / "cache"), "NO_COLOR": "1"}
    with log.open("w") as output:
        command = [str(cairn), *step.arguments]
        process = subprocess.Popen(
            command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )
    timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
    timer.start()
    _, status, usage = os.wait4(process.pid, 0)
    timer.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in step.exit_codes:
        raise StepError(f"`{step.name}` exited with {process.returncode}:\n{log.read_text()[-600:]}")
    saves_plan = any(argument.endswith(f"out={PLAN_FILE}") for argument in step.arguments)
    output_files = [log, *directory.parent.glob("copy/terraform.tfstate")]
    return Cost(
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss,
        (directory / PLAN_FILE).stat().st_size if saves_plan else 0,
        sum(file.stat().st_size for file in output_files),
    )


def measure_size(cairn: Path, shape: Shape, size: int, commands: re.Pattern[str]) -> list[tuple[Step, Cost]]:
    """Runs the steps that `commands` matches, and the earlier ones that change the state."""
    case = shape.build_case(size)
    steps = list_steps(case)
    while steps and not commands.search(steps[-1].name):
        steps.pop()
    with tempfile.TemporaryDirectory(prefix="cairn-shapes-") as temp_directory:
        directory = Path(temp_directory) / "case"
        write_files(directory, case.files)
        required = [step for step in steps if step.is_prerequisite or commands.search(step.name)]
        costs = [(step, run_step(cairn, step, directory)) for step in required]
    return [(step, cost) for step, cost in costs if commands.search(step.name)]


def measure_shape(cairn: Path, shape: Shape, size: int, commands: re.Pattern[str], attempts: int) -> list[Row]:
    """Repeats the steps that exceed the limit, since other load on the machine only ever adds CPU time."""
    small, large = (measure_size(cairn, shape, count, commands) for count in (size, size * GROWTH))
    rows = {step.name: Row(step, first, second) for (step, first), (_, second) in zip(small, large, strict=True)}
    for _ in range(attempts - 1):
        names = [re.escape(name) for name, row in rows.items() if row.exceeds_limit()]
        if not names:
            break
        for step, cost in measure_size(cairn, shape, size * GROWTH, re.compile(f"^({'|'.join(names)})$")):
            rows[step.name].large = rows[step.name].large.select_minimum(cost)
    return list(rows.values())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--shapes", type=re.compile, default="", help="only the shapes whose name matches")
    parser.add_argument("--commands", type=re.compile, default="", help="only the commands whose name matches")
    parser.add_argument("--pairs", type=int, default=6, help="the number of random pairs of constructs")
    parser.add_argument("--seed", type=int, default=1, help="selects the pairs")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--attempts", type=int, default=3, help="the most runs of a command that exceeds the limit")
    parser.add_argument("--verbose", action="store_true", help="print every command, not only the worst of each shape")
    parser.add_argument("--list", action="store_true", help="print the names of the shapes")
    parser.add_argument("--write", type=Path, help="write each shape's larger configuration below this directory")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    shapes = [shape for shape in list_shapes(args.pairs, random.Random(args.seed)) if args.shapes.search(shape.name)]
    failed_names = []
    for shape in shapes:
        size = max(2, round(shape.size * (min(1, args.scale) if shape.is_at_limit else args.scale)))
        if args.write:
            write_files(args.write / shape.name, shape.build_case(size * GROWTH).files)
        if args.list or args.write:
            print(shape.name)
            continue
        try:
            rows = measure_shape(args.cairn.resolve(), shape, size, args.commands, args.attempts)
        except StepError as error:
            print(f"{shape.name:44}{error}", flush=True)
            failed_names.append(shape.name)
            continue
        worst = max(rows, key=lambda row: max(row.compute_factors()) / row.compute_limit(), default=None)
        for row in rows:
            if args.verbose or row is worst or row.exceeds_limit():
                print(row.format_line(shape), flush=True)
        if any(row.exceeds_limit() for row in rows):
            failed_names.append(shape.name)
    if not (args.list or args.write):
        print(f"{len(failed_names)} of {len(shapes)} shapes failed or exceed {MAX_FACTOR}x: {' '.join(failed_names)}")
    return 1 if failed_names else 0


if __name__ == "__main__":
    sys.exit(main())
