"""Times calls and prints Markdown rows."""

import statistics
import time
from collections.abc import Callable


def seconds(call: Callable[[], object], budget: float = 1.0, least: int = 3) -> float:
    """The median of as many runs as fit the budget, after one to warm up."""
    call()
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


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
