"""The input states that a command's options describe."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import qelm_qiskit as qelm

_DEFAULT_STATES = 200
_MAX_VALUES = 10**7
_MULTIPLE_OF_PI = re.compile(r"(-?)(?:([\d.]+)\*?)?pi(?:/([\d.]+))?")


def is_file(text: str) -> bool:
    """Return whether an option's text names a file."""
    return os.path.isfile(text)  # noqa: PTH113 (Path.is_file raises on a long list of values.)


def refuse_options(options: Mapping[str, Any], names: Iterable[str], case: str) -> None:
    """Refuse options that would be ignored."""
    for name in sorted(names):
        if options[name] not in (None, ()):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {case}.")


def parse_qubits(option: str, text: str) -> list[int]:
    """Read a list of qubits such as `3,4,5`."""
    parts = text.strip("[]() ").replace(",", " ").split()
    if not parts or not all(part.isdecimal() for part in parts):
        raise ValueError(f"{option} must list qubits, such as 0,1, got {text!r}.")
    return [int(part) for part in parts]


def build_inputs(options: Mapping[str, Any], num_inputs: int) -> tuple[Any, dict[str, Any], int]:
    """Return the inputs, the values of their parameters by name, and a seed for the shots."""
    from qelm_qiskit.circuits.reservoir import MAX_INPUTS
    from qelm_qiskit.files.states import read_states

    labels: dict[str, Any] = {}
    source = options["states"] or str(_DEFAULT_STATES)
    states: Any
    if options["input_circuit"] is None:
        own = ["input_qubits", "values", "initial_layout"]
        refuse_options(options, own, "a run without --input-circuit")
        if num_inputs > MAX_INPUTS:  # Only an array is this wide, and its states would not fit.
            raise ValueError(f"--input-circuit must be given for {num_inputs} inputs, got none.")
    if options["input_circuit"]:
        refuse_options(options, ["states", "kind"], "a run with --input-circuit")
        states, labels = _preparation(options, num_inputs)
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


def _preparation(options: Mapping[str, Any], num_inputs: int) -> tuple[Any, dict[str, Any]]:
    circuit = qelm.load_circuit(options["input_circuit"])
    qubits = list(range(circuit.num_qubits))
    if options["input_qubits"] is not None:
        qubits = parse_qubits("--input-qubits", options["input_qubits"])
    if len(qubits) != num_inputs:
        raise ValueError(
            f"The reservoir takes {num_inputs} input qubit(s), and the input circuit feeds in "
            f"{len(qubits)}. Choose them with --input-qubits, or change --inputs."
        )
    values = parse_values(options["values"], [parameter.name for parameter in circuit.parameters])
    return qelm.Preparation(circuit, qubits, values or None), values


def parse_values(given: Sequence[str], names: list[str]) -> dict[str, Any]:
    """Return a column for each parameter. A single value holds for every row."""
    import numpy as np

    columns: list[tuple[str, Any]] = []
    for text in given:
        name, equals, numbers = text.partition("=")
        if is_file(text):
            from qelm_qiskit.files.tables.labels import read_columns

            columns += read_columns(text, names).items()
        elif equals:
            columns.append((name.strip(), _parse_numbers(numbers)))
        else:
            raise ValueError(f"--values must be NAME=0,0.5,1 or a file that exists, got {text!r}.")
    if sorted(name for name, _ in columns) != sorted(names):
        raise ValueError(
            f"--values must give each parameter of the input circuit once ({_listed(names)}), "
            f"got {_listed([name for name, _ in columns])}."
        )
    lengths = {len(column) for _, column in columns}
    if len(lengths - {1}) > 1:
        raise ValueError(f"--values must be lists of one length, got lengths {sorted(lengths)}.")
    return {name: np.broadcast_to(column, max(lengths)) for name, column in columns}


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"


def _parse_numbers(text: str) -> Any:
    import numpy as np

    try:
        if ":" not in text:
            return np.array([_parse_angle(part) for part in text.split(",")])
        start, stop, count = text.split(":")
        if 1 <= int(count) <= _MAX_VALUES:
            return np.linspace(_parse_angle(start), _parse_angle(stop), int(count))
    except (ValueError, ZeroDivisionError):
        pass
    raise ValueError(f"--values must be a list 0,0.5,pi/2 or START:STOP:COUNT, got {text!r}.")


def _parse_angle(text: str) -> float:
    if match := _MULTIPLE_OF_PI.fullmatch(text.strip()):
        return float(match[1] + (match[2] or "1")) * math.pi / float(match[3] or 1)
    return float(text)
