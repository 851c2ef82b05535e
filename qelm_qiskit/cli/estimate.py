"""`qelm estimate`."""

from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.hardware import reporting, runtime_options, runtime_settings
from qelm_qiskit.cli.inputs import parse_qubits, parse_values
from qelm_qiskit.cli.options import input_files, options_named, run_settings
from qelm_qiskit.cli.outputs import (
    FOLDER,
    INPUT_FILE,
    OUTPUT_FILE,
    check_npz_name,
    check_outputs,
    force_option,
    json_option,
    show_table,
)
from qelm_qiskit.cli.targets import STATE_TARGETS, parse_targets

_EXAMPLE = """\b
Example:
  qelm estimate pair.qasm --values theta=0:pi:9 --target renyi_entropy@0 --backend fake_fez
"""


@click.command(epilog=_EXAMPLE)
@click.argument("circuits", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--target",
    "names",
    required=True,
    multiple=True,
    metavar="NAME",
    help=f"{STATE_TARGETS}. May repeat.",
)
@click.option(
    "--backend",
    default="ideal",
    show_default=True,
    metavar="NAME",
    help="ideal, aer, a snapshot such as fake_fez, or with --folder a device such as ibm_fez.",
)
@options_named(
    "--input-qubits",
    "--values",
    "--shots",
    "--calibration",
    "--seed",
    "--initial-layout",
    "--copies",
)
@click.option(
    "--folder", type=FOLDER, help="Keep the run here, so that repeating the command finishes it."
)
@click.option(
    "--max-seconds",
    default=60.0,
    show_default=True,
    help="With --folder, the most device time that the run may take.",
)
@runtime_options
@click.option("-o", "--output", type=OUTPUT_FILE, help="Also save the result with its data (.npz).")
@force_option
@json_option
def estimate(
    circuits: tuple[Path, ...],
    names: tuple[str, ...],
    output: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure properties of the state that a circuit makes, and print them as CSV.

    Each of CIRCUITS is an OpenQASM or QPY file. An error bar, NAME_std, is a root mean squared
    error.
    """
    from qelm_qiskit.runners.resolve import resolve_device

    if output is not None:
        check_npz_name("--output", output, "The table goes to standard output.")
        own = [] if options["folder"] is None else options["folder"].rglob("*.npz")
        check_outputs([output], [*circuits, *input_files(options), *own], force=force)
    loaded = [qelm.load_circuit(path) for path in circuits]
    parameters = [[parameter.name for parameter in circuit.parameters] for circuit in loaded]
    values = parse_values(options["values"], [*dict.fromkeys(n for own in parameters for n in own)])
    chosen = options["input_qubits"] and parse_qubits("--input-qubits", options["input_qubits"])
    inputs = [
        qelm.Preparation(
            circuit, chosen or range(circuit.num_qubits), {n: values[n] for n in own} or None
        )
        for circuit, own in zip(loaded, parameters, strict=True)
    ]
    targets = parse_targets(names, len(inputs[0].qubits))
    settings = {name: options[name] for name in ("backend", "seed", "folder", "max_seconds")}
    settings |= run_settings(options) | runtime_settings(options)
    if options["folder"] is not None:
        settings["backend"] = resolve_device(options["backend"], account=options["account"]).backend
    stopped = "Stopped." + " Any jobs go on: repeat the command to finish." * bool(
        options["folder"]
    )
    with reporting(stopped):
        result = qelm.estimate(inputs, targets, **settings)
    if output is not None:
        result.save(output)
    show_table(result.columns(), as_json)


COMMANDS: list[click.Command] = [estimate]
