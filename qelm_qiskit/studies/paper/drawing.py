"""The plot of each figure, on the caller's axes."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qelm_qiskit.quantum.polynomials import polynomial_dimension
from qelm_qiskit.studies.paper.tables import ROOT_IMPURITY, TRACE_EXP
from qelm_qiskit.studies.sweep_plots import plot_sweep
from qelm_qiskit.support.checks import Array, check_type, describe

_MARKERS = "osD^v<>"
_FAMILIES = {"single_link": "single link", "complete": "fully connected"}
_FORMULAS = {
    TRACE_EXP: r"$\mathrm{Tr}\,e^\rho$",
    ROOT_IMPURITY: r"$\sqrt{1 - \mathrm{Tr}\,\rho^2}$",
}


def plot_figure2(table: pd.DataFrame, axes: Sequence[Axes] | Array) -> None:
    """Draw `figure2` on four axes: condition number and MSE, against outcomes and then shots."""
    panels = _checked_axes(axes, 4)
    shots = np.unique(table["shots"])[::2]
    outcomes = np.unique(table["num_outcomes"])[::-2][:3][::-1]
    for x, by, values, pair in (
        ("num_outcomes", "shots", shots, panels[:2]),
        ("shots", "num_outcomes", outcomes, panels[2:]),
    ):
        for value, colour in zip(values, _shades(len(values)), strict=True):
            name = f"$10^{{{np.log10(value):g}}}$ shots" if by == "shots" else f"{value} outcomes"
            lines: list[tuple[str, str, dict[str, Any]]] = [
                ("truncated", "truncated_condition_number", {"label": name}),
                ("pinv", "condition_number", {"linestyle": ":", "markerfacecolor": "white"}),
            ]
            for method, condition, style in lines:
                rows = table[(table[by] == value) & (table["method"] == method)]
                for ax, y in zip(pair, (condition, "mse"), strict=True):
                    first = value == values[-1] and method == "pinv"
                    plot_sweep(rows, x, y, baseline=first, ax=ax, color=colour, **style)
        pair[0].legend().remove()
        key: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3.5}
        pair[1].plot([], [], label="truncated", **key)
        pair[1].plot([], [], ":", label="not truncated", markerfacecolor="white", **key)
        _legend_beside(pair[1])


def plot_figure3(table: pd.DataFrame, axes: Sequence[Axes] | Array) -> None:
    """Draw `figure3` on two axes: the truncated condition number and the MSE."""
    condition, error = _checked_axes(axes, 2)
    # Two outcomes have only two singular values, whose ratio says nothing about the other two.
    complete = table[table["num_outcomes"] >= polynomial_dimension(1, 1)]
    families = table["family"].unique()
    for family, marker in zip(families, _MARKERS, strict=False):
        style: dict[str, Any] = {"label": _FAMILIES.get(family, family), "marker": marker}
        rows = complete[complete["family"] == family]
        plot_sweep(rows, "num_outcomes", "truncated_condition_number", ax=condition, **style)
        rows = table[table["family"] == family]
        plot_sweep(rows, "num_outcomes", baseline=family == families[-1], ax=error, **style)
    condition.legend().remove()
    _legend_beside(error)


def plot_figure5a(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the MSE of `Tr(O rho^k)` from `figure5`, on the given or the current axes."""
    ax = ax or plt.gca()
    powers = table[table["panel"] == "a"].groupby("power")
    for (power, rows), colour, marker in zip(powers, _shades(len(powers)), _MARKERS, strict=False):
        style: dict[str, Any] = {"color": colour, "marker": marker, "label": f"$k = {power}$"}
        plot_sweep(rows, "injections", baseline=power == len(powers), ax=ax, **style)
    ax.get_lines()[-1].set_label(f"guessing the mean, $k = {len(powers)}$")
    ax.set_ylabel(r"MSE of $\mathrm{Tr}(O\rho^k)$")
    return _mark_too_few_outcomes(table, ax)


def plot_figure5b(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the MSE of the targets of `figure5` that are no polynomials."""
    ax = ax or plt.gca()
    plot_sweep(table[table["panel"] == "b"].replace({"target": _FORMULAS}), "injections", ax=ax)
    return _mark_too_few_outcomes(table, ax)


def _mark_too_few_outcomes(table: pd.DataFrame, ax: Axes) -> Axes:
    outcomes, counts = table["num_outcomes"].max(), np.unique(table["injections"])
    beyond = [n for n in counts if polynomial_dimension(1, n) > outcomes]
    edges = counts[0] - 0.5, counts[-1] + 0.5
    if beyond:
        label = f"over {outcomes} monomials"
        ax.axvspan(beyond[0] - 0.5, edges[1], color="0.92", linewidth=0, zorder=-1, label=label)
    ax.set(xlabel="injections $n$", xlim=edges)
    _legend_beside(ax)
    return ax


def _legend_beside(ax: Axes) -> None:
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)


def _shades(count: int) -> list[tuple[float, ...]]:
    return [tuple(colour) for colour in plt.get_cmap("viridis")(np.linspace(0, 0.85, count))]


def _checked_axes(axes: Any, count: int) -> list[Axes]:
    flat = list(np.ravel(axes))
    if len(flat) != count:
        raise ValueError(f"axes must hold {count} Axes, got {describe(axes)}.")
    return [check_type("Each of axes", ax, Axes) for ax in flat]
