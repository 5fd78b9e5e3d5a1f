"""Times calls and prints Markdown rows."""

import statistics
import time
from collections.abc import Callable


def seconds(*calls: Callable[[], object], rounds: int = 7, turn: float = 0.2, warms_up: bool = True) -> list[float]:
    """Each call's median time, after one run to warm up. They take turns, so that a slow spell hits all alike."""
    for call in calls * warms_up:
        call()
    times: list[list[float]] = [[] for _ in calls]
    for call, own in [*zip(calls, times)] * rounds:
        end_of_turn = time.perf_counter() + turn
        while (start := time.perf_counter()) < end_of_turn:
            call()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def milliseconds(duration: float) -> str:
    return f"{1000 * duration:,.{0 if duration >= 0.1 else 1 if duration >= 0.001 else 2}f}"


def against(value: float, floor: float | None = None, ceiling: float | None = None, unit: str = "x") -> str:
    """A figure with its target, flagged where it misses."""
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
