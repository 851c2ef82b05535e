"""A circuit's rotations gathered into layers, so that each layer costs one matrix product."""

import math
from collections.abc import Collection

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.matrices import Block, circuit_blocks, fuse_blocks, merge_blocks
from qelm_qiskit.support.checks import Array

# The cost of a layer doubles with each qubit, and beyond this outweighs the calls that it saves.
_MAX_WIDTH = 4


class Layers:
    """A circuit as fixed blocks and layers. A layer acts on a window of consecutive qubits.

    It applies a fixed unitary, and then at most one rotation to each qubit.

    Args:
        circuit: The circuit.
        rotations: The names of the one-qubit gates that are not fixed.

    Attributes:
        sequence: The fixed blocks and the layers' indices, in the order in which they act.
        windows: The qubits of each layer. All windows have one width.
    """

    def __init__(self, circuit: QuantumCircuit, rotations: Collection[str]) -> None:
        size = circuit.num_qubits
        self._width = width = math.ceil(size / math.ceil(size / _MAX_WIDTH))
        self.sequence: list[int | Block] = []
        self.windows: list[tuple[int, ...]] = []
        self._fixed: list[Array] = []
        # Each rotation's layer and its position there, in the circuit's order.
        places: dict[tuple[int, int], None] = {}
        latest: dict[int, int] = {}
        fixed = circuit.copy_empty_like()
        for gate, qubits in located(circuit):
            if gate.name not in rotations:
                fixed.append(gate)
                latest.clear()
                continue
            self.sequence += fuse_blocks(circuit_blocks(fixed))
            fixed.clear()
            start = min(qubits[0] // width * width, size - width)
            if start not in latest or (latest[start], qubits[0] - start) in places:
                latest[start] = self._open(tuple(range(start, start + width)))
            places[latest[start], qubits[0] - start] = None
        self.sequence += fuse_blocks(circuit_blocks(fixed))
        self._layer, self._position = np.array(list(places)).T
        indices = np.arange(2**width)
        # For each position and each value of its bit, the indices that have that value.
        halves = np.array(
            [[indices[indices >> bit & 1 == value] for value in (0, 1)] for bit in range(width)]
        )[self._position]
        self._entries = self._layer[:, None, None, None], halves[:, :, None], halves[:, None]

    def matrices(self, rotations: Array) -> Array:
        """Return each layer's unitary, given each rotation's."""
        count = len(self.windows)
        factors = np.tile(np.eye(2, dtype=complex), (self._width, count, 1, 1))
        factors[self._position, self._layer] = rotations
        product = factors[0]
        for factor in factors[1:]:
            wider = factor[:, :, None, :, None] * product[:, None, :, None, :]
            product = wider.reshape(count, 2 * product.shape[1], -1)
        return product @ self._fixed

    def partial_traces(self, matrices: Array) -> Array:
        """Return for each rotation its layer's matrix, traced over the layer's other qubits."""
        return matrices[self._entries].sum(axis=-1)

    def _open(self, window: tuple[int, ...]) -> int:
        """Append a layer, which takes over the last fixed block if that fits."""
        taken = []
        last = self.sequence[-1] if self.sequence else None
        if isinstance(last, Block) and len(last.kraus) == 1 and set(last.qubits) <= set(window):
            taken.append(last)
            self.sequence.pop()
        self._fixed.append(merge_blocks(taken, window).kraus[0])
        self.sequence.append(len(self.windows))
        self.windows.append(window)
        return len(self.windows) - 1
