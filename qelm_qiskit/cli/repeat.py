"""`qelm repeat`."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.estimate import folder_option, stopped_message
from qelm_qiskit.cli.hardware import account_option, budget_option, reporting
from qelm_qiskit.cli.inputs import refuse_options
from qelm_qiskit.cli.outputs import INPUT_FILE, dataset_figures, show_figures
from qelm_qiskit.cli.results import (
    check_result_files,
    result_options,
    show_result,
    sources_for,
    target_option,
)
from qelm_qiskit.cli.saved import datasets_of, load_saved

_EXAMPLE = """\b
Example:
  qelm repeat theirs.npz --seed 1 -o mine.npz
  qelm repeat theirs.npz --backend ibm_fez --folder run1 -o mine.npz
"""
# What a record holds of one device, and another would refuse.
_OF_ONE_DEVICE = ("layout", "initial_layout", "reset", "reset_error", "coherent_noise")


@click.command(epilog=_EXAMPLE)
@click.argument("file", type=INPUT_FILE)
@target_option
@click.option("--backend", metavar="NAME", help="Run on this one instead.")
@click.option("--shots", type=click.IntRange(min=1), metavar="N", help="Use these instead.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Simulate fresh shots.")
@result_options
@folder_option
@budget_option("With --folder, the most device time to spend.")
@account_option
def repeat(file: Path, **options: Any) -> None:
    """Run a saved dataset or result again.

    FILE holds the circuits, qubits, shots and seed of its run. A result of qelm estimate gives a
    new result. A dataset gives a new dataset, or with --target a result.
    """
    from qelm_qiskit.estimation.reading import read_out

    check_result_files(options, [file])
    saved = load_saved(file)
    if isinstance(saved, qelm.Dataset) and not options["names"]:
        refuse_options(options, ["plot"], "a dataset without --target")
        if options["output"] is None:
            raise click.UsageError("Missing option '-o' or '--target'.")
        (data,) = _run_again([saved], options)
        data.save(options["output"])
        show_figures(dataset_figures(data, options["output"]), options["as_json"])
        return
    datasets, parts = zip(*_sources(saved, options["names"]), strict=True)
    show_result(read_out([*zip(_run_again(datasets, options), parts, strict=True)]), options)


def _sources(saved: Any, names: Sequence[str]) -> list[Any]:
    """Try the targets on the old shots, so that a faulty one cannot waste the run.

    A result keeps only the names of its targets. They count if they give its values again.
    """
    import numpy as np

    from qelm_qiskit.estimation.reading import read_out

    with warnings.catch_warnings(action="ignore"):
        if names:
            read_out(sources := sources_for(names, datasets_of(saved)))
            return sources
        with suppress(ValueError, TypeError):
            typed = [name.replace("[", "@").removesuffix("]") for name in saved.names]
            again = read_out(sources := sources_for(typed, saved.datasets)).values.ravel()
            if np.allclose(again, saved.values.ravel(), rtol=1e-5, atol=1e-7, equal_nan=True):
                return sources
    raise ValueError(
        "--target must be given, since the file has only the names of its targets, which do not "
        f"define them all: {', '.join(saved.names)}."
    )


def _run_again(datasets: "Sequence[qelm.Dataset]", options: Mapping[str, Any]) -> list[Any]:
    import numpy as np

    from qelm_qiskit.hardware.folder import measurement_folder
    from qelm_qiskit.runners.resolve import resolve_device
    from qelm_qiskit.running.repeating import repeat_together

    for data in datasets:
        qelm.stored_experiment(data)  # This refuses a file that does not hold its circuits.
    seeds = np.random.SeedSequence(options["seed"]).generate_state(len(datasets)).tolist()
    changes = [
        _changes(data.provenance, seed, options) for data, seed in zip(datasets, seeds, strict=True)
    ]
    with reporting(stopped_message(folder := options["folder"])):
        if not folder:
            return [qelm.repeat(data, **own) for data, own in zip(datasets, changes, strict=True)]
        record: Any = datasets[0].provenance
        device = resolve_device(options["backend"] or record.backend, account=options["account"])
        for number, own in enumerate(changes, 1):
            own.update(backend=device.backend, folder=measurement_folder(folder, number))
        return repeat_together(datasets, changes, options["max_seconds"])


def _changes(record: Any, seed: int, options: Mapping[str, Any]) -> dict[str, Any]:
    changes = {name: options[name] for name in ("backend", "shots") if options[name]}
    backend = options["backend"] or record.backend
    if backend != record.backend:
        changes |= dict.fromkeys(_OF_ONE_DEVICE)
    if backend in ("ideal", "aer"):  # Neither has a device's decoupling or twirling.
        changes["options"] = None
    if options["seed"] is not None:
        changes["seed"] = seed
    return changes


COMMANDS: list[click.Command] = [repeat]
