"""Plots. Each function draws on the axes that it is given, or on the current ones."""

from qelm_qiskit.plots.blocks import plot_blocks
from qelm_qiskit.plots.correlations import plot_correlations
from qelm_qiskit.plots.estimates import plot_estimates
from qelm_qiskit.plots.training import plot_predictions, plot_residuals, plot_singular_values

__all__ = [
    "plot_blocks",
    "plot_correlations",
    "plot_estimates",
    "plot_predictions",
    "plot_residuals",
    "plot_singular_values",
]
