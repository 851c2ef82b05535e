"""The figures of Innocenti et al., Commun. Phys. 6, 118 (2023), as tables and plots.

Fig. 5 follows the paper's set-up. Figs. 2 and 3 show its trends with set-ups of our own.
"""

from qelm_qiskit.studies.paper.drawing import (
    plot_figure2,
    plot_figure3,
    plot_figure5a,
    plot_figure5b,
)
from qelm_qiskit.studies.paper.files import write_figures
from qelm_qiskit.studies.paper.tables import figure2, figure3, figure5

__all__ = [
    "figure2",
    "figure3",
    "figure5",
    "plot_figure2",
    "plot_figure3",
    "plot_figure5a",
    "plot_figure5b",
    "write_figures",
]
