"""The noiseless state of some qubits of a circuit."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.instructions import Located, located
from qelm_qiskit.circuits.light_cone import light_cone, touched_qubits
from qelm_qiskit.circuits.matrices import (
    Block,
    apply_blocks,
    count_branches,
    fuse_blocks,
    has_branches,
    instruction_blocks,
)
from qelm_qiskit.circuits.transfer import is_narrow, transfer_route
from qelm_qiskit.quantum.polynomials import pauli_operators
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import MAX_BYTES, Array, row_chunks
from qelm_qiskit.support.progress import progress_bar
from qelm_qiskit.support.routes import HUGE, SECONDS_PER_ENTRY, WORTH_A_SEARCH, Route, cheapest

# Known states are a convenience, so they get less memory than a run: 24 qubits as a state vector.
_MAX_WORKING_BYTES = 48 * 2**24
_MAX_QUBITS = 12


def reduced_states(circuit: QuantumCircuit, qubits: Sequence[int], values: Array) -> Array | None:
    """Return the state of some qubits for each row of values, or None where that is infeasible."""
    shape = (len(values), 2 ** len(qubits), 2 ** len(qubits))
    if has_branches(circuit) or len(qubits) > _MAX_QUBITS or 16 * np.prod(shape) > MAX_BYTES:
        return None
    cone = light_cone(list(located(circuit)), qubits)
    route = _vector_route(cone, qubits, circuit, values)
    if route.seconds > WORTH_A_SEARCH and is_narrow(cone):
        route = cheapest([route, _network_route(cone, qubits, circuit, values)], _MAX_WORKING_BYTES)
    if route.num_bytes > _MAX_WORKING_BYTES:
        return None
    states, filled = np.empty(shape, dtype=complex), 0
    with progress_bar(len(values), "Computing the inputs", "state", route.seconds) as bar:
        for chunk in route.compute():
            states[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
            bar.update(len(chunk))
    return states


def _network_route(
    cone: Sequence[Located], qubits: Sequence[int], circuit: QuantumCircuit, values: Array
) -> Route[Iterator[Array]]:
    route = transfer_route(cone, dict.fromkeys(qubits, np.eye(4)), circuit, values)

    def chunks() -> Iterator[Array]:
        for paulis in route.compute()(None):
            states = pauli_operators(paulis)
            yield states / np.einsum("rii->r", states).real[:, None, None]

    return Route(route.name, route.seconds, route.num_bytes, chunks)


def _vector_route(
    cone: Sequence[Located], qubits: Sequence[int], circuit: QuantumCircuit, values: Array
) -> Route[Iterator[Array]]:
    order = [*qubits, *sorted(touched_qubits(cone).difference(qubits))]
    position = {qubit: i for i, qubit in enumerate(order)}
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    blocks = [
        block
        for instruction, on in cone
        for block in instruction_blocks(instruction, tuple(position[q] for q in on), columns)
    ]
    amplitudes = min(2 ** len(order) * count_branches(blocks), HUGE)
    seconds = len(values) * amplitudes * len(blocks) * SECONDS_PER_ENTRY
    evolve = partial(_evolve_vectors, blocks, 2 ** len(order), 2 ** len(qubits), len(values))
    return Route("state vector", seconds, 48 * amplitudes, evolve)


def _evolve_vectors(blocks: list[Block], size: int, dimension: int, count: int) -> Iterator[Array]:
    blocks = fuse_blocks(blocks)
    for rows in row_chunks(count, 48 * size * count_branches(blocks)):
        vectors = np.zeros((rows.stop - rows.start, size, 1), dtype=complex)
        vectors[:, 0] = 1
        part = [Block(on, kraus if kraus.ndim == 3 else kraus[:, rows]) for on, kraus in blocks]
        vectors = apply_blocks(part, vectors).reshape(
            len(vectors), size // dimension, dimension, -1
        )
        factors = vectors.swapaxes(1, 2).reshape(len(vectors), dimension, -1)
        yield factors @ dagger(factors)
