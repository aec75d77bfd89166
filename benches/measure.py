"""Runs one command, and measures its time and memory."""

import os
import re
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Command = list[str]


@dataclass
class Measurement:
    seconds: float = 0
    #: Peak proportional set size of all its processes, sampled.
    mib: float = 0
    own_cpu: float = 0
    #: CPU seconds of the processes that it started and waited for: its providers.
    child_cpu: float = 0
    #: CPU seconds of a local server that the providers called.
    server_cpu: float = 0

    def compute_lower_bound(self) -> float:
        """Returns the minimum wall time: provider and server CPU time divided by the core count."""
        return (self.child_cpu + self.server_cpu) / len(os.sched_getaffinity(0))

    def format_lower_bound_ratio(self) -> str:
        return f"{self.seconds / self.compute_lower_bound():.2f}" if self.compute_lower_bound() > 0.001 else "-"

    def combine(self, other: "Measurement") -> "Measurement":
        return Measurement(
            self.seconds + other.seconds,
            max(self.mib, other.mib),
            self.own_cpu + other.own_cpu,
            self.child_cpu + other.child_cpu,
            self.server_cpu + other.server_cpu,
        )


def select_median(runs: Iterable[Measurement]) -> Measurement:
    """Returns the run with the median wall time."""
    ordered = sorted(runs, key=lambda run: run.seconds)
    return ordered[len(ordered) // 2]


def measure_command(command: Command, directory: Path, stdin: str = "", *, sample_memory: bool = True) -> Measurement:
    """Runs `command` in `directory`. `sample_memory` walks the page tables of every process, which is slow."""
    log, server_time, stdin_path = directory / "log.txt", directory / "server-time.txt", directory / "stdin.txt"
    server_time.unlink(missing_ok=True)
    stdin_path.write_text(stdin)
    ended, samples = threading.Event(), [0.0]

    def sample_until_exit() -> None:
        while sample_memory and not ended.wait(min(0.5, 0.02 * len(samples))):
            samples.append(read_process_tree_mib(process.pid))

    with log.open("w") as output, stdin_path.open() as text:
        environment = os.environ | {"TFSTACKS_TIMES": str(server_time)}
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdin=text, stdout=output, stderr=output, env=environment)
        threading.Thread(target=sample_until_exit).start()
        # Until it is reaped, its CPU time can be read separately from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
    ended.set()
    own_cpu, before = read_own_cpu_seconds(process.pid), read_child_cpu_seconds()
    if process.wait():
        sys.exit(f"{log.read_text()[-1500:]}\n{' '.join(command)} failed")
    if server_time.exists():
        seconds = float(server_time.read_text())
    return Measurement(seconds, max(samples), own_cpu, max(0, read_child_cpu_seconds() - before - own_cpu))


def read_own_cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names, as /proc counts only whole ticks."""
    return time.clock_gettime(~pid << 3 | 2)


def read_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_process_tree_mib(pid: int) -> float:
    """Returns the PSS of `pid` and its descendants in MiB, excluding the Python client of the Stacks runtime."""
    try:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
        is_client = "python" in os.readlink(f"/proc/{pid}/exe")
        own = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    except OSError:  # The process has exited.
        return 0
    return (0 if is_client else sum(map(int, own)) / 1024) + sum(map(read_process_tree_mib, children))
