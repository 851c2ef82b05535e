"""Estimates with their error bars, against a parameter or against their targets."""

import re
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.plots.style import GUIDE_STYLE, name_ticks
from qelm_qiskit.support.checks import Array, check_choice, check_real_array, check_type

_ON_SUBSYSTEM = re.compile(r"(.+)\[([\d,:-]+)\]")
_DASHES: dict[str, Any] = {"linestyle": "", "marker": "_", "markersize": 20}
_LEGEND_ENTRIES = 10  # Matplotlib repeats its colours after that many.


def plot_estimates(
    result: Estimates,
    x: Any = None,
    *,
    targets: str | Sequence[str] | None = None,
    true: Any = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Plot estimates with their error bars. A lower bound is an arrow that points up from it.

    Several rows give a curve for each target. One row is drawn against the size of its targets'
    subsystems if they differ only in that, and otherwise against their names.

    Args:
        result: What `estimate` returned.
        x: The name of a parameter, or a number for each row; with one row, for each target drawn.
            The default is the one parameter that varies, or else the row's number.
        targets: Which of `result.names` to draw. The default is all.
        true: True values, shaped as `result.values`, to draw as a dashed line.
        ax: The axes to draw on.
        **style: Keywords for `Axes.errorbar`, such as `label` and `color`.
    """
    shape = len(check_type("result", result, Estimates)), len(result.names)
    listed = result.names if targets is None else [targets] if isinstance(targets, str) else targets
    names = [check_choice("Each of targets", name, result.names) for name in listed]
    if not names:
        raise ValueError("targets must name at least one target, got none.")
    tables = [result.values, result.errors]
    if true is not None:
        tables.append(_shaped("true", true, result.values.shape))
    columns = [result.names.index(name) for name in names]
    curves = np.array([table.reshape(shape)[:, columns] for table in tables])

    ax = ax or plt.gca()
    kinds = {match[1] if (match := _ON_SUBSYSTEM.fullmatch(name)) else name for name in names}
    kind = kinds.pop() if len(kinds) == 1 else None
    labels: Sequence[str | None]
    if len(result) == 1 and not isinstance(x, str):
        positions, labels = _along_targets(ax, names, kind, x), [None]
    else:
        positions, labels = _along_rows(ax, result, x), names if len(names) > 1 else [None]
        curves = curves.transpose(0, 2, 1)
    unrelated = len(positions) == 1 or (len(result) == 1 and x is None and kind is None)
    for label, (values, errors, *truth) in zip(labels, curves.swapaxes(0, 1), strict=True):
        color = _draw(ax, positions, values, errors, {"label": label, **style})
        if truth:
            guide = GUIDE_STYLE | (_DASHES if unrelated else {})
            guide |= {"color": color} if len(labels) > 1 else {}
            ax.plot(np.sort(positions), truth[0][np.argsort(positions)], **guide)
    ax.set_ylabel(names[0] if len(names) == 1 else kind or "estimate")
    if 1 < len(labels) <= _LEGEND_ENTRIES or "label" in style:
        ax.legend()
    return ax


def _draw(ax: Axes, x: Array, values: Array, errors: Array, style: dict[str, Any]) -> Any:
    """Draw one curve, and return its colour."""
    known, bound = np.isfinite(errors), np.isinf(errors) & np.isfinite(values)
    style = {"fmt": "o", "markersize": 4, "elinewidth": 1, **style}
    color = ax.errorbar(x[known], values[known], errors[known], **style).lines[0].get_color()
    if bound.any():
        ax.plot(x[bound], values[bound], "_", color=color, markersize=9)
        ax.margins(y=0.12)
    for point in zip(x[bound], values[bound], strict=True):
        # The arrow's length is in points, since a bound says nothing about the distance.
        arrow = {"arrowstyle": "<|-", "color": color, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", point, (0, 18), textcoords="offset points", arrowprops=arrow)
    return color


def _along_rows(ax: Axes, result: Estimates, x: Any) -> Array:
    parameters = result.parameters
    if x is None:
        varying = [name for name, values in parameters.items() if len(np.unique(values)) > 1]
        varying = [name for name in varying if name != "circuit"] or varying
        if len(varying) != 1:
            return _numbered(ax, "row", np.arange(len(result)))
        x = varying[0]
    if not isinstance(x, str):
        return _shaped("x", x, (len(result),))
    return _numbered(ax, x, parameters[check_choice("x", x, list(parameters))])


def _along_targets(ax: Axes, names: list[str], kind: str | None, x: Any) -> Array:
    if x is not None:
        return _shaped("x", x, (len(names),))
    places = [match[2] for name in names if (match := _ON_SUBSYSTEM.fullmatch(name))]
    if kind and len(places) == len(names) > 1:
        sizes = [_size(place) for place in places]
        if len(set(sizes)) == len(sizes):
            return _numbered(ax, "qubits in the subsystem", np.array(sizes))
        names = places
        ax.set_xlabel("qubits")
    name_ticks(ax.xaxis, names)
    if max(map(len, names)) * min(len(names), 12) > 40:
        ax.tick_params("x", labelrotation=90)
    ax.set_xlim(-0.5, len(names) - 0.5)
    return np.arange(len(names))


def _size(place: str) -> int:
    """Count the qubits that `subsystem` spells as `0,2` or `0-5`."""
    runs = [part.split("-") for part in re.split("[,:]", place)]
    return sum(int(run[-1]) - int(run[0]) + 1 for run in runs)


def _numbered(ax: Axes, name: str, positions: Array) -> Array:
    ax.set_xlabel(name)
    if positions.dtype.kind in "iu":
        ax.locator_params("x", integer=True)
    return positions


def _shaped(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    array = check_real_array(name, given)
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError(f"{name} must have the shape {shape}, got {array.shape}.")
    return array.reshape(shape)
