"""`qelm run`."""

from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.options import build_experiment, experiment_options, input_files
from qelm_qiskit.cli.outputs import (
    OUTPUT_FILE,
    check_dataset_name,
    check_outputs,
    dataset_figures,
    force_option,
    json_option,
    show_figures,
)

_EXAMPLE = """\b
Example:
  qelm run --injections 2 --design purity --save-reservoir r.npz -o train.npz
  qelm run --reservoir r.npz --states 20 --seed 1 -o test.npz
  qelm run --reservoir array --input-circuit chain.qasm -o chain.npz
"""


@click.command(epilog=_EXAMPLE)
@click.option("-o", "--output", required=True, type=OUTPUT_FILE, help="The dataset (.npz).")
@click.option(
    "--backend",
    default="ideal",
    show_default=True,
    metavar="NAME",
    help="ideal, aer, or a device snapshot such as fake_fez.",
)
@experiment_options
@force_option
@json_option
def run(output: Path, backend: str, force: bool, as_json: bool, **options: Any) -> None:
    """Simulate an experiment, and save its counts as a dataset."""
    from qelm_qiskit.runners.kinds import named_backend

    check_dataset_name(output)
    check_outputs([output], [*input_files(options), options["save_reservoir"]], force=force)
    device = named_backend(backend)
    reservoir, states, settings, labels = build_experiment(options, device, force=force)
    data = qelm.run(reservoir, states, backend=device, **settings)
    if labels:
        data = data.replace(labels=labels)
    check_outputs([output], force=force)  # Another command may have written it meanwhile.
    data.save(output)
    show_figures(dataset_figures(data, output), as_json)


COMMANDS: list[click.Command] = [run]
