"""What all pictures share."""

from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

GUIDE_STYLE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1, "zorder": 0}


def name_ticks(axis: Axis, names: list[str]) -> None:
    """Label the positions 0, 1, ... with names, or as many of them as can be read."""
    axis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(
        FuncFormatter(lambda at, _: names[round(at)] if 0 <= round(at) < len(names) else "")
    )
