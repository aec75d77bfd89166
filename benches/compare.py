#!/usr/bin/env python3
"""Times Cairn and its peers on generated workloads, all in one run.

    eval "$(tools/peers)"
    benches/compare.py [--workloads wide,chain] [--scale 2] [--seed 7]

Each workload is written as a stack (Cairn, Terraform's Stacks runtime) and as one root module
(Terraform, OpenTofu). Tools run with their default settings; the peer `tuned` is Terraform with
provider logs off and -parallelism=32. A ratio is the fastest peer's wall time over Cairn's. `init`
is not timed. The Stacks runtime's time excludes storing and rendering, which its client does.
"""

import argparse
import functools
import random
import statistics
import sys
import tempfile
from pathlib import Path

import layout
from measure import Measurement, measure_command, select_median
from runners import PHASES, REPOSITORY, Tool
from workloads import DEFAULT_WORKLOADS, WORKLOADS, Workload

Round = dict[str, Measurement]


def measure_phases(workload: Workload, tool: Tool) -> tuple[Round, str]:
    """Returns the measurement of each phase, and a summary of the resulting state."""
    has_deployments = workload.deployments > 1 and tool.name == "cairn"
    with tempfile.TemporaryDirectory() as name:
        temp_directory = Path(name)
        plugins = layout.prepare_plugin_directory(workload, temp_directory, tool.cairn)
        directories = [temp_directory / str(index) for index in range(1 if has_deployments else workload.deployments)]
        for directory in directories:
            layout.write_workload(workload, directory, tool.runs_stacks)
            if has_deployments:
                layout.write_deployments(workload, directory)
            measure_command(tool.build_init_command(plugins), directory)
        measurements = {}
        for phase, command in tool.build_phase_commands(has_deployments).items():
            # All directories contain the same configuration, so validating one is enough.
            selected = directories[:1] if phase == "validate" else directories
            runs = [measure_command(command, directory) for directory in selected]
            measurements[phase] = functools.reduce(Measurement.combine, runs)
        return measurements, tool.summarize_state(directories[0], ["-d", "d0"] if has_deployments else [])


def compare_tools(name: str, workload: Workload, tools: list[Tool], runs: int) -> list[float]:
    """Prints a row for each phase, and returns the speedup ratios. Cairn is the last tool."""
    rounds = [[measure_phases(workload, tool) for tool in tools] for _ in range(runs)]
    summaries = {tool.name: summary for tool, (_, summary) in zip(tools, rounds[0], strict=True)}
    if len(set(summaries.values())) > 1:
        sys.exit(f"{name}: the tools produced different states: {summaries}")
    ratios = []
    for phase in PHASES:
        by_tool = zip(*([results[phase] for results, _ in round_results] for round_results in rounds), strict=True)
        *peers, cairn = map(select_median, by_tool)
        line = f"{name:12}{phase:9}" + "".join(f"{run.seconds:8.3f} s {run.mib:4.0f} MiB" for run in [*peers, cairn])
        line += f"{cairn.own_cpu:8.3f} s{cairn.child_cpu:8.3f} s{cairn.format_lower_bound_ratio():>9}"
        if peers:
            ratios.append(min(peer.seconds for peer in peers) / cairn.seconds)
            line += f"{ratios[-1]:8.1f}x"
        if phase == "apply" and workload.critical_path:
            line += f"  critical path: {workload.critical_path:.1f} s"
        print(line, flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--tools", default="stacks,terraform,tofu", help="the peers, if any; also: tuned")
    parser.add_argument("--workloads", default=",".join(DEFAULT_WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=1, help="medians of this many rounds")
    args = parser.parse_args()
    tools = [Tool(name, args.cairn.resolve()) for name in [*args.tools.split(","), "cairn"] if name]
    print(f"{'':21}" + "".join(f"{tool.name:>19}" for tool in tools) + f"{'own CPU':>10}{'providers':>10}{'/ floor':>9}")
    ratios = []
    for name in args.workloads.split(","):
        ratios += compare_tools(name, WORKLOADS[name](args.scale, random.Random(args.seed)), tools, args.runs)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"against the fastest peer: geometric mean {mean:.1f}x, worst {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
