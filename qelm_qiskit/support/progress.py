"""Progress bars that appear only for long work, and only where a person is watching."""

import sys
import warnings
from collections.abc import Iterator

from tqdm import TqdmWarning

with warnings.catch_warnings():
    warnings.simplefilter("ignore", TqdmWarning)  # Without widgets, notebooks get a text bar.
    from tqdm.auto import tqdm

DELAY_SECONDS = 2.0


def progress_bar(total: int | None, description: str, unit: str) -> tqdm:
    """Return a bar for a terminal or a notebook. It stays silent in logs and pipes."""
    return tqdm(
        total=total,
        desc=description,
        unit=unit,
        delay=DELAY_SECONDS,
        leave=False,
        disable=False if "ipykernel" in sys.modules else None,
    )


def progress_steps(total: int, description: str, unit: str) -> Iterator[int]:
    """Yield `range(total)` under a progress bar."""
    with progress_bar(total, description, unit) as bar:
        for step in range(total):
            yield step
            bar.update()
