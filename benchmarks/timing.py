"""Times calls and whole processes, and prints the results as Markdown tables."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so this small program starts the process that is measured.
_LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print(json.dumps([seconds, cpu_seconds, peak, os.waitstatus_to_exitcode(status)]))
"""


class ProcessCost(NamedTuple):
    """Holds what one run of a process took."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int
    stderr: str


def run_process(*command: str | Path, cwd: Path | None = None, expected_status: int = 0) -> ProcessCost:
    """Run a command once, discard its standard output, and measure it. Any other exit status is an error."""
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *command]
    done = subprocess.run(launcher, cwd=cwd, check=True, capture_output=True, text=True)
    elapsed, cpu_seconds, peak_bytes, status = json.loads(done.stdout)
    if status != expected_status:
        raise SystemExit(f"{command} exited with {status}:\n{done.stderr}")
    return ProcessCost(elapsed, cpu_seconds, peak_bytes, done.stderr)


def run_command(*arguments: str | Path, cwd: Path | None = None, expected_status: int = 0) -> ProcessCost:
    """Run `ner-schemes` with these arguments, and measure it."""
    return run_process(sys.executable, "-m", "ner_schemes", *arguments, cwd=cwd, expected_status=expected_status)


def process_seconds(*runs: Callable[[], ProcessCost], rounds: int = 5) -> list[float]:
    """Return the median time of each process. The processes take turns, as the calls in `seconds` do."""
    times = [[run().seconds for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def seconds(*calls: Callable[[], object], rounds: int = 7, turn: float = 0.2, warms_up: bool = True) -> list[float]:
    """Return the median time of each call, after one run to warm up.

    The calls take turns, so that a slow period of the machine affects all of them equally.
    """
    for call in calls * warms_up:
        call()
    times: list[list[float]] = [[] for _ in calls]
    for call, call_times in [*zip(calls, times)] * rounds:
        end_of_turn = time.perf_counter() + turn
        while (start := time.perf_counter()) < end_of_turn:
            call()
            call_times.append(time.perf_counter() - start)
    return [statistics.median(call_times) for call_times in times]


def milliseconds(duration: float) -> str:
    return f"{1000 * duration:,.{0 if duration >= 0.1 else 1 if duration >= 0.001 else 2}f}"


def against(value: float, floor: float | None = None, ceiling: float | None = None, unit: str = "x") -> str:
    """Format a figure with its target, and mark it if it misses the target."""
    figure = f"{value:,.{0 if value >= 20 else 1}f}{unit}"
    if floor is None and ceiling is None:
        return figure
    is_met = value >= floor if floor is not None else value <= (ceiling or 0)
    target = f"≥ {floor:g}" if floor is not None else f"≤ {ceiling:g}"
    return f"{figure} ({target}{'' if is_met else ', MISSED'})"


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|:--|{'--:|' * (len(names) - 1)}")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
