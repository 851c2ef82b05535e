"""A circuit's gates as matrices, applied to many vectors at once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qelm_qiskit.circuits.instructions import angle_values, located
from qelm_qiskit.support.checks import Array

_IDLE = ("barrier", "delay", "global_phase", "id")
_KRAUS = {
    "measure": np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]], dtype=complex),
    "reset": np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], dtype=complex),
}
_FUSED_QUBITS = 5


class Block(NamedTuple):
    """A channel on some qubits, lowest first.

    `kraus` has shape `(operators, d, d)`, or `(1, rows, d, d)` for a gate that differs by row.
    """

    qubits: tuple[int, ...]
    kraus: Array


def has_branches(circuit: QuantumCircuit) -> bool:
    """Return whether later gates depend on classical values, so that no fixed blocks exist."""
    return circuit.has_control_flow_op() or "store" in circuit.count_ops()


def circuit_blocks(circuit: QuantumCircuit, values: Array | None = None) -> list[Block]:
    """Convert a plain circuit without branches, with one row of `values` per parameter set."""
    columns = {} if values is None else dict(zip(circuit.parameters, values.T, strict=True))
    return [
        block
        for instruction, qubits in located(circuit)
        for block in instruction_blocks(instruction, qubits, columns)
    ]


def instruction_blocks(
    instruction: CircuitInstruction, qubits: tuple[int, ...], columns: dict[object, Array]
) -> Iterator[Block]:
    """Convert one instruction, given a column of values for each parameter."""
    if instruction.name in _IDLE:
        return
    if instruction.name in _KRAUS:
        yield Block(qubits, _KRAUS[instruction.name])
    elif instruction.name == "kraus":
        yield Block(qubits, np.array(instruction.params))
    elif not instruction.is_parameterized():
        matrix = instruction.matrix
        yield Block(qubits, (instruction.operation.to_matrix() if matrix is None else matrix)[None])
    elif instruction.name == "u":
        angles = [angle_values(angle, columns) for angle in instruction.params]
        yield Block(qubits, u_matrices(*np.broadcast_arrays(*angles))[None])
    else:
        for part, indices in located(instruction.operation.definition):
            yield from instruction_blocks(part, tuple(qubits[i] for i in indices), columns)


def u_matrices(theta: Array, phi: Array, lam: Array) -> Array:
    """Return the matrices `(n, 2, 2)` of Qiskit's U gate."""
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    left, right = np.exp(1j * phi), np.exp(1j * lam)
    return np.stack([cos, -right * sin, left * sin, left * right * cos], axis=-1).reshape(-1, 2, 2)


def apply_matrix(matrix: Array, qubits: tuple[int, ...], vectors: Array) -> Array:
    """Apply `matrix`, or one matrix per row, to `vectors` of shape `(rows, 2**q, columns)`."""
    rows, size, columns = vectors.shape
    width, lowest = matrix.shape[-1], qubits[0]
    if qubits == tuple(range(lowest, lowest + len(qubits))):
        below = columns << lowest
        if below == 1 and matrix.ndim == 2:
            return (vectors.reshape(-1, width) @ matrix.T).reshape(vectors.shape)
        grouped = vectors.reshape(rows, -1, width, below)
        return (matrix[..., None, :, :] @ grouped).reshape(vectors.shape)
    num_qubits = size.bit_length() - 1
    acted = [num_qubits - qubit for qubit in reversed(qubits)]
    order = [0, *acted, *(axis for axis in range(1, num_qubits + 2) if axis not in acted)]
    moved = vectors.reshape(rows, *(2,) * num_qubits, columns).transpose(order)
    result = (matrix @ moved.reshape(rows, width, -1)).reshape(moved.shape)
    return result.transpose(np.argsort(order)).reshape(vectors.shape)


def apply_blocks(blocks: Iterable[Block], vectors: Array) -> Array:
    """Apply blocks in turn. Each Kraus operator gives its own group of columns."""
    for qubits, kraus in blocks:
        branches = [apply_matrix(operator, qubits, vectors) for operator in kraus]
        vectors = branches[0] if len(branches) == 1 else np.concatenate(branches, axis=2)
    return vectors


def count_branches(blocks: Iterable[Block]) -> int:
    """Return the factor by which `apply_blocks` multiplies the columns."""
    return math.prod(len(block.kraus) for block in blocks)


def merge_blocks(blocks: Sequence[Block], qubits: Iterable[int]) -> Block:
    """Multiply fixed unitary blocks into one block on the given qubits."""
    position = {qubit: i for i, qubit in enumerate(sorted(qubits))}
    local = [Block(tuple(position[q] for q in block.qubits), block.kraus) for block in blocks]
    identity = np.eye(2 ** len(position), dtype=complex)[None]
    return Block(tuple(position), apply_blocks(local, identity))


def fuse_blocks(blocks: Sequence[Block]) -> list[Block]:
    """Merge small fixed gates into wider ones, so that vectors pass through memory less often."""
    fused = []
    pending = list(reversed(blocks))
    everything = {qubit for block in blocks for qubit in block.qubits}
    while pending:
        group = [pending.pop()]
        covered, closed, skipped = set(group[0].qubits), set[int](), []
        while pending and _is_fixed_gate(group[0]):
            full = len(covered) >= _FUSED_QUBITS
            if closed >= (covered if full else everything):
                break
            block = pending.pop()
            wider = covered.union(block.qubits)
            if (
                len(wider) <= _FUSED_QUBITS
                and closed.isdisjoint(block.qubits)
                and _is_fixed_gate(block)
            ):
                group.append(block)
                covered = wider
            else:
                skipped.append(block)
                closed.update(block.qubits)
        pending += reversed(skipped)
        fused.append(group[0] if len(group) == 1 else merge_blocks(group, covered))
    return fused


def _is_fixed_gate(block: Block) -> bool:
    return block.kraus.ndim == 3 and len(block.kraus) == 1
