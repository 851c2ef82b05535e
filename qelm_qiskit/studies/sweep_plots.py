"""Medians and quantile bands of a sweep's table."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from qelm_qiskit.plots.style import GUIDE_STYLE
from qelm_qiskit.support.checks import check_choice, check_number, check_type, describe

_COORDINATES = ("reservoir", "injections", "shots", "train_size", "method", "target")
_LABELS = {
    "num_nodes": "nodes",
    "num_outcomes": "outcomes",
    "train_size": "training states",
    "mse": "MSE",
    "baseline_mse": "MSE of guessing the mean",
}
_ROUNDING_ERROR = 1e-20


def plot_sweep(
    table: pd.DataFrame,
    x: str,
    y: str = "mse",
    *,
    by: str | Sequence[str] | None = None,
    quantiles: tuple[float, float] = (0.25, 0.75),
    baseline: bool = True,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Plot the median over seeds, with a band between two quantiles.

    Args:
        table: What `sweep` returned, or some of its rows.
        x: The column along the horizontal axis. Against `"shots"`, exact cells are level lines,
            unless their error is only that of rounding.
        y: The column along the vertical axis, which is logarithmic.
        by: The columns that tell lines apart. The default is every coordinate that varies at one
            value of `x`. Cells that differ in more than their seed are never pooled.
        quantiles: The edges of the band.
        baseline: Whether a plot of `"mse"` shows that of guessing the mean.
        ax: The axes to draw on. The default is the current ones.
        **style: Keywords for `Axes.plot`, such as `linestyle`. A `label` goes before each line's.
    """
    check_type("table", table, pd.DataFrame)
    if table.empty:
        raise ValueError("table must have at least one row, got none.")
    check_choice("x", x, table.columns)
    check_choice("y", y, table.columns)
    if np.shape(quantiles) != (2,):
        raise ValueError(f"quantiles must be two numbers, got {describe(quantiles)}.")
    low, high = (check_number("Each of quantiles", value, 0, 1) for value in quantiles)
    columns = _line_columns(table, x, by)
    ax = ax or plt.gca()
    prefix, colours = style.pop("label", None), {}
    for values, rows in table.groupby(columns, sort=False) if columns else [((), table)]:
        names = [_value_label(*pair) for pair in zip(columns, values, strict=True)]
        label = ", ".join([prefix, *names] if prefix else names) or None
        summary = rows.groupby(x, sort=_is_numeric(table[x]))[y].quantile([low, 0.5, high])
        places = summary.index.get_level_values(0)[::3]
        lower, median, upper = summary.to_numpy().reshape(-1, 3).T
        drawn = places != np.inf
        line_style = {"marker": "o", "markersize": 3.5, "label": label, **style}
        (line,) = ax.plot(places[drawn], median[drawn], **line_style)
        colour = line.get_color()
        ax.fill_between(places[drawn], lower[drawn], upper[drawn], color=colour, alpha=0.2, lw=0)
        for exact in median[~drawn & (median > _ROUNDING_ERROR)]:
            ax.axhline(exact, color=colour, label=_once(ax, "exact"), linestyle=":", linewidth=1)
        if columns == ["target"]:
            colours[rows["target"].iloc[0]] = colour
    if baseline and y == "mse":
        _plot_baselines(table, x, colours, ax)
    _label_axes(table, x, y, ax)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", frameon=False)
    return ax


def _line_columns(table: pd.DataFrame, x: str, by: str | Sequence[str] | None) -> list[str]:
    def varying(given: list[str]) -> list[str]:
        present = [name for name in _COORDINATES if name in table and name not in given]
        counts = table.groupby(given)[present].nunique().max()
        return [name for name in present if counts[name] > 1]

    if by is None:
        return varying([x])
    columns = [check_choice("by", name, table.columns) for name in np.atleast_1d(by).tolist()]
    if pooled := varying(list(dict.fromkeys([x, *columns]))):
        raise ValueError(
            f"by must tell apart all cells at one {x!r}, got {describe(by)}, and they still "
            f"differ in {pooled[0]!r}. Add that column, or select rows with table.query."
        )
    return columns


def _plot_baselines(table: pd.DataFrame, x: str, colours: dict[str, Any], ax: Axes) -> None:
    rows = table[table[x] != np.inf]
    for target, part in rows.groupby("target", sort=False):
        median = part.groupby(x, sort=_is_numeric(table[x]))["baseline_mse"].median()
        style = {**GUIDE_STYLE, "color": colours.get(target, GUIDE_STYLE["color"])}
        ax.plot(median.index, median, label=_once(ax, "guessing the mean"), **style)


def _once(ax: Axes, label: str) -> str | None:
    return None if label in ax.get_legend_handles_labels()[1] else label


def _label_axes(table: pd.DataFrame, x: str, y: str, ax: Axes) -> None:
    xlabel, ylabel = (_LABELS.get(name, name.replace("_", " ")) for name in (x, y))
    ax.set(xlabel=xlabel, ylabel=ylabel, yscale="log")
    if x == "num_outcomes":
        ax.set_xscale("log", base=2)
        powers = LogLocator(2, numticks=12)
        ax.xaxis.set(major_locator=powers, major_formatter="{x:.0f}", minor_locator=NullLocator())
    elif x in ("shots", "train_size"):
        ax.set_xscale("log")
    elif pd.api.types.is_integer_dtype(table[x]):
        ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))


def _value_label(column: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if column == "shots" and value == np.inf:
        return "exact"
    number = f"{int(value):,}" if value == int(value) else f"{value:g}"
    if column == "reservoir":
        return f"reservoir {number}"
    noun = _LABELS.get(column, column)
    return f"{number} {noun.removesuffix('s') if value == 1 else noun}"


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column)
