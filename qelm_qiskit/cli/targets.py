"""Targets by the names that they have on the command line."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import qelm_qiskit as qelm
from qelm_qiskit.cli.inputs import parse_qubits
from qelm_qiskit.cli.outputs import is_file

STATE_TARGETS = (
    "purity, renyi_entropy, concurrence, negativity, a Pauli label such as XZ, a sum such as "
    "0.5*ZZ-XX or a file with one, paulis, fidelity:STATE, witness[:STATE], trace:K; any of these "
    "on some qubits, as in purity@0-3,7; mutual_information@0-3:4-7"
)

_FUNCTIONS = ("purity", "renyi_entropy", "concurrence", "negativity")
_PAULI = re.compile("[+-]?[IXYZ]+")
_LIKE_A_SUM = re.compile(r"(?=.*[IXYZ])[-+.\d\s(\[IXYZ\N{MINUS SIGN}][^A-DF-HK-W]*|.*\*.*")
_BELL_STATES = {
    "phi+": (1, 0, 0, 1),
    "phi-": (1, 0, 0, -1),
    "psi+": (0, 1, 1, 0),
    "psi-": (0, 1, -1, 0),
}


def parse_targets(
    names: Sequence[str], num_qubits: int | None, labels: Sequence[str] = ()
) -> list[Any]:
    """Return the targets that some names stand for. A label of exactly that name comes first.

    Args:
        names: What the user typed.
        num_qubits: The size of the states, or None if neither they nor a calibration are known.
        labels: The names of the label columns.
    """
    from qelm_qiskit.data.frames.options import find_name

    targets: list[Any] = []
    for name in dict.fromkeys(name.strip() for name in names):
        columns = find_name(name, labels)
        if name in labels:
            targets.append(name)
        elif len(columns) == 1 and _is_sum(name):  # X1 means the column x1, if there is one.
            targets.append(labels[columns[0]])
        elif num_qubits is not None and (found := _state_targets(name, num_qubits)):
            targets += found
        elif len(columns) == 1:
            targets.append(labels[columns[0]])
        else:
            raise ValueError(_unknown(name, num_qubits, labels))
    return targets


def target_files(names: Sequence[str]) -> list[Path]:
    """Return the files that some targets are read from."""
    sources = (_named_sum(_split(name)[0])[1] for name in names)
    return [Path(source) for source in sources if is_file(source)]


def _unknown(name: str, num_qubits: int | None, labels: Sequence[str]) -> str:
    word = _named_sum(_split(name)[0])[1]
    if num_qubits and re.search(r"\.[A-Za-z]+$|/", word):
        return f"The target's file {word!r} does not exist."
    choices = [f"a label column ({', '.join(labels)})"] if labels else []
    choices += [f"one of {STATE_TARGETS}"] if num_qubits else []
    needed = " or ".join(choices) or "a label column, of which there are none"
    remedy = " Pass --labels FILE, or --states FILE to compute it."
    if num_qubits:
        close = difflib.get_close_matches(word, [*_FUNCTIONS, "mutual_information", *labels], 1)
        remedy = f" Did you mean {close[0]}?" if close else ""
    return f"The target must be {needed}, got {name!r}.{remedy}"


def _split(name: str) -> tuple[str, str | None]:
    """Return a target without its qubits, and those."""
    own, at, listed = name.rpartition("@")
    return (own, listed) if at and not is_file(_named_sum(name)[1]) else (name, None)


def _named_sum(text: str) -> tuple[str, str]:
    """Take `NAME=SUM` apart. The name is empty if there is none."""
    name, _, source = ("", "", text) if is_file(text) or "=" not in text else text.partition("=")
    return name.strip(), source.strip()


def _state_targets(text: str, num_qubits: int) -> list[Any]:
    name, listed = _split(text)
    if name.lower() == "mutual_information":
        sides = re.split("[:|]", listed or "")
        if len(sides) != 2:
            raise ValueError(f"The target must be like mutual_information@0-3:4-7, got {text!r}.")
        return [qelm.mutual_information(*(parse_qubits("Each side", side) for side in sides))]
    if listed is None:
        return _whole_targets(name, num_qubits)
    qubits = parse_qubits("What follows @ in a target", listed)
    return [qelm.subsystem(target, qubits) for target in _whole_targets(name, len(qubits))]


def _whole_targets(name: str, num_qubits: int) -> list[Any]:
    from qiskit.quantum_info import Pauli

    match name.lower().split(":"):
        case [function] if function in _FUNCTIONS:
            return [getattr(qelm, function)]
        case ["paulis"]:
            return [*map(Pauli, qelm.pauli_labels(num_qubits))]
        case ["witness"]:
            target = qelm.witness(_named_state("ghz", num_qubits))
        case ["witness", state]:
            target = qelm.witness(_named_state(state, num_qubits))
        case ["fidelity", state]:
            target = qelm.fidelity(_named_state(state, num_qubits))
        case ["trace", power] if power.isdecimal():
            target = qelm.power_trace("I" * num_qubits, int(power))
        case _ if _PAULI.fullmatch(name.upper()):
            return [Pauli(name.upper())]
        case _:
            return _sums(*_named_sum(name))
    return [replace(target, name=name.lower())]


def _is_sum(text: str) -> bool:
    """Return whether text is meant as a sum, or as a Pauli with qubit numbers."""
    return bool(_LIKE_A_SUM.fullmatch(text.upper())) and not _PAULI.fullmatch(text.upper())


def _sums(name: str, source: str) -> list[Any]:
    from qelm_qiskit.files.operators import parse_pauli_sum, read_pauli_sum

    if is_file(source):
        return [read_pauli_sum(source, name or Path(source).stem)]
    if _is_sum(source) or _PAULI.fullmatch(source.upper()):
        return [parse_pauli_sum(source, name or "".join(source.upper().split()))]
    return []


def _named_state(name: str, num_qubits: int) -> Any:
    import numpy as np

    from qelm_qiskit.quantum.states import MAX_STATE_QUBITS
    from qelm_qiskit.support.checks import check_integer

    if name == "ghz":
        size = 2 ** check_integer("The qubits of a GHZ target", num_qubits, 1, MAX_STATE_QUBITS)
        return np.array([1, *[0] * (size - 2), 1]) / np.sqrt(2)
    return np.array(_BELL_STATES[name]) / np.sqrt(2) if name in _BELL_STATES else name
