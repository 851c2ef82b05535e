"""Progress bars where a person is watching, and a word of warning before any long work."""

import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings():
    warnings.simplefilter("ignore", TqdmWarning)  # Without widgets, notebooks get a text bar.
    from tqdm.auto import tqdm

DELAY_SECONDS = 2.0
LONG_SECONDS = 180.0
_UNITS = {"years": 365 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


class _Forecast(tqdm):
    """A bar that prints the expected time once if it is long, even while the bar is silent."""

    def __init__(self, seconds: float, **settings: Any) -> None:
        self._description, self._left, self._said = settings["desc"], settings["total"], False
        self._first: tuple[float, float] | None = None
        self._say(seconds)
        super().__init__(**settings)

    def update(self, n: float = 1) -> None:
        self._left -= n
        now = time.monotonic()
        # The first step includes the setting up, so the pace is measured from its end.
        start, left = self._first = self._first or (now, self._left)
        if left > self._left and now - start > DELAY_SECONDS:
            self._say((now - start) * self._left / (left - self._left))
        super().update(n)

    def _say(self, seconds: float) -> None:
        if seconds > LONG_SECONDS and not self._said:
            self._said = True
            unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "minutes")
            left = f"{seconds / _UNITS[unit]:,.0f} {unit}"
            tqdm.write(f"{self._description} will take about {left}. Ctrl-C stops it.", sys.stderr)


def progress_bar(
    total: int | None, description: str, unit: str, seconds: float | None = None
) -> tqdm:
    """Return a bar for a terminal or a notebook. It stays silent in logs and pipes.

    Args:
        total: The number of steps.
        description: What is being done.
        unit: The name of a step.
        seconds: An estimate of the whole time, or 0 if there is none. If it is given, one line on
            standard error announces long work, at the start or as soon as the pace shows it.
    """
    settings = {
        "total": total,
        "desc": description,
        "unit": unit,
        "delay": DELAY_SECONDS,
        "leave": False,
        "disable": False if "ipykernel" in sys.modules else None,
    }
    return tqdm(**settings) if seconds is None else _Forecast(seconds, **settings)


def progress_steps(total: int, description: str, unit: str) -> Iterator[int]:
    """Yield `range(total)` under a progress bar."""
    with progress_bar(total, description, unit) as bar:
        for step in range(total):
            yield step
            bar.update()
