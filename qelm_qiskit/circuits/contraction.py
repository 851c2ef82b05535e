"""Contracts a network of small tensors, some of which differ from row to row of a sweep.

The order decides the cost. A deep, narrow circuit is best contracted in time, a wide and shallow
one from its side, and a long sweep by finishing the fixed part first. Each order is costed before
any number is computed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from qelm_qiskit.support.checks import MAX_BYTES, Array, row_chunks
from qelm_qiskit.support.routes import (
    HUGE,
    SECONDS_PER_ENTRY,
    SECONDS_PER_PRODUCT,
    Route,
    cheapest,
)

_SECONDS_PER_JOIN = 2e-5
_CHUNK_BYTES = 2**24

# Returns a leaf's entries, with a first axis for these rows of the sweep, or of length 1.
Entries = Callable[[int, slice], Array]
Contraction = Callable[[Entries], Iterator[Array]]


class Leg(NamedTuple):
    """An axis that two tensors share, or that one leaves open."""

    label: int
    size: int


class Leaf(NamedTuple):
    """The shape of a tensor, and whether it differs from row to row."""

    legs: tuple[Leg, ...]
    swept: bool = False


class _Part(NamedTuple):
    """A leaf or the result of a join, with its number of entries for each row."""

    legs: frozenset[Leg]
    swept: bool
    size: int


class _Tensor(NamedTuple):
    legs: tuple[Leg, ...]
    entries: Array


class _Plan:
    """Joins of two parts each. The leaves are the first parts, and each join adds one."""

    def __init__(self, parts: Sequence[_Part], joins: Sequence[tuple[int, int]], rows: int) -> None:
        self.parts, self.joins, self.rows = list(parts), list(joins), rows

    def joined(self, first: int, second: int) -> _Part:
        a, b = self.parts[first], self.parts[second]
        legs = a.legs ^ b.legs
        return _Part(legs, a.swept or b.swept, _size(legs))

    def join(self, first: int, second: int) -> int:
        self.parts.append(self.joined(first, second))
        self.joins.append((first, second))
        return len(self.parts) - 1

    def entries(self, part: _Part) -> int:
        return part.size * (self.rows if part.swept else 1)

    def join_in_order(self, order: Sequence[int]) -> int:
        """Join each part to those before it that it touches, and at the end whatever is apart."""
        groups: dict[int, None] = {}
        holder: dict[Leg, int] = {}
        for index in order:
            touched = {holder.pop(leg) for leg in self.parts[index].legs if leg in holder}
            for other in sorted(touched, key=lambda other: (self.parts[other].size, other)):
                del groups[other]
                index = self.join(index, other)
            groups[index] = None
            holder.update(dict.fromkeys(self.parts[index].legs, index))
        whole, *others = groups
        for other in others:
            whole = self.join(whole, other)
        return whole

    def cost(self) -> tuple[float, int]:
        """Return the estimated seconds, and the bytes for one row at a time."""
        seconds = _SECONDS_PER_JOIN * len(self.joins)
        for (first, second), result in zip(self.joins, self.results, strict=True):
            a, b = self.parts[first], self.parts[second]
            products = math.sqrt(a.size * b.size * result.size)
            seconds += products * (self.rows if result.swept else 1) * SECONDS_PER_PRODUCT
            seconds += sum(map(self.entries, (a, b, result))) * SECONDS_PER_ENTRY
        return seconds, 24 * max(part.size for part in self.parts)

    @property
    def results(self) -> list[_Part]:
        return self.parts[len(self.parts) - len(self.joins) :]


def plan_contraction(
    leaves: Sequence[Leaf], outputs: Sequence[Leg], rows: int
) -> Route[Contraction]:
    """Return the cheapest way found to contract leaves that are listed in the order of time.

    The contraction yields chunks of rows, with an axis for each of the open legs in `outputs`.
    """
    start = _Plan([_Part(frozenset(legs), swept, _size(legs)) for legs, swept in leaves], [], rows)
    routes = []
    for plan in _plans(start, _absorb_small_parts(start)):
        routes.append(Route("network", *plan.cost(), partial(_contraction, plan, leaves, outputs)))
        best = cheapest(routes)
        # Costing another order takes about as long as the bookkeeping of this one.
        if best.num_bytes <= MAX_BYTES and best.seconds < 4 * _SECONDS_PER_JOIN * len(plan.joins):
            break
    return best


def _size(legs: frozenset[Leg] | tuple[Leg, ...]) -> int:
    return min(math.prod(leg.size for leg in legs), HUGE)


def _absorb_small_parts(plan: _Plan) -> list[int]:
    """Make each join whose result is no larger than a part of it. Return the parts that remain."""
    times: dict[int, int] = {}
    holders: dict[Leg, set[int]] = {}
    for time in range(len(plan.parts)):
        index = time
        while True:
            part = plan.parts[index]
            for other in sorted({other for leg in part.legs for other in holders.get(leg, ())}):
                larger = max(plan.entries(part), plan.entries(plan.parts[other]))
                if plan.entries(plan.joined(index, other)) <= larger:
                    break
            else:
                break
            for leg in plan.parts[other].legs:
                holders[leg].remove(other)
            earlier = times.pop(other)
            time = earlier if plan.parts[other].size >= part.size else time
            index = plan.join(index, other)
        times[index] = time
        for leg in part.legs:
            holders.setdefault(leg, set()).add(index)
    return sorted(times, key=times.__getitem__)


def _plans(start: _Plan, in_time: list[int]) -> Iterator[_Plan]:
    for arrange in (list, partial(_from_the_side, start)):
        order = arrange(in_time)
        fixed = [index for index in order if not start.parts[index].swept]
        swept = [index for index in order if start.parts[index].swept]
        ways = ("in place", "last", "apart") if fixed and swept else ("in place",)
        for way, direction in product(ways, (1, -1)):
            plan = _Plan(start.parts, start.joins, start.rows)
            if way == "in place":
                plan.join_in_order(order[::direction])
            else:
                rest = swept if way == "last" else [plan.join_in_order(swept)]
                plan.join_in_order([plan.join_in_order(fixed[::direction]), *rest])
            yield plan


def _from_the_side(plan: _Plan, in_time: list[int]) -> list[int]:
    """Reorder parts so that few legs are open at once: end next the wire with the shortest past."""
    pasts: list[int] = []  # Each is a set of positions, as the bits of an integer.
    source: dict[Leg, int] = {}
    ends = []
    for position, index in enumerate(in_time):
        legs, past = plan.parts[index].legs, 1 << position
        incoming = [source[leg] for leg in legs if leg in source]
        for earlier in incoming:
            past |= pasts[earlier]
        pasts.append(past)
        source.update(dict.fromkeys(legs, position))
        if 2 * len(incoming) > len(legs):
            ends.append(past)
    order, waiting = [], (1 << len(in_time)) - 1
    while waiting:
        ends = [past & waiting for past in ends if past & waiting]
        chosen = min(ends, key=int.bit_count, default=waiting)
        waiting ^= chosen
        order += [in_time[i] for i, bit in enumerate(reversed(f"{chosen:b}")) if bit == "1"]
    return order


def _contraction(plan: _Plan, leaves: Sequence[Leaf], outputs: Sequence[Leg]) -> Contraction:
    return partial(_contract, plan, leaves, outputs)


def _contract(
    plan: _Plan, leaves: Sequence[Leaf], outputs: Sequence[Leg], entries: Entries
) -> Iterator[Array]:
    def run(tensors: dict[int, _Tensor], swept: bool, rows: slice) -> dict[int, _Tensor]:
        for index, pair in enumerate(plan.joins, start=len(leaves)):
            if plan.parts[index].swept == swept:
                parts = [leaf(i, rows) if i < len(leaves) else tensors.pop(i) for i in pair]
                tensors[index] = _join(*parts)
        return tensors

    def leaf(index: int, rows: slice) -> _Tensor:
        legs = leaves[index].legs
        return _Tensor(legs, entries(index, rows).reshape(-1, *(leg.size for leg in legs)))

    fixed = run({}, False, slice(0))
    largest = max(part.size for part in plan.parts if part.swept or part is plan.parts[-1])
    held = sum(_size(legs) for legs, swept in leaves if swept)
    for rows in row_chunks(plan.rows, 24 * largest + 16 * held, _CHUNK_BYTES):
        result = _arranged(run(dict(fixed), True, rows)[len(plan.parts) - 1], outputs)
        yield np.broadcast_to(result, (rows.stop - rows.start, *result.shape[1:]))


def _join(first: _Tensor, second: _Tensor) -> _Tensor:
    small, large = sorted((first, second), key=lambda tensor: tensor.entries[0].size)
    shared = tuple(leg for leg in large.legs if leg in small.legs)
    new, kept = (tuple(leg for leg in t.legs if leg not in shared) for t in (small, large))
    # The large tensor keeps its last axes in place, which makes its copy fast.
    left = _arranged(small, new + shared).reshape(len(small.entries), -1, _size(shared))
    right = _arranged(large, shared + kept).reshape(len(large.entries), _size(shared), -1)
    result = left.reshape(-1, _size(shared)) @ right[0] if len(right) == 1 else left @ right
    return _Tensor(new + kept, result.reshape(-1, *(leg.size for leg in new + kept)))


def _arranged(tensor: _Tensor, legs: Sequence[Leg]) -> Array:
    return tensor.entries.transpose(0, *(1 + tensor.legs.index(leg) for leg in legs))
