"""The ready-made array for purities, with neighbours merged where the chip has few free qubits.

On heavy-hex only every second qubit of a chain has a free neighbour. A pair of inputs then shares
a tail of two nodes, in the line: far input, near input, near node, far node.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, permutations

from qiskit import QuantumCircuit

from qelm_qiskit.circuits.arrays import ReservoirArray, reservoir_array
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.chip import Chip, Qubits

# The wires of a pair along its line. The far node comes first, which marks a pair in a layout.
_PAIR_LINE = (0, 1, 3, 2)
# The shortest sequences of CX gates along that line. The first moves both inputs into the nodes.
# The second leaves two ZZ parities on the nodes, and two XX parities on the inputs.
_MOVE = ((1, 2), (0, 1), (2, 3), (2, 1), (3, 2), (1, 0), (1, 2), (2, 1))
_MEET = ((0, 1), (1, 2), (0, 1), (2, 3), (1, 2))


def is_ready_made(array: ReservoirArray) -> bool:
    """Return whether this is the Bell array of `reservoir_array`, whose blocks may be merged."""
    return array == reservoir_array(array.num_inputs, injections=2, settings=array.settings)


def merged(array: ReservoirArray, groups: Sequence[Qubits]) -> ReservoirArray:
    """Return the ready-made array with a block for each group: one input, or a far and a near."""
    groups, single = sorted(groups, key=min), (array.blocks[0], array.last_blocks[0].circuit)
    blocks, last = zip(*(single if len(group) == 1 else _pair() for group in groups), strict=True)
    return ReservoirArray(blocks, last_steps=last, inputs=groups, settings=array.settings)


def as_laid_out(array: ReservoirArray, layouts: Sequence[Qubits], chip: Chip) -> ReservoirArray:
    """Return the ready-made array with the blocks that these layouts have the links for.

    The layouts alone decide, so that a run on the same ones has the same blocks.
    """

    def linked(*line: int) -> bool:
        return all(chip.graph.has_edge(on[a], on[b]) for on in layouts for a, b in pairwise(line))

    def groupings(left: list[int]) -> Iterator[list[Qubits]]:
        if not left:
            yield []
            return
        first, node = left[0], array.num_qubits - len(left)
        options: list[Qubits] = [(first,)] if linked(first, node) else []
        for other in left[1:]:
            options += [
                pair for pair in permutations((first, other)) if linked(*pair, node + 1, node)
            ]
        for group in options:
            for rest in groupings([qubit for qubit in left if qubit not in group]):
                yield [group, *rest]

    groups = next(groupings(list(range(array.num_inputs))), None)
    return merged(array, groups) if groups else array


@cache
def _pair() -> tuple[Reservoir, QuantumCircuit]:
    move, meet = QuantumCircuit(4), QuantumCircuit(4)
    for circuit, gates in ((move, _MOVE), (meet, _MEET)):
        for control, target in gates:
            circuit.cx(_PAIR_LINE[control], _PAIR_LINE[target])
    meet.h([0, 1])
    return Reservoir(move, num_inputs=2, injections=2), meet
