"""One injection step as a channel, and estimates of what applying it costs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qelm_qiskit.circuits.matrices import (
    Block,
    apply_blocks,
    apply_matrix,
    circuit_blocks,
    count_branches,
    fuse_blocks,
    merge_blocks,
)
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.routes import SECONDS_PER_ENTRY, SECONDS_PER_PRODUCT

_MAX_UNITARY_SIZE = 2**9


class Step:
    """A snapshot of a reservoir, ready to act on vectors and operators.

    Attributes:
        input_size: The dimension m of an input.
        node_size: The dimension of the nodes.
        size: The dimension of both together. Inputs are the low bits of an index.
        branches: The number of Kraus operators, which is 1 unless the step resets a qubit.
    """

    def __init__(self, reservoir: Reservoir) -> None:
        self.num_qubits = reservoir.num_qubits
        self.injections = reservoir.injections
        self.num_outcomes = reservoir.num_outcomes
        self.input_size = 2**reservoir.num_inputs
        self.node_size = 2**reservoir.num_nodes
        self.size = self.input_size * self.node_size
        self.blocks = fuse_blocks(circuit_blocks(reservoir.circuit))
        self.branches = count_branches(self.blocks)

    def inject(self, nodes: Array, inputs: Array) -> Array:
        """Feed in one input, where states are factors `F` with `state = F F^dagger`.

        Args:
            nodes: Shape `(rows, node_size, columns)`.
            inputs: Shape `(rows, input_size, rank)`. Its column index becomes the lowest.

        Returns:
            The nodes' new factors. The input qubits' final value is the highest column index.
        """
        vectors = tensor_product(nodes, inputs)
        blocks = self._blocks_for(vectors.size // self.size)
        return apply_blocks(blocks, vectors).reshape(len(vectors), self.node_size, -1)

    def evolve(self, operators: Array) -> Array:
        """Apply the channel to operators `(rows, size, size)` on nodes and inputs."""
        rows = len(operators)
        for qubits, kraus in self._blocks_for(rows * self.size):
            terms = []
            for matrix in kraus:
                left = apply_matrix(matrix, qubits, operators)
                # Flattened, an operator's columns are its low qubits.
                terms.append(apply_matrix(matrix.conj(), qubits, left.reshape(rows, -1, 1)))
            operators = sum(terms[1:], start=terms[0]).reshape(operators.shape)
        return operators

    def trace_inputs(self, operators: Array) -> Array:
        """Return the nodes' part of operators on nodes and inputs."""
        m = self.input_size
        return sum((operators[:, i::m, i::m] for i in range(1, m)), start=operators[:, ::m, ::m])

    def by_outcome(self, array: Array) -> Array:
        """Regroup an index over nodes, inputs and the rest as `(rows, outcomes, rest)`."""
        measured = array.reshape(
            len(array), self.node_size, self.num_outcomes // self.node_size, -1
        )
        return measured.swapaxes(1, 2).reshape(len(array), self.num_outcomes, -1)

    def outcome_weights(self, operators: Array) -> Array:
        """Return `(rows, outcomes)`: the measurement applied to operators on nodes and inputs."""
        return self.by_outcome(np.einsum("rii->ri", operators)).sum(axis=2)

    def seconds(self, vectors: float) -> float:
        """Estimate the time to apply the step to this many vectors."""
        return min(self._block_seconds(vectors), self._unitary_seconds(vectors))

    def _block_seconds(self, vectors: float) -> float:
        per_entry = sum(
            len(kraus) * (kraus.shape[-1] * SECONDS_PER_PRODUCT + SECONDS_PER_ENTRY)
            for _, kraus in self.blocks
        )
        return vectors * self.size * (per_entry + SECONDS_PER_ENTRY)

    def _unitary_seconds(self, vectors: float) -> float:
        if self.branches > 1 or self.size > _MAX_UNITARY_SIZE:
            return np.inf
        per_entry = self.size * SECONDS_PER_PRODUCT + 2 * SECONDS_PER_ENTRY
        return self._block_seconds(self.size) + vectors * self.size * per_entry

    def _blocks_for(self, vectors: int) -> Sequence[Block]:
        # Building the unitary pays only over many vectors, and calls come in chunks.
        cheaper = self._unitary_seconds(16 * vectors) < self._block_seconds(16 * vectors)
        return [self._unitary] if cheaper and vectors >= self.size else self.blocks

    @cached_property
    def _unitary(self) -> Block:
        return merge_blocks(self.blocks, range(self.num_qubits))


def tensor_product(high: Array, low: Array) -> Array:
    """Return the Kronecker product of two stacks of matrices, row by row."""
    rows = max(len(high), len(low))
    product = np.empty((rows, high.shape[1], low.shape[1], high.shape[2], low.shape[2]), complex)
    # Broadcasting along a last axis of two or four entries would be several times slower.
    for column in range(low.shape[2]):
        np.multiply(high[:, :, None], low[:, None, :, column, None], out=product[..., column])
    return product.reshape(rows, high.shape[1] * low.shape[1], -1)


def ground_state(size: int, columns: int) -> Array:
    """Return all-zero qubits as a factor (one column) or a density matrix, with one row."""
    state = np.zeros((1, size, columns), dtype=complex)
    state[0, 0, 0] = 1
    return state
