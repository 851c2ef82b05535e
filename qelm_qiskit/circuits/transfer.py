"""A circuit as a network of small channels, evaluated for a whole sweep at once.

States are vectors of Pauli expectation values, and channels are their real transfer matrices. The
cost depends on how many qubits are linked at once, and not on how many the circuit has.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import pauli_basis

from qelm_qiskit.circuits.contraction import Leaf, Leg, plan_contraction
from qelm_qiskit.circuits.instructions import Located
from qelm_qiskit.circuits.matrices import apply_blocks, instruction_blocks
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.routes import Route

_MAX_GATE_QUBITS = 4
# Turns a qubit's values of I, X, Y and Z into the probabilities of 0 and 1.
TO_PROBABILITIES = np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / 2

_ZERO = np.array([1.0, 0, 0, 1])
_TRACE = np.array([1.0, 0, 0, 0])

# Takes the transfer matrix of the noise that follows each instruction, or None for no noise.
Sweep = Callable[[Sequence[Array] | None], Iterator[Array]]


def is_narrow(instructions: Sequence[Located]) -> bool:
    """Return whether each instruction's channel is small enough to write out."""
    return all(len(qubits) <= _MAX_GATE_QUBITS for _, qubits in instructions)


def transfer_route(
    instructions: Sequence[Located],
    readers: dict[int, Array],
    circuit: QuantumCircuit,
    values: Array,
    inputs: Sequence[int] = (),
) -> Route[Sweep]:
    """Plan the evaluation of narrow instructions without branches, starting from all zeros.

    Args:
        instructions: The light cone of the qubits to read. A measurement only dephases.
        readers: For each qubit to read, lowest first, the matrix to apply to its Pauli vector.
        circuit: The circuit that the instructions come from.
        values: One row of values for that circuit's parameters per input.
        inputs: Qubits that start in each Pauli in turn, and give the lowest digits of a result.
    """
    labels = count()
    leaves: list[Leaf] = []
    sources: list[Array | int] = []  # Each leaf's entries, or the position of its instruction.
    wires: dict[int, Leg] = {}

    def add(source: Array | int, *legs: Leg, swept: bool = False) -> None:
        leaves.append(Leaf(legs, swept))
        sources.append(source)

    def take(qubit: int) -> Leg:
        if qubit not in wires:
            wires[qubit] = Leg(next(labels), 4)
            add(_ZERO, wires[qubit])
        return wires.pop(qubit)

    opened = [Leg(next(labels), 4) for _ in inputs]
    for qubit, leg in zip(inputs, opened, strict=True):
        wires[qubit] = Leg(next(labels), 4)
        add(np.eye(4), wires[qubit], leg)
    for position, (instruction, qubits) in enumerate(instructions):
        if instruction.name == "reset" and qubits[0] in wires:
            add(_TRACE, take(qubits[0]))
        before = [take(qubit) for qubit in reversed(qubits)]
        after = {qubit: Leg(next(labels), 4) for qubit in reversed(qubits)}
        wires.update(after)
        add(position, *after.values(), *before, swept=instruction.is_parameterized())
    outputs = [Leg(next(labels), len(reader)) for reader in readers.values()]
    for output, (qubit, reader) in zip(outputs, readers.items(), strict=True):
        add(reader, output, take(qubit))
    for leg in wires.values():
        add(_TRACE, leg)
    route = plan_contraction(leaves, [*opened, *outputs][::-1], len(values))

    def sweep(noise: Sequence[Array] | None) -> Iterator[Array]:
        @lru_cache(maxsize=1)
        def chunk(start: int, stop: int) -> Callable[[CircuitInstruction], Array]:
            return ideal_channels(dict(zip(circuit.parameters, values[start:stop].T, strict=True)))

        def entries(leaf: int, rows: slice) -> Array:
            if not isinstance(position := sources[leaf], int):
                return position
            ideal = chunk(rows.start, rows.stop)(instructions[position][0])
            return ideal if noise is None else noise[position] @ ideal

        for table in route.compute()(entries):
            yield table.reshape(len(table), -1)

    return Route(route.name, route.seconds, route.num_bytes, lambda: sweep)


def ideal_channels(columns: dict[object, Array]) -> Callable[[CircuitInstruction], Array]:
    """Return `ideal_channel` for these columns, which computes equal gates only once."""
    known: dict[Hashable, Array] = {}

    def channel(instruction: CircuitInstruction) -> Array:
        if instruction.name in ("delay", "measure", "reset"):
            key: Hashable = instruction.name
        elif instruction.is_standard_gate():
            key = (instruction.name, *map(str, instruction.params))
        else:
            return ideal_channel(instruction, columns)
        if key not in known:
            known[key] = ideal_channel(instruction, columns)
        return known[key]

    return channel


def ideal_channel(instruction: CircuitInstruction, columns: dict[object, Array]) -> Array:
    """Return an instruction's transfer matrix without noise, for each row if it is swept."""
    qubits = tuple(range(len(instruction.qubits)))
    size = 2 ** len(qubits)
    blocks = list(instruction_blocks(instruction, qubits, columns))
    rows = max((kraus.shape[1] for _, kraus in blocks if kraus.ndim == 4), default=1)
    kraus = apply_blocks(blocks, np.broadcast_to(np.eye(size, dtype=complex), (rows, size, size)))
    kraus = kraus.reshape(rows, size, -1, size)
    return from_superoperator(np.einsum("raki,rbkj->rabij", kraus, kraus.conj()))


def from_superoperator(entries: Array) -> Array:
    """Return transfer matrices for `(rows, d, d, d, d)`: the image's entry, then the input's."""
    basis = _normalised_paulis(entries.shape[1])
    half = entries.reshape(-1, len(basis)) @ basis.T
    images = half.reshape(-1, len(basis), len(basis)).swapaxes(1, 2).reshape(-1, len(basis))
    return (images @ basis.T.conj()).real.reshape(-1, len(basis), len(basis)).swapaxes(1, 2)


@cache
def _normalised_paulis(size: int) -> Array:
    paulis = pauli_basis(size.bit_length() - 1).to_matrix(array=True)
    return paulis.reshape(size**2, -1) / np.sqrt(size)
