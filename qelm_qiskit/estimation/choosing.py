"""Which measurements a list of targets needs."""

from dataclasses import dataclass, field

import numpy as np

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.design.ready_made import best_shares, pauli_reservoir, purity_reservoir
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS
from qelm_qiskit.quantum.polynomials import pauli_coordinates
from qelm_qiskit.quantum.targets import PowerTrace, Subsystem, purity, renyi_entropy
from qelm_qiskit.support.checks import Array

# Calibration grows as 16 to the qubits for two copies. Past this, one copy's matrix does better.
_MAX_PURITY_QUBITS = 2
# A further qubit costs every target in a shared measurement up to three times the shots.
_MAX_SHARED_QUBITS = 3


@dataclass
class Choice:
    """One measurement: the qubits that it taps, and the targets that it serves by their place."""

    qubits: tuple[int, ...]
    two_copies: bool = False
    targets: dict[int, Subsystem] = field(default_factory=dict)
    given: Reservoir | None = None

    def reservoir(self) -> Reservoir:
        """Return the reservoir that serves these targets best over all states."""
        if self.given is not None:
            return self.given
        if self.two_copies:
            return purity_reservoir(len(self.qubits))
        letters, weights = zip(*map(self._terms, self.targets.values()), strict=True)
        return pauli_reservoir(best_shares(np.concatenate(letters), np.concatenate(weights)))

    def _terms(self, target: Subsystem) -> tuple[Array, Array]:
        """Return the Paulis that a target needs, and their weights, which add up to 1."""
        function, size = target.target, len(target.qubits)
        weights = np.ones(4**size)
        if isinstance(function, PowerTrace) and function.power == 1:
            weights = pauli_coordinates(function.operator[None])[0] ** 2
        weights[0] = 0
        terms = np.flatnonzero(weights > 1e-20 * weights.max())
        letters = np.zeros((len(terms), len(self.qubits)), dtype=int)
        letters[:, [*map(self.qubits.index, target.qubits)]] = (
            terms[:, None] // 4 ** np.arange(size) % 4
        )
        return letters, weights[terms] / max(weights.sum(), 1e-300)


def choose(targets: list[Subsystem], num_qubits: int, reservoir: Reservoir | None) -> list[Choice]:
    """Share single targets among measurements, in the order of their first targets."""
    if reservoir is not None:
        touched = tuple(sorted({qubit for target in targets for qubit in target.qubits}))
        qubits = tuple(range(num_qubits)) if reservoir.num_inputs == num_qubits else touched
        if reservoir.num_inputs != len(qubits):
            raise ValueError(
                f"reservoir must take the {len(touched)} qubit(s) that the targets touch, got "
                f"num_inputs={reservoir.num_inputs}."
            )
        return [Choice(qubits, targets=dict(enumerate(targets)), given=reservoir)]
    choices: list[Choice] = []
    for place, target in sorted(enumerate(targets), key=lambda entry: -len(entry[1].qubits)):
        if (size := len(target.qubits)) > MAX_RECONSTRUCTED_QUBITS:
            raise ValueError(
                f"Each target must touch at most {MAX_RECONSTRUCTED_QUBITS} qubits, got one on "
                f"{size}. Name fewer with subsystem(target, qubits)."
            )
        two_copies = target.target in (purity, renyi_entropy) and size <= _MAX_PURITY_QUBITS
        for choice in choices:
            joined = tuple(sorted({*choice.qubits, *target.qubits}))
            room = max(len(choice.qubits), 0 if two_copies else _MAX_SHARED_QUBITS)
            if choice.two_copies == two_copies and len(joined) <= room:
                choice.qubits, choice.targets[place] = joined, target
                break
        else:
            choices.append(Choice(tuple(sorted(target.qubits)), two_copies, {place: target}))
    return sorted(choices, key=lambda choice: min(choice.targets))
