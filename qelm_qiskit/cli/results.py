"""Saving, drawing and printing estimates, which `estimate` and `repeat` do alike."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import (
    OUTPUT_FILE,
    check_npz_name,
    check_outputs,
    check_picture_name,
    force_option,
    json_option,
    option_group,
    save_figure,
    show_table,
)
from qelm_qiskit.cli.targets import STATE_TARGETS, parse_targets, target_files
from qelm_qiskit.cli.values import without_fixed_vectors

target_option = click.option(
    "--target", "names", multiple=True, metavar="NAME", help=f"{STATE_TARGETS}. May repeat."
)
result_options = option_group(
    click.option("-o", "--output", type=OUTPUT_FILE, help="Save the result and its shots (.npz)."),
    click.option("--plot", type=OUTPUT_FILE, help="Draw the estimates (.pdf, .png or .svg)."),
    force_option,
    json_option,
)


def check_result_files(options: Mapping[str, Any], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, the files of `result_options` that cannot be written."""
    if options["output"]:
        check_npz_name("--output", options["output"], "The table goes to standard output.")
    check_picture_name("--plot", options["plot"])
    own = [] if options["folder"] is None else options["folder"].rglob("*.npz")
    inputs = [*inputs, *target_files(options["names"]), *own]
    check_outputs([options["output"], options["plot"]], inputs, force=options["force"])


def sources_for(names: Sequence[str], datasets: "Sequence[qelm.Dataset]") -> list[Any]:
    """Return the datasets that some named targets need, each with its targets."""
    from qelm_qiskit.estimation.reading import find_sources, measured_qubits

    qubits = {qubit for data in datasets for qubit in measured_qubits(data)}
    return find_sources(datasets, parse_targets(names, len(qubits)))


def show_result(result: "qelm.Estimates", options: Mapping[str, Any]) -> None:
    """Save, print and draw a result as the values of `result_options` ask."""
    if options["output"]:
        result.save(options["output"])
    columns = without_fixed_vectors(result.columns(), list(result.parameters))
    show_table(columns, options["as_json"])
    if options["plot"]:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context({"text.parse_math": False}):  # A target's name is the user's text.
            figure = Figure(layout="constrained")
            qelm.plots.plot_estimates(result, ax=figure.subplots())
            save_figure(figure, options["plot"])
