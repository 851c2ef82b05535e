"""`qelm train`, `qelm predict` and `qelm export`."""

import warnings
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import (
    INPUT_FILE,
    OUTPUT_FILE,
    check_outputs,
    check_picture_name,
    force_option,
    json_option,
    show_table,
    to_json,
    with_flags,
)
from qelm_qiskit.cli.reading import data_options, label_options, read_data, read_labelled
from qelm_qiskit.cli.summary import own_estimates, summarise, summary_text
from qelm_qiskit.cli.targets import STATE_TARGETS, target_files

_TARGET_HELP = (
    f"A label column or, with known states or a calibration: {STATE_TARGETS}. May repeat."
)


@click.command(
    epilog="\b\nExample:\n  qelm train lab.csv --target purity -o model.npz --report fit.pdf"
)
@click.argument("data", type=INPUT_FILE)
@click.option("--target", "names", required=True, multiple=True, metavar="NAME", help=_TARGET_HELP)
@click.option("-o", "--output", type=OUTPUT_FILE, help="Where to save the model (.npz).")
@click.option("--report", type=OUTPUT_FILE, help="Write a one-page report (.pdf, .png or .svg).")
@click.option(
    "--method",
    type=click.Choice(["auto", "bayes", "unbiased", "ridge", "truncated", "pinv"]),
    default="auto",
    show_default=True,
    help="How to fit the readout.",
)
@click.option("--alpha", type=float, help="The penalty of ridge.  [default: cross-validated]")
@click.option("--rank", type=int, help="The singular values that truncated keeps.")
@label_options
@data_options
@force_option
@json_option
def train(
    data: Path,
    names: tuple[str, ...],
    output: Path | None,
    report: Path | None,
    method: str,
    alpha: float | None,
    rank: int | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on counts, and print its errors.

    DATA is a saved dataset, a CSV, TSV or Excel table, a JSON list of count dictionaries, or a
    job's result as JSON or zip.
    """
    check_picture_name("--report", report)
    inputs = [data, options["states"], options["labels"], *target_files(names)]
    check_outputs([output, report], inputs, force=force)
    with warnings.catch_warnings(record=True) as caught:
        dataset, targets = read_labelled(data, names, options)
        readout = qelm.train(dataset, targets, method=method, alpha=alpha, rank=rank)
        estimates = own_estimates(dataset, readout)
    doubts = [with_flags(str(warning.message)) for warning in caught]
    for doubt in doubts:
        click.echo(f"Warning: {doubt}", err=True)
    figures = summarise(dataset, readout, estimates) | {"warnings": doubts}
    if output:
        readout.save(output)
    if report:
        from qelm_qiskit.cli.report import write_report

        write_report(readout, estimates, figures, data.name, report)
    written = {"model": output and str(output), "report": report and str(report)}
    lines = [summary_text(figures, readout)]
    lines += [f"{name}: {path}" for name, path in written.items() if path]
    click.echo(to_json(figures | written) if as_json else "\n".join(lines))


@click.command(epilog="\b\nExample:\n  qelm predict model.npz today.csv > estimates.csv")
@click.argument("model", type=INPUT_FILE)
@click.argument("data", type=INPUT_FILE)
@click.option(
    "--keep",
    multiple=True,
    metavar="NAME",
    help="Also print a numeric column of DATA, such as a scanned parameter. May repeat.",
)
@data_options
@json_option
def predict(model: Path, data: Path, keep: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print each row's id, estimates and error bars as CSV.

    MODEL comes from qelm train. DATA holds counts from the same apparatus, in any format that
    qelm train reads. An error bar, NAME_std, is a root mean squared error, and inf there marks
    a lower bound.
    """
    import numpy as np

    from qelm_qiskit.files.tables.write import row_ids
    from qelm_qiskit.support.checks import check_choice

    readout = qelm.Readout.load(model)
    is_array = isinstance(readout, qelm.ArrayReadout)
    outcomes = None if is_array else readout.outcomes or len(readout.weights)
    dataset = read_data(data, options, outcomes=outcomes, labels=keep)
    kept = [dataset.labels[check_choice("--keep", name, dataset.labels)] for name in keep]
    values, errors = (
        part.reshape(len(dataset), -1) for part in readout.predict(dataset, return_std=True)
    )
    header = ["id", *keep, *(name + end for name in readout.target_names for end in ("", "_std"))]
    while len(set(header)) < len(header):  # A target may itself be named id, or like an error bar.
        header = [name + "_" * (name in header[:i]) for i, name in enumerate(header)]
    estimates = np.stack([values, errors], axis=-1).reshape(len(dataset), -1)
    columns = [np.array(list(row_ids(dataset))), *kept, *estimates.T]
    show_table(dict(zip(header, columns, strict=True)), as_json)


@click.command(epilog="\b\nExample:\n  qelm export train.npz --target purity -o train.csv")
@click.argument("data", type=INPUT_FILE)
@click.option("-o", "--output", required=True, type=OUTPUT_FILE, help="A .csv, .tsv or .xlsx file.")
@click.option(
    "--target", "names", multiple=True, metavar="NAME", help=f"Add a column. {_TARGET_HELP}"
)
@label_options
@data_options
@force_option
def export(data: Path, output: Path, names: tuple[str, ...], force: bool, **options: Any) -> None:
    """Write counts as a table, with one row per state.

    DATA is in any format that qelm train reads. A table cannot hold the states, so add the true
    values that you need with --target.
    """
    from qelm_qiskit.quantum.targets import evaluate_target

    inputs = [data, options["states"], options["labels"], *target_files(names)]
    check_outputs([output], inputs, force=force)
    dataset, targets = read_labelled(data, names, options)
    if isinstance(dataset, qelm.ArrayDataset):
        raise ValueError(
            f"DATA must have a table of counts, got an array's single shots. For a table of "
            f"estimates, use: qelm estimate {data} --target NAME"
        )
    labels = dict(dataset.labels)
    if computed := [target for target in targets if not isinstance(target, str)]:
        values, columns = evaluate_target(computed, dataset.states, len(dataset))
        labels |= zip(columns, values.T, strict=True)
    qelm.write_table(dataset.replace(labels=labels), output)
    click.echo(f"Wrote {len(dataset)} rows of {dataset.num_outcomes} outcomes to {output}.")


COMMANDS: list[click.Command] = [train, predict, export]
