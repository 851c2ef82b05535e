"""Pictures of how well a readout was trained."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from qelm_qiskit.plots.style import GUIDE_STYLE
from qelm_qiskit.readout.diagnostics import Diagnostics
from qelm_qiskit.support.checks import check_real_array


def plot_predictions(
    true: Any, predicted: Any, errors: Any = None, *, ax: Axes | None = None, **style: Any
) -> Axes:
    """Plot predicted against true values, with the diagonal and any error bars.

    Further keywords, such as `label` and `color`, go to `Axes.errorbar`.
    """
    ax = ax or plt.gca()
    true, predicted = _paired(true, predicted)
    style = {"fmt": "o", "markersize": 3, "elinewidth": 0.6, "alpha": 0.75, **style}
    ax.errorbar(true, predicted, None if errors is None else np.ravel(errors), **style)
    ax.axline((true.mean(), true.mean()), slope=1, **GUIDE_STYLE)
    ax.set(xlabel="true value", ylabel="predicted value")
    return ax


def plot_residuals(true: Any, predicted: Any, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Plot the errors of predictions against the true values. Keywords go to `Axes.plot`."""
    ax = ax or plt.gca()
    true, predicted = _paired(true, predicted)
    ax.plot(true, predicted - true, "o", **{"markersize": 3, "alpha": 0.75, **style})
    ax.axhline(0, **GUIDE_STYLE)
    ax.set(xlabel="true value", ylabel="predicted - true")
    return ax


def plot_singular_values(diagnostics: Diagnostics, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Plot a dataset's singular values against its shot-noise floor. Keywords go to `Axes.plot`."""
    ax = ax or plt.gca()
    values = diagnostics.singular_values
    (line,) = ax.semilogy(np.arange(1, len(values) + 1), values, "o", **{"markersize": 3, **style})
    if diagnostics.noise_floor:
        floor_style = {**GUIDE_STYLE, "color": line.get_color()}
        ax.axhline(diagnostics.noise_floor, label=None if style else "shot noise", **floor_style)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlabel="index", ylabel="singular value")
    return ax


def _paired(true: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    true, predicted = check_real_array("true", true), check_real_array("predicted", predicted)
    if true.shape != predicted.shape:
        raise ValueError(f"predicted must have the shape {true.shape}, got {predicted.shape}.")
    return true.ravel(), predicted.ravel()
