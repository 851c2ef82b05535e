"""The states that a source hands to an array: one copy for each injection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qelm_qiskit.circuits.instructions import Located
from qelm_qiskit.circuits.light_cone import touched_qubits
from qelm_qiskit.simulation.chain import Chain
from qelm_qiskit.simulation.evolution import chain_order, evolved, grouped, sweep_chunks
from qelm_qiskit.simulation.stages import Stages
from qelm_qiskit.support.checks import Array

_ZERO = np.array([[1.0, 0, 0, 1]])
# What a reset leaves depends on the state before it by a percent or so, so a rough one will do.
_ROUGH = 1e-4


@dataclass(frozen=True, eq=False)
class Copies:
    """The noisy states of one input row, just before the settings.

    Attributes:
        chains: For each injection, the Pauli expectation values of the inputs.
        order: The input at each position of the chains.
    """

    chains: Sequence[Chain]
    order: Sequence[int]

    def expectation(self, label: str, qubits: Sequence[int], injection: int = 0) -> float:
        """Return a Pauli's value. The last letter of the label acts on `qubits[0]`."""
        letters = dict(zip(qubits, map("IXYZ".index, reversed(label)), strict=True))
        value = np.ones(1)
        for qubit, tensor in zip(self.order, self._normalised[injection], strict=True):
            value = value @ tensor[:, letters.get(qubit, 0)]
        return float(value[0])

    def overlap(self, qubits: Sequence[int], first: int = 0, second: int = -1) -> float:
        """Return the trace of the product of two copies of a subsystem."""
        value = np.ones((1, 1))
        pairs = zip(self.order, self._normalised[first], self._normalised[second], strict=True)
        for qubit, one, other in pairs:
            if qubit in qubits:
                value = np.tensordot(one, np.tensordot(value, other, 1), ((0, 1), (0, 1))) / 2
            else:
                value = one[:, 0].T @ value @ other[:, 0]
        return float(value[0, 0])

    def purity(self, qubits: Sequence[int], injection: int = 0) -> float:
        """Return the purity of a subsystem of one copy."""
        return self.overlap(qubits, injection, injection)

    @cached_property
    def _normalised(self) -> list[list[Array]]:
        return [unit_trace(chain) for chain in self.chains]


def unit_trace(chain: Chain) -> list[Array]:
    """Return the tensors of Pauli values, scaled so that the identity's is 1."""
    tensors, left = [], np.ones(1)
    for tensor in chain.tensors:
        left = left @ tensor[:, 0]
        scale = left[0] if len(left) == 1 else np.linalg.norm(left)
        tensors.append(tensor / scale)
        left = left / scale
    return tensors


def noisy_copies(stages: Stages, tolerance: float) -> Iterator[Copies]:
    """Yield each row's copies.

    The second starts from the state that the first injection leaves on each wire, taken alone.
    That leaves out any correlation between the copies.
    """
    blocks, first = stages.experiment.reservoir.inputs, stages.taps[0]
    pairs = [[first[qubit] for qubit in inputs] for inputs in blocks]
    line = _line(stages.sources[0], first, pairs)
    order = [first.index(wire) for wire in grouped(line, pairs) if wire in first]
    for rows in sweep_chunks(len(stages.experiment), len(stages.sources[0])):
        starts: list[dict[int, Array]] = [{}, _leftovers(stages, rows)]
        states = []
        for source, taps, known in zip(stages.sources, stages.taps, starts, strict=False):
            line = _line(source, taps, [[taps[qubit] for qubit in inputs] for inputs in blocks])
            vectors = {wire: known.get(wire, _ZERO) for wire in line}
            kept = [taps[qubit] for qubit in order]
            operations = stages.operations(source, rows)
            states.append(evolved(vectors, operations, kept, rows.stop - rows.start, tolerance))
        for chains in zip(*states, strict=True):
            yield Copies(chains, order)


def _line(source: list[Located], wires: Sequence[int], pairs: list[list[int]]) -> list[int]:
    return chain_order(touched_qubits(source).union(wires), [*(on for _, on in source), *pairs])


def _leftovers(stages: Stages, rows: slice) -> dict[int, Array]:
    """Return the Pauli vectors `(rows, 4)` with which wires enter the second source."""
    known, others, cone = stages.leftovers
    vectors = {wire: vector[None] for wire, vector in known.items()}
    if others:
        line = _line(cone, others, [])
        kept = [wire for wire in line if wire in others]
        starts, count = dict.fromkeys(line, _ZERO), rows.stop - rows.start
        chains = evolved(starts, stages.operations(cone, rows), kept, count, _ROUGH)
        vectors.update(zip(kept, np.stack([*map(_marginals, chains)], axis=1), strict=True))
    return vectors


def _marginals(chain: Chain) -> Array:
    tensors, lefts, right = unit_trace(chain), [np.ones(1)], np.ones(1)
    for tensor in tensors[:-1]:
        lefts.append(lefts[-1] @ tensor[:, 0])
    vectors = []
    for left, tensor in zip(lefts[::-1], tensors[::-1], strict=True):
        vectors.append(left @ (tensor @ right))
        right = tensor[:, 0] @ right
    return np.array(vectors[::-1])
