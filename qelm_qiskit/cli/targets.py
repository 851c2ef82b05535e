"""Targets by the names that they have on the command line."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import qelm_qiskit as qelm
from qelm_qiskit.cli.inputs import parse_qubits

STATE_TARGETS = (
    "purity, renyi_entropy, concurrence, negativity, a Pauli label such as XZ, paulis, "
    "fidelity:STATE, witness[:STATE], trace:K; with @0,1 after it, on those qubits"
)

_PAULI = re.compile("[+-]?[IXYZ]+")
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
        num_qubits: The size of the states, or None if they are unknown.
        labels: The names of the label columns.
    """
    from qelm_qiskit.data.frames.options import find_name

    targets: list[Any] = []
    for name in dict.fromkeys(name.strip() for name in names):
        columns = find_name(name, labels)
        if name in labels:
            targets.append(name)
        elif num_qubits is not None and (found := _state_targets(name, num_qubits)):
            targets += found
        elif len(columns) == 1:
            targets.append(labels[columns[0]])
        else:
            choices = [f"a label column ({', '.join(labels)})"] if labels else []
            choices += [f"one of {STATE_TARGETS}"] if num_qubits else []
            remedy = "" if num_qubits else " Pass --labels FILE, or --states FILE to compute it."
            needed = " or ".join(choices) or "a label column, of which there are none"
            raise ValueError(f"The target must be {needed}, got {name!r}.{remedy}")
    return targets


def _state_targets(name: str, num_qubits: int) -> list[Any]:
    from qiskit.quantum_info import Pauli

    if "@" in name:
        name, _, listed = name.rpartition("@")
        qubits = parse_qubits("What follows @ in a target", listed)
        return [qelm.subsystem(target, qubits) for target in _state_targets(name, len(qubits))]
    match name.lower().split(":"):
        case ["purity" | "renyi_entropy" | "concurrence" | "negativity" as function]:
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
            return []
    return [replace(target, name=name.lower())]


def _named_state(name: str, num_qubits: int) -> Any:
    import numpy as np

    ghz = (1, *[0] * (2**num_qubits - 2), 1)
    amplitudes = {**_BELL_STATES, "ghz": ghz}.get(name)
    return name if amplitudes is None else np.array(amplitudes) / np.sqrt(2)
