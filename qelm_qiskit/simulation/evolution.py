"""From a source's gates or channels to the chain of its state, for each row of a sweep."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qelm_qiskit.circuits.matrices import apply_matrix
from qelm_qiskit.simulation.chain import Chain, Gate, TooEntangledError, split_seconds
from qelm_qiskit.support.checks import Array, row_chunks
from qelm_qiskit.support.progress import progress_bar
from qelm_qiskit.support.routes import SECONDS_PER_ENTRY

# A state that would take longer than this is refused.
MAX_SECONDS = 300.0
# A chain's time is judged by its bonds so far, which go on growing. So it is given up sooner.
MAX_CHAIN_SECONDS = 60.0
_MAX_DENSE_ENTRIES = 2**24

# Wires, lowest first, and a matrix `(rows, d, d)`. One that is alike in all rows has one row.
Operation = tuple[tuple[int, ...], Array]


def chain_order(wires: Collection[int], links: Iterable[Sequence[int]]) -> list[int]:
    """Put wires in a line in which those that are linked lie close."""
    listed = np.array(sorted(wires))
    pairs = [pair for link in links for pair in combinations(link, 2)]
    ends = np.searchsorted(listed, np.reshape(pairs, (-1, 2))).T
    graph = csr_array((np.ones(len(pairs)), ends), shape=(len(listed),) * 2)
    orders = [np.arange(len(listed)), reverse_cuthill_mckee(graph)]
    best = min(orders, key=lambda order: np.sum(np.diff(np.argsort(order)[ends], axis=0) ** 2))
    return listed[best].tolist()


def sweep_chunks(rows: int, operations: int) -> list[slice]:
    """Split a sweep into as many rows as can have their operations written out at once."""
    return row_chunks(rows, 2**9 * operations, 2**26)


def evolved(
    starts: Mapping[int, Array],
    operations: Iterable[Operation],
    kept: Sequence[int],
    rows: int,
    tolerance: float,
) -> Iterator[Chain]:
    """Yield each row's state.

    Args:
        starts: Each wire's first vector `(rows, d)` or `(1, d)`, in the order of the chain.
        operations: What acts on them.
        kept: The wires of the result, in order. The others, Pauli vectors only, are traced out.
        rows: The number of rows.
        tolerance: The share of the squared norm that may be dropped at each bond, by all its gates.
    """
    vectors, gates = _fused(starts, operations, kept)
    share = tolerance * min(1, len(starts) / max(len(gates), 1))
    for row in range(rows):
        chain = _evolve(
            {wire: vector[row % len(vector)] for wire, vector in vectors.items()},
            [Gate(wires, tensor[row % len(tensor)]) for wires, tensor in gates],
            max(share, np.finfo(float).eps * 100),
        )
        chain.tolerance = max(tolerance, chain.tolerance)
        chain.arrange(kept)
        yield chain


def _evolve(vectors: dict[int, Array], gates: list[Gate], tolerance: float) -> Chain:
    """Evolve a chain, or one array for the whole state once that proves quicker."""
    entries = np.prod([len(vector) for vector in vectors.values()], dtype=float)
    dense = np.inf
    if entries <= _MAX_DENSE_ENTRIES:
        is_complex = any(map(np.iscomplexobj, vectors.values()))
        dense = 2 * (
            split_seconds(int(entries), is_complex) + entries * len(gates) * SECONDS_PER_ENTRY
        )
    with progress_bar(len(gates), "Evolving the state", "gate") as bar:
        try:
            chain = Chain.product(vectors, tolerance)
            chain.evolve(gates, dense if dense <= MAX_SECONDS else MAX_CHAIN_SECONDS, bar.update)
            chain.allow(MAX_SECONDS)
            return chain
        except TooEntangledError:
            if dense > MAX_SECONDS:
                raise
        bar.reset()
        wires, state = list(vectors), reduce(np.multiply.outer, vectors.values())
        for gate in gates:
            state = gate.act(state, [wires.index(wire) for wire in gate.wires])
            bar.update()
    return Chain.from_dense(wires, state, tolerance)


def _fused(
    starts: Mapping[int, Array], operations: Iterable[Operation], kept: Collection[int]
) -> tuple[dict[int, Array], list[Gate]]:
    """Multiply each operation into the one before it where that covers its wires.

    The first axis of the vectors and gates counts rows.
    """
    size = next(iter(starts.values())).shape[1]
    digits = size // 2  # To `apply_matrix`, a Pauli vector is two qubits.
    groups: list[Operation] = [((wire,), vector[:, :, None]) for wire, vector in starts.items()]
    last = {wire: index for index, wire in enumerate(starts)}
    for wires, matrix in operations:
        index = last[wires[0]]
        if all(last[wire] == index for wire in wires):
            own, earlier = groups[index]
            places = tuple(digits * own.index(wire) + d for wire in wires for d in range(digits))
            if len(matrix) > len(earlier):
                earlier = earlier.repeat(len(matrix), axis=0)
            groups[index] = own, apply_matrix(matrix, places, earlier)
        else:
            last.update(dict.fromkeys(wires, len(groups)))
            groups.append((wires, matrix))
    gates = []
    for index, (wires, matrix) in enumerate(groups):
        # The trace is the value of the identity. Taking it early keeps the bonds small.
        outputs = [slice(1 if last[w] == index and w not in kept else None) for w in wires[::-1]]
        inputs = (size,) * len(wires) if index >= len(starts) else ()
        tensor = matrix.reshape(len(matrix), *(size,) * len(wires), *inputs)
        gates.append(Gate(wires[::-1], tensor[(slice(None), *outputs)]))
    return {wire: gate.tensor for wire, gate in zip(starts, gates, strict=False)}, gates[
        len(starts) :
    ]


def grouped(line: Sequence[int], groups: Iterable[Sequence[int]]) -> list[int]:
    """Return a line of wires in which each group stands together, where its first member was."""
    place = {wire: position for position, wire in enumerate(line)}
    leader = {wire: min(map(place.__getitem__, group)) for group in groups for wire in group}
    return sorted(line, key=lambda wire: leader.get(wire, place[wire]))
