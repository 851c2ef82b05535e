"""Gate sequences of fixed shape for a whole batch of unitaries.

Qiskit's synthesis takes one matrix at a time and changes the circuit's shape with it, so its
circuits cannot be swept. Only stable factorisations are used here (SVD and Hermitian
eigendecomposition), so degenerate and nearly sparse matrices need no special cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import Array


class SweptGate(NamedTuple):
    """A standard gate, with one angle per row of the batch if it takes any."""

    name: str
    qubits: tuple[int, ...]
    angles: Array | None = None


# In this basis, pairs of one-qubit gates are real, and XX and ZZ are diagonal.
_MAGIC = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / np.sqrt(2)
_ZZ = np.array([1, -1, -1, 1])
_PAIRINGS = np.array([[0, 2, 3, 1], [0, 1, 3, 2], [0, 1, 2, 3]])


def unitary_gates(unitaries: Array, qubits: Sequence[int]) -> tuple[list[SweptGate], Array]:
    """Synthesise unitaries up to phases on the input side, which saves a CX in each block.

    Returns:
        Gates, and phases of shape `(n, d)`: each unitary is its gates times `diag(phases)`, up to
        a global phase. One, two and three qubits take 0, 2 and 20 CX gates.
    """
    if len(qubits) == 1:
        first, *gates = _euler_gates(unitaries, qubits[0])
        assert first.angles is not None
        return gates, np.exp(0.5j * np.outer(first.angles, [-1, 1]))
    if len(qubits) == 2:
        return _two_qubit_gates(unitaries, qubits)
    return _block_zxz_gates(unitaries, qubits)


def _euler_gates(unitaries: Array, qubit: int) -> list[SweptGate]:
    top, bottom = (unitaries[:, :, 0] / np.sqrt(np.linalg.det(unitaries))[:, None]).T
    return [
        SweptGate("rz", (qubit,), -np.angle(bottom) - np.angle(top)),
        SweptGate("ry", (qubit,), 2 * np.arctan2(np.abs(bottom), np.abs(top))),
        SweptGate("rz", (qubit,), np.angle(bottom) - np.angle(top)),
    ]


def _diagonalise(unitaries: Array, *, symmetric: bool = False) -> tuple[Array, Array]:
    """Return eigenvalues and orthonormal eigenvectors, which are real for symmetric matrices."""
    phases = np.sort(np.angle(np.linalg.eigvals(unitaries)))
    gaps = np.diff(phases, append=phases[:, :1] + 2 * np.pi)
    pole = np.take_along_axis(phases + gaps / 2, gaps.argmax(axis=1)[:, None], axis=1)
    # A Cayley transform with its pole in the widest gap is Hermitian, and keeps eigenvalues apart.
    turned = -unitaries * np.exp(-1j * pole)[:, :, None]
    identity = np.eye(unitaries.shape[-1])
    hermitian = 1j * np.linalg.solve(identity + turned, identity - turned)
    vectors = np.linalg.eigh(hermitian.real if symmetric else hermitian)[1]
    return (vectors.conj() * (unitaries @ vectors)).sum(axis=1), vectors


def _two_qubit_gates(unitaries: Array, qubits: Sequence[int]) -> tuple[list[SweptGate], Array]:
    special = unitaries / np.linalg.det(unitaries)[:, None, None] ** 0.25
    phases = np.exp(1j * np.outer(_zz_angle(special), _ZZ))
    magic = dagger(_MAGIC) @ (special * phases[:, None, :]) @ _MAGIC
    values, vectors = _diagonalise(magic.swapaxes(1, 2) @ magic, symmetric=True)
    # The eigenvalues now come in conjugate pairs, which XX and ZZ rotations put at 0, 3 and 1, 2.
    order = _PAIRINGS[np.abs(values[:, :1] * values[:, 1:] - 1).argmin(axis=1)]
    outer, inner = np.angle(np.take_along_axis(values, order[:, :2], axis=1)).T / 2
    right = np.take_along_axis(vectors, order[:, None, :], axis=2)
    right[:, :, 0] *= np.linalg.det(right)[:, None]
    left = magic @ right * np.exp(-1j * np.stack([outer, inner, -inner, -outer], axis=1))[:, None]
    low, high = qubits
    gates = [
        *_local_gates(right.swapaxes(1, 2), low, high),
        SweptGate("cx", (low, high)),
        SweptGate("rx", (low,), inner - outer),
        SweptGate("rz", (high,), -inner - outer),
        SweptGate("cx", (low, high)),
        *_local_gates(left, low, high),
    ]
    return gates, phases.conj()


def _zz_angle(special: Array) -> Array:
    """Return the angle of a ZZ rotation after which two CX gates suffice.

    It is a zero of Im Tr(M^T M), a sinusoid in the angle, where M is the product in the magic
    basis (Shende, Markov and Bullock, 2004). Close to a simpler gate that trace drowns in rounding
    error, so it is computed as a product of sines, and the zero is refined.
    """

    def sines(rows: Array, angles: Array) -> Array:
        turned = special[rows] * np.exp(1j * np.outer(angles, _ZZ))[:, None, :]
        magic = dagger(_MAGIC) @ turned @ _MAGIC
        phases = np.angle(np.linalg.eigvals(magic.swapaxes(1, 2) @ magic))[:, :3]
        return np.sin((phases + np.roll(phases, 1, axis=1)) / 2)

    angles, rows = np.zeros(len(special)), np.arange(len(special))
    for _ in range(50):
        here = sines(rows, angles[rows])
        unsolved = np.abs(here).min(axis=1) > 1e-12
        rows, here = rows[unsolved], here[unsolved]
        if not rows.size:
            return angles
        ahead = sines(rows, angles[rows] + np.pi / 4)
        angles[rows] -= np.arctan2(here.prod(axis=1), ahead.prod(axis=1)) / 2
    raise RuntimeError(f"Found no exact preparation circuit for the state in row {rows[0]}.")


def _local_gates(orthogonal: Array, low: int, high: int) -> list[SweptGate]:
    """Split a real rotation of the magic basis into its two one-qubit gates."""
    product = (_MAGIC @ orthogonal @ dagger(_MAGIC)).reshape(-1, 2, 2, 2, 2)
    # Regrouped, a tensor product has rank one: its largest row and column are the factors.
    outer = product.swapaxes(2, 3).reshape(-1, 4, 4)
    rows = np.arange(len(outer))
    row, column = np.divmod(np.abs(outer).reshape(-1, 16).argmax(axis=1), 4)
    return [
        *_euler_gates(outer[rows, row].reshape(-1, 2, 2), low),
        *_euler_gates(outer[rows, :, column].reshape(-1, 2, 2), high),
    ]


def _block_zxz_gates(unitaries: Array, qubits: Sequence[int]) -> tuple[list[SweptGate], Array]:
    """Use U = (A1 + A2) H (1 + B) H (1 + C), the block-ZXZ form. Here + is the direct sum."""
    half = unitaries.shape[-1] // 2
    *lower, top = qubits
    (size_x, turn_x), (size_y, turn_y) = map(_polar, np.split(unitaries[:, :half], 2, axis=2))
    c_dagger = 1j * dagger(turn_y) @ turn_x
    a1 = (size_x + 1j * size_y) @ turn_x
    a2 = unitaries[:, half:, :half] + unitaries[:, half:, half:] @ c_dagger
    b = 2 * dagger(a1) @ unitaries[:, :half, :half] - np.eye(half)

    last, a_angles, after = _demultiplex(a1, a2)
    before, c_angles, first = _demultiplex(np.eye(half), dagger(c_dagger))
    third, b_angles, second = _demultiplex(after @ before, after @ b @ before)
    turn = [SweptGate("h", (top,))]
    joints = [
        _multiplexed_rz(a_angles, lower, top),
        turn + _multiplexed_rz(b_angles, lower, top) + turn,
        _multiplexed_rz(c_angles, lower, top),
    ]
    # Each block's leftover phases pass through the joint before it, into the previous block.
    gates, phases = unitary_gates(last, lower)
    for joint, block in zip(joints, (third, second, first), strict=True):
        earlier, phases = unitary_gates(phases[:, :, None] * block, lower)
        gates = earlier + joint + gates
    return gates, np.tile(phases, 2)


def _polar(matrices: Array) -> tuple[Array, Array]:
    left, sizes, right = np.linalg.svd(matrices)
    return (left * sizes[:, None, :]) @ dagger(left), left @ right


def _demultiplex(if_zero: Array, if_one: Array) -> tuple[Array, Array, Array]:
    """Write a choice of two unitaries as a unitary, a multiplexed RZ and another unitary."""
    values, vectors = _diagonalise(if_zero @ dagger(if_one))
    phases = np.angle(values)
    return vectors, -phases, np.exp(0.5j * phases)[:, :, None] * dagger(vectors) @ if_one


def _multiplexed_rz(angles: Array, controls: Sequence[int], target: int) -> list[SweptGate]:
    size = angles.shape[1]
    gray = [step ^ (step >> 1) for step in range(size)]
    spectrum = angles @ scipy.linalg.hadamard(size) / size
    gates = []
    for code, following in zip(gray, gray[1:] + gray[:1], strict=True):
        control = controls[(code ^ following).bit_length() - 1]
        gates += [SweptGate("rz", (target,), spectrum[:, code]), SweptGate("cx", (control, target))]
    return gates
