"""The input states that a command's options describe."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import is_file
from qelm_qiskit.cli.values import parse_values

_DEFAULT_STATES = 200
_QUBIT_RANGE = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")


def given_options() -> dict[str, Any]:
    """Return those of the running command's options that the user typed."""
    context = click.get_current_context()
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }


def refuse_options(options: Mapping[str, Any], names: Iterable[str], case: str) -> None:
    """Refuse options that would be ignored."""
    for name in sorted(names):
        if options[name] not in (None, ()):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {case}.")


def parse_qubits(option: str, text: str) -> list[int]:
    """Read a list of qubits such as `3,4,5` or `0-9,12`. A range includes both ends."""
    parts = [*map(_QUBIT_RANGE.fullmatch, text.strip("[]() ").replace(",", " ").split())]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) if part else () for part in parts]
    if not ranges or not all(ranges):
        raise ValueError(f"{option} must list qubits, such as 0,1 or 0-9, got {text!r}.")
    return [qubit for each in ranges for qubit in each]


def load_preparations(paths: Sequence[Path], options: Mapping[str, Any]) -> list[Any]:
    """Return a `Preparation` for each circuit file, with `--input-qubits` and `--values`."""
    from qelm_qiskit.files.parameters import in_declared_order

    circuits = [qelm.load_circuit(path) for path in paths]
    names = [
        in_declared_order([parameter.name for parameter in circuit.parameters], path)
        for circuit, path in zip(circuits, paths, strict=True)
    ]
    values = parse_values(options["values"], [*dict.fromkeys(n for own in names for n in own)])
    listed = options["input_qubits"]
    qubits = None if listed is None else parse_qubits("--input-qubits", listed)
    return [
        qelm.Preparation(
            circuit, qubits or range(circuit.num_qubits), {n: values[n] for n in own} or None
        )
        for circuit, own in zip(circuits, names, strict=True)
    ]


def own_inputs(options: Mapping[str, Any]) -> "qelm.Preparation | None":
    """Return the inputs that `--input-circuit` makes, if it is given."""
    if options["input_circuit"] is None:
        own = ["input_qubits", "values", "initial_layout"]
        refuse_options(options, own, "a run without --input-circuit")
        return None
    refuse_options(options, ["states", "kind"], "a run with --input-circuit")
    return load_preparations([options["input_circuit"]], options)[0]


def build_inputs(
    options: Mapping[str, Any], own: "qelm.Preparation | None", num_inputs: int
) -> tuple[Any, dict[str, Any], int]:
    """Return the inputs, the values of their parameters by name, and a seed for the shots."""
    from qelm_qiskit.circuits.reservoir import MAX_INPUTS
    from qelm_qiskit.files.states import read_states

    labels: dict[str, Any] = {}
    source = options["states"] or str(_DEFAULT_STATES)
    states: Any
    if own is not None:
        if len(own.qubits) != num_inputs:
            raise ValueError(
                f"The reservoir takes {num_inputs} input qubit(s), and the input circuit feeds in "
                f"{len(own.qubits)}. Choose them with --input-qubits, change --inputs, or give "
                "each its own block with --reservoir array."
            )
        names = [parameter.name for parameter in own.circuit.parameters]
        states, labels = own, dict(zip(names, own.values.T, strict=True))
    elif num_inputs > MAX_INPUTS:  # Only an array is this wide, and its states would not fit.
        raise ValueError(f"--input-circuit must be given for {num_inputs} inputs, got none.")
    elif source.isdecimal() and int(source):
        seed, kind = _seeds(options["seed"], int(source))[0], options["kind"] or "mixed"
        states = qelm.random_states(int(source), num_qubits=num_inputs, kind=kind, seed=seed)
    elif is_file(source):
        refuse_options(options, ["kind"], "states from a file")
        states = read_states(source)
    else:
        raise ValueError(
            f"--states must be a positive number or a file that exists, got {source!r}."
        )
    return states, labels, _seeds(options["seed"], len(states))[1]


def _seeds(seed: int, rows: int) -> list[int]:
    """Return seeds for states and shots."""
    import numpy as np

    # With the seed alone, a small test set would be the first rows of the training set.
    return [int(value) for value in np.random.SeedSequence([seed, rows]).generate_state(2)]
