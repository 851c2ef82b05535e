"""Each figure as a picture and a CSV file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from qelm_qiskit.data.archive import PathLike, atomic_write
from qelm_qiskit.studies.paper import drawing, tables
from qelm_qiskit.support.checks import check_choice

FIGURES = ("2", "3", "5a", "5b")
FORMATS = ("png", "pdf", "svg")


def write_figures(
    folder: PathLike,
    figures: Iterable[str] = FIGURES,
    *,
    size: str = "quick",
    format: str = "png",
    **options: Any,
) -> dict[str, dict[str, Path]]:
    """Compute figures, and write each as a plot and a table of all its cells.

    Args:
        folder: Where to write, for example, `figure5a_quick.png` and `figure5a_quick.csv`.
        figures: Any of `"2"`, `"3"`, `"5a"` and `"5b"`.
        size: `"quick"` or `"full"`.
        format: `"png"`, `"pdf"` or `"svg"`.
        **options: Arguments of `sweep`, such as `n_jobs`, `checkpoint` or `seeds`.

    Returns:
        For each figure, the paths of its `"plot"` and its `"table"`.
    """
    listed = [figures] if isinstance(figures, str) else figures
    names = [check_choice("Each of figures", name, FIGURES) for name in listed]
    check_choice("size", size, tables.SIZES)
    check_choice("format", format, FORMATS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    sweeps = {"2": tables.figure2, "3": tables.figure3, "5": tables.figure5}
    computed: dict[str, pd.DataFrame] = {}
    written = figure_paths(folder, names, size, format)
    for name in written:
        number, panel = name[0], name[1:]
        if number not in computed:
            computed[number] = sweeps[number](size, **options)
        table = computed[number]
        table = table[table["panel"] == panel] if panel else table
        with atomic_write(written[name]["table"]) as file:
            table.to_csv(file, index=False)
        with atomic_write(written[name]["plot"]) as file:
            _draw(name, table).savefig(file, format=format, dpi=150)
    return written


def figure_paths(
    folder: PathLike, names: Iterable[str], size: str, format: str
) -> dict[str, dict[str, Path]]:
    """Return where `write_figures` puts each figure's plot and table."""
    suffixes = {"plot": format, "table": "csv"}
    return {
        name: {kind: Path(folder, f"figure{name}_{size}.{end}") for kind, end in suffixes.items()}
        for name in names
    }


def _draw(name: str, table: pd.DataFrame) -> Figure:
    sizes = {"2": (8.6, 6.2), "3": (8.6, 3.5)}
    figure = Figure(figsize=sizes.get(name, (6.6, 3.9)), layout="constrained")
    if name == "2":
        drawing.plot_figure2(table, figure.subplots(2, 2))
        title = "The trends of fig. 2, in a set-up of our own: Paulis from a Haar reservoir"
    elif name == "3":
        drawing.plot_figure3(table, figure.subplots(1, 2))
        title = f"Fig. 3, in a set-up of our own: Paulis at {table['shots'].max():,} shots"
    else:
        plot = drawing.plot_figure5a if name == "5a" else drawing.plot_figure5b
        plot(table, ax=figure.subplots())
        title = f"Fig. {name}: {table['num_nodes'].max()} nodes, exact probabilities"
    if len(figure.axes) > 1:
        for letter, ax in zip("abcd", figure.axes, strict=False):
            ax.set_title(f"({letter})", loc="left", fontsize="medium")
    figure.suptitle(title, fontsize="medium")
    return figure
