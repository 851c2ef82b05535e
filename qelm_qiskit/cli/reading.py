"""The options that say how to read DATA, and where its states or labels are."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.inputs import refuse_options
from qelm_qiskit.cli.outputs import INPUT_FILE, option_group
from qelm_qiskit.cli.saved import holds_result, only_dataset
from qelm_qiskit.cli.targets import parse_targets

data_options = option_group(
    click.option("--prefix", help="What the header of every outcome starts with, such as n_."),
    click.option("--shots", metavar="N|COLUMN|exact", help="The shots behind frequencies."),
    click.option(
        "--percent/--no-percent", default=None, help="Settles what rows that sum to 100 are."
    ),
    click.option(
        "--id-column", metavar="NAME", help="The column that names the rows, in any table."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Settles what 1.234 means."),
    click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252."),
    click.option(
        "--register",
        metavar="NAME",
        multiple=True,
        help="The classical register of a result. Repeat it to join several, lowest bits first.",
    ),
)
label_options = option_group(
    click.option("--states", type=INPUT_FILE, help="The state of each row (.npy, .npz or text)."),
    click.option("--labels", type=INPUT_FILE, help="A table of labels, matched by id or by order."),
    click.option("--labels-sheet", metavar="NAME", help="The sheet of that table."),
    click.option("--injections", type=int, metavar="N", help="Copies of the state per shot."),
    click.option(
        "--outcomes", type=int, metavar="N", help="How many, where hexadecimal keys hide it."
    ),
)
_FORMAT_OPTIONS = ("prefix", "id_column", "sheet", "decimal", "encoding", "percent")


def read_data(path: Path, options: Mapping[str, Any], **more: Any) -> "qelm.Dataset":
    """Read DATA with the values of `data_options`, and more arguments of `read_counts`.

    A target may be a column or a function of the states, so DATA need not have the `labels`.
    """
    from qelm_qiskit.files.counts import read_dataset

    if holds_result(path):
        own = {"shots", "states", "injections", *_FORMAT_OPTIONS} & options.keys()
        refuse_options(options, own, "a result of qelm estimate")
        return only_dataset(path)
    shots = options["shots"]
    settings = {name: options[name] for name in _FORMAT_OPTIONS}
    shots = int(shots) if shots and shots.removeprefix("-").isdecimal() else shots
    registers = [name for text in options["register"] for name in text.split(",")] or None
    return read_dataset(path, shots=shots, register=registers, **settings, **more)


def read_labelled(
    path: Path, names: Sequence[str], options: Mapping[str, Any]
) -> tuple["qelm.Dataset", list[Any]]:
    """Read DATA with the values of `label_options` too, and return it with the named targets."""
    from qelm_qiskit.estimation.reading import measured_qubits
    from qelm_qiskit.files.states import read_states
    from qelm_qiskit.quantum.states import count_qubits

    data = read_data(
        path,
        options,
        states=options["states"] and read_states(options["states"], options["encoding"]),
        injections=options["injections"],
        outcomes=options["outcomes"],
        labels=() if options["labels"] else names,
    )
    if options["labels"]:
        from qelm_qiskit.files.tables.labels import add_labels

        if not names:
            raise ValueError("--labels needs --target, to name the columns to take from it.")
        settings = {name: options[name] for name in ("id_column", "decimal", "encoding")}
        data = add_labels(data, options["labels"], names, sheet=options["labels_sheet"], **settings)
    num_qubits = None if data.states is None else count_qubits(data.states)
    if data.calibration is not None:  # It stands in for known states.
        num_qubits = len(measured_qubits(data))
    return data, parse_targets(names, num_qubits, list(data.labels))
