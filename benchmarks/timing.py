"""Timing and reporting that all benchmarks share."""

import resource
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")


def cpu_seconds() -> float:
    """Return the CPU time of this process and its finished children, which other load spares."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + used.ru_utime + used.ru_stime


def best_time(
    work: Callable[[], T],
    repeats: int = 5,
    budget: float = 3.0,
    clock: Callable[[], float] = cpu_seconds,
) -> tuple[float, T]:
    """Return the shortest of several timings, and the result. Slow work runs only once."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, with floats to three digits."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = [f"{float(f'{x:.3g}'):g}" if isinstance(x, float) else str(x) for x in row]
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
