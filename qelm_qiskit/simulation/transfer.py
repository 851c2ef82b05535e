"""A noisy circuit as a product of small channels, applied to a whole sweep at once.

Aer computes what its noise model does at each kind of instruction. States are vectors of Pauli
expectation values, and channels their real transfer matrices. Qubits are held apart until a gate
links them, and dropped once nothing measured depends on them, so ancillas never meet the nodes.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import pauli_basis
from qiskit.result import Result

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.matrices import apply_matrix, instruction_blocks
from qelm_qiskit.support.checks import Array, row_chunks

MAX_GATE_QUBITS = 3
_ZERO = np.array([1.0, 0, 0, 1])
_BELL = np.array([[1, 1, 0, 0], [0, 0, 1, -1], [0, 0, 1, 1], [1, -1, 0, 0]]) / np.sqrt(2)
_I_AND_Z_TO_BIT = np.array([[1, 1], [1, -1]]) / 2


class _Stage(NamedTuple):
    """An instruction: its gate if that is swept, a fixed channel, and the qubits to drop."""

    qubits: tuple[int, ...]
    swept: CircuitInstruction | None
    channel: Array
    dropped: tuple[int, ...]


class TransferCircuit:
    """Evaluates a circuit without measurements for many rows of angles.

    Args:
        circuit: A circuit whose instructions have at most `MAX_GATE_QUBITS` qubits.
        measured: The qubit of each bit of an outcome.
        run: Runs circuits on Aer's density-matrix method, with the noise model.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        measured: Sequence[int],
        run: Callable[[list[QuantumCircuit]], Result],
    ) -> None:
        self._parameters, self._measured = list(circuit.parameters), measured
        live, needed = set(measured), []
        for instruction, qubits in reversed(list(located(circuit))):
            if instruction.name != "barrier" and not live.isdisjoint(qubits):
                needed.append((instruction, qubits, tuple(set(qubits) - live)))
                live = (
                    live.difference(qubits) if instruction.name == "reset" else live.union(qubits)
                )
        kinds = [_kind(instruction, qubits, i) for i, (instruction, qubits, _) in enumerate(needed)]
        noise = _measure_noise(circuit.num_qubits, dict(zip(kinds, needed, strict=True)), run)
        self._stages = []
        for kind, (instruction, qubits, dropped) in zip(kinds[::-1], needed[::-1], strict=True):
            channel, swept = noise[kind], instruction.is_parameterized()
            if isinstance(instruction.operation, Gate) and not swept:
                channel = channel @ _transfer_matrix(instruction.operation.to_matrix())
            self._stages.append(_Stage(qubits, instruction if swept else None, channel, dropped))
        self._largest = 1

    def probabilities(self, angles: Array) -> Iterator[Array]:
        """Yield the outcome probabilities of rows of angles, in chunks."""
        yield self._evaluate(angles[:1])  # This also finds how much memory a row takes.
        for rows in row_chunks(len(angles) - 1, 8 * max(self._largest, 256), budget=2**21):
            yield self._evaluate(angles[1:][rows])

    def _evaluate(self, angles: Array) -> Array:
        columns = dict(zip(self._parameters, angles.T, strict=True))
        state = _ProductState()
        for qubits, swept, channel, dropped in self._stages:
            if swept is not None:
                for block in instruction_blocks(swept, qubits, columns):
                    state.apply(_transfer_matrix(block.kraus[0]), block.qubits)
            state.apply(channel, qubits)
            for qubit in dropped:
                state.drop(qubit)
        probabilities = state.measure(self._measured)
        self._largest = state.largest
        return np.broadcast_to(probabilities, (len(angles), probabilities.shape[1]))


class _ProductState:
    """Groups of linked qubits, each with its Pauli vectors `(rows or 1, 4**qubits, 1)`."""

    def __init__(self) -> None:
        self._groups: dict[tuple[int, ...], Array] = {}
        self._pending: dict[int, Array] = {}  # One-qubit channels wait here, to be merged.
        self.largest = 1

    def apply(self, matrix: Array, qubits: tuple[int, ...]) -> None:
        if len(qubits) == 1:
            self._pending[qubits[0]] = matrix @ self._pending.get(qubits[0], np.eye(4))
            return
        fixed = []
        for qubit in reversed(qubits):
            waiting = self._pending.pop(qubit, np.eye(4))
            if waiting.ndim == 3:
                self._transform(waiting, (qubit,))
            fixed.append(waiting if waiting.ndim == 2 else np.eye(4))
        self._transform(matrix @ reduce(np.kron, fixed), qubits)

    def drop(self, qubit: int) -> None:
        members, vectors = self._take([qubit])
        self._pending.pop(qubit, None)
        traced = vectors.reshape(len(vectors), -1, 4, 4 ** members.index(qubit))[:, :, 0]
        if len(members) > 1:
            self._groups[tuple(q for q in members if q != qubit)] = traced.reshape(
                len(vectors), -1, 1
            )

    def measure(self, qubits: Sequence[int]) -> Array:
        for qubit, waiting in self._pending.items():
            self._transform(waiting, (qubit,))
        members, vectors = self._take(qubits)
        diagonal = vectors.reshape(-1, *(4,) * len(members))[
            :, *[slice(None, None, 3)] * len(members)
        ]
        order = [len(members) - members.index(qubit) for qubit in reversed(qubits)]
        table = diagonal.transpose(0, *order).reshape(len(vectors), -1, 1)
        for bit in range(len(qubits)):
            table = apply_matrix(_I_AND_Z_TO_BIT, (bit,), table)
        return table[:, :, 0]

    def _transform(self, matrix: Array, qubits: Sequence[int]) -> None:
        members, vectors = self._take(qubits)
        if matrix.ndim == 3:
            vectors = np.broadcast_to(vectors, (max(len(matrix), len(vectors)), *vectors.shape[1:]))
        bits = tuple(2 * members.index(qubit) + half for qubit in qubits for half in (0, 1))
        self._groups[members] = apply_matrix(matrix, bits, vectors)

    def _take(self, qubits: Sequence[int]) -> tuple[tuple[int, ...], Array]:
        """Remove the groups of these qubits, and return them as one. New qubits start in zero."""
        members: tuple[int, ...] = ()
        vectors = np.ones((1, 1, 1))
        for qubit in qubits:
            if qubit not in members:
                group = next((group for group in self._groups if qubit in group), (qubit,))
                higher = self._groups.pop(group, _ZERO[None, :, None])
                vectors = higher * vectors.swapaxes(1, 2) if members else higher
                members, vectors = members + group, vectors.reshape(len(vectors), -1, 1)
        self.largest = max(self.largest, vectors.shape[1])
        return members, vectors


def _kind(instruction: CircuitInstruction, qubits: tuple[int, ...], position: int) -> Hashable:
    """Return a key that is equal for instructions which a noise model treats alike."""
    if isinstance(instruction.operation, Gate):
        return instruction.name, instruction.label, qubits
    if instruction.name in ("delay", "reset"):
        return (
            instruction.name,
            *instruction.params,
            getattr(instruction.operation, "unit", None),
            qubits,
        )
    return position


def _measure_noise(
    width: int,
    samples: dict[Hashable, tuple[CircuitInstruction, tuple[int, ...], tuple[int, ...]]],
    run: Callable[[list[QuantumCircuit]], Result],
) -> dict[Hashable, Array]:
    """Return the channel that follows each kind of gate, and the whole channel of anything else."""
    probes, undo = [], []
    for instruction, qubits, _ in samples.values():
        operation = instruction.operation
        if instruction.is_parameterized():
            operation = operation.copy()
            operation.params = [1.0] * len(operation.params)
        # Acting on half of some Bell pairs leaves the channel's Choi state.
        probe = QuantumCircuit(max(width, 2 * len(qubits)))
        partners = [qubit for qubit in range(probe.num_qubits) if qubit not in qubits][
            : len(qubits)
        ]
        for pair in zip(qubits, partners, strict=True):
            probe.append(UnitaryGate(_BELL, label="noiseless", check_input=False), pair)
        probe.append(operation, qubits)
        probe.save_density_matrix([*qubits, *partners])
        probes.append(probe)
        ideal = operation.to_matrix() if isinstance(operation, Gate) else np.eye(2 ** len(qubits))
        undo.append(_transfer_matrix(ideal).T)
    noise = {}
    for kind, inverse, entry in zip(samples, undo, run(probes).results, strict=True):
        size = round(len(inverse) ** 0.5)
        choi = np.asarray(entry.data.density_matrix).reshape((size,) * 4)
        superoperator = size * choi.transpose(1, 3, 0, 2).reshape(size**2, -1)
        noise[kind] = (_to_paulis(size) @ superoperator @ _to_paulis(size).conj().T).real @ inverse
    return noise


@cache
def _to_paulis(size: int) -> Array:
    paulis = pauli_basis(size.bit_length() - 1).to_matrix(array=True)
    return paulis.reshape(size**2, -1).conj() / np.sqrt(size)


def _transfer_matrix(unitary: Array) -> Array:
    """Return the transfer matrix of a unitary, or of each of a stack."""
    size = unitary.shape[-1]
    both = unitary[..., :, None, :, None] * unitary.conj()[..., None, :, None, :]
    superoperator = both.reshape(*unitary.shape[:-2], size**2, size**2)
    left = np.tensordot(superoperator, _to_paulis(size).conj(), axes=(-1, 1))
    return np.tensordot(left, _to_paulis(size), axes=(-2, 1)).real.swapaxes(-1, -2)
