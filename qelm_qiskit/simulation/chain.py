"""A state as a chain of tensors, one for each qubit, with the axes left bond, qubit, right bond.

With two amplitudes on a qubit this is a matrix product state. With four Pauli expectation values
it is a matrix product operator. Gates act on both in the same way.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.routes import SECONDS_PER_PRODUCT


class TooEntangledError(ValueError):
    """The state's bonds grew past what can be simulated in the time allowed."""


class Gate(NamedTuple):
    """A tensor with an output axis for each wire, and then an input axis for each."""

    wires: tuple[int, ...]
    tensor: Array

    def act(self, state: Array, axes: Sequence[int]) -> Array:
        """Apply it to these axes of a state."""
        count = len(self.wires)
        result = np.tensordot(self.tensor, state, (range(count, 2 * count), axes))
        return np.moveaxis(result, range(count), axes)


class Chain:
    """All tensors but one, the centre, are isometries. So each cut there drops the least it can.

    Attributes:
        wires: The qubit of each tensor.
        tensors: The tensors.
        tolerance: The share of the squared norm that one cut may drop.
        discarded: The sum of the shares that were dropped.
    """

    def __init__(self, wires: Sequence[int], tensors: Sequence[Array], tolerance: float) -> None:
        self.wires, self.tensors, self.tolerance = list(wires), list(tensors), tolerance
        self.discarded, self._centre = 0.0, 0
        self._seconds_left, self._gates_left = math.inf, 0

    @classmethod
    def product(cls, vectors: Mapping[int, Array], tolerance: float) -> "Chain":
        """Return the product of a vector for each wire."""
        tensors = [(vector / np.linalg.norm(vector))[None, :, None] for vector in vectors.values()]
        return cls(list(vectors), tensors, tolerance)

    @classmethod
    def from_dense(cls, wires: Sequence[int], state: Array, tolerance: float) -> "Chain":
        """Return the chain of an array with an axis for each wire."""
        chain = cls(wires, [], tolerance)
        chain.tensors, chain._centre = chain._split(state[None, ..., None]), len(wires) - 1
        return chain

    @property
    def bond(self) -> int:
        """The largest bond."""
        return max(len(tensor) for tensor in self.tensors)

    def allow(self, seconds: float) -> None:
        """Set the estimated time after which gates and swaps raise `TooEntangledError`."""
        self._seconds_left = seconds

    def evolve(self, gates: Sequence[Gate], seconds: float, tick: Callable[[], object]) -> None:
        """Apply gates, unless the growing bonds show that it would take longer than `seconds`."""
        queues: dict[int, list[int]] = {wire: [] for wire in self.wires}
        for index in reversed(range(len(gates))):
            for wire in gates[index].wires:
                queues[wire].append(index)
        place = {wire: position for position, wire in enumerate(self.wires)}
        self.allow(seconds)
        for left in range(len(gates), 0, -1):
            self._gates_left = left
            # Moving the centre costs time, so the nearest gate whose turn has come goes first.
            nearest = sorted(self.wires, key=lambda wire: abs(place[wire] - self._centre))
            heads = (queues[wire][-1] for wire in nearest if queues[wire])
            gate = gates[next(i for i in heads if all(queues[w][-1] == i for w in gates[i].wires))]
            self._apply(gate)
            for wire in gate.wires:
                queues[wire].pop()
            tick()

    def arrange(self, wires: Sequence[int]) -> None:
        """Keep these wires, in this order, and move the centre to the start.

        Any other wire must have been traced out, so that its axis has one entry.
        """
        self._move_centre(len(self.wires) - 1)
        for position in reversed(range(len(self.wires))):
            if self.wires[position] not in wires:
                self._drop(position)
        places = np.array([*map(self.wires.index, wires)])
        if np.arange(len(places)) @ (places[::-1] - places) > 0:  # Reversed, it needs fewer swaps.
            self.wires.reverse()
            self.tensors = [tensor.T for tensor in reversed(self.tensors)]
            self._centre = len(self.wires) - 1 - self._centre
        for position, wire in enumerate(wires):
            for left in reversed(range(position, self.wires.index(wire))):
                self._swap(left)
        self._move_centre(len(self.wires) - 1)
        self._move_centre(0)

    def merged(self, first: int, count: int) -> Array:
        """Return neighbouring tensors as one, with an axis for each qubit between the bonds."""
        return reduce(partial(np.tensordot, axes=1), self.tensors[first : first + count])

    def _drop(self, position: int) -> None:
        self._move_centre(position)
        del self.wires[position]
        matrix = self.tensors.pop(position)[:, 0]
        if position:
            self.tensors[position - 1] = self.tensors[position - 1] @ matrix
            self._centre -= 1
        else:
            self.tensors[0] = np.tensordot(matrix, self.tensors[0], 1)

    def _apply(self, gate: Gate) -> None:
        first, *others = sorted(map(self.wires.index, gate.wires))
        swaps = [
            left
            for offset, position in enumerate(others, start=1)
            for left in reversed(range(first + offset, position))
        ]
        for left in swaps:
            self._swap(left)
        axes = [1 + self.wires.index(wire) - first for wire in gate.wires]
        self._update(first, len(axes), partial(gate.act, axes=axes))
        for left in reversed(swaps):
            self._swap(left)

    def _swap(self, left: int) -> None:
        self._update(left, 2, lambda pair: pair.swapaxes(1, 2))
        self.wires[left], self.wires[left + 1] = self.wires[left + 1], self.wires[left]

    def _update(self, first: int, count: int, change: Callable[[Array], Array]) -> None:
        """Change neighbouring tensors. The centre leaves them on the side opposite to its entry."""
        last, rightwards = first + count - 1, self._centre <= first
        self._move_centre(min(max(self._centre, first), last))
        entries = len(self.tensors[first]) * self.tensors[last].shape[2]
        entries *= math.prod(tensor.shape[1] for tensor in self.tensors[first : last + 1])
        seconds = split_seconds(entries, np.iscomplexobj(self.tensors[first]))
        self._seconds_left -= seconds
        if seconds * self._gates_left > self._seconds_left:
            raise TooEntangledError(f"its bond dimension passes {self.bond}")
        joint = change(self.merged(first, count))
        parts = self._split(joint) if rightwards else [t.T for t in self._split(joint.T)[::-1]]
        self.tensors[first : last + 1], self._centre = parts, last if rightwards else first

    def _move_centre(self, position: int) -> None:
        tensors = self.tensors
        for here in range(self._centre, position):
            tensors[here], rest = self._cut(tensors[here])
            tensors[here + 1] = np.tensordot(rest, tensors[here + 1], 1)
        for here in range(self._centre, position, -1):
            isometry, rest = self._cut(tensors[here].T)
            tensors[here], tensors[here - 1] = (
                isometry.T,
                np.tensordot(tensors[here - 1], rest.T, 1),
            )
        self._centre = position

    def _split(self, joint: Array) -> list[Array]:
        parts = []
        while joint.ndim > 3:
            isometry, joint = self._cut(joint)
            parts.append(isometry)
        return [*parts, joint]

    def _cut(self, joint: Array) -> tuple[Array, Array]:
        """Return an isometry with the first two axes, and a tensor of norm 1 with the others."""
        matrix = joint.reshape(len(joint) * joint.shape[1], -1)
        tall = len(matrix) > matrix.shape[1]
        basis, matrix = np.linalg.qr(matrix) if tall else (None, matrix)
        # This is several times quicker than a singular value decomposition.
        weights, vectors = np.linalg.eigh(matrix @ matrix.conj().T)
        shares = np.cumsum(weights.clip(0)) / weights.sum()
        dropped = np.count_nonzero(shares <= self.tolerance)
        self.discarded += shares[dropped - 1] if dropped else 0.0
        vectors = np.ascontiguousarray(vectors[:, dropped:])
        rest = vectors.conj().T @ matrix / np.sqrt(weights[dropped:].sum())
        isometry = vectors if basis is None else basis @ vectors
        return isometry.reshape(*joint.shape[:2], -1), rest.reshape(-1, *joint.shape[2:])


def split_seconds(entries: int, is_complex: bool) -> float:
    """Estimate the time to cut a tensor in the middle."""
    return (4 if is_complex else 1) * 2 * entries**1.5 * SECONDS_PER_PRODUCT
