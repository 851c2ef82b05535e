"""A device's usable qubits and links, with their errors."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import rustworkx
import scipy
from qiskit.circuit import CONTROL_FLOW_OP_NAMES
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import CouplingMap, InstructionProperties, Target

from qelm_qiskit.support.checks import Array

Qubits = tuple[int, ...]

# In place of the name of a reset: each injection gets fresh qubits.
NO_RESET = "none"
_NOT_GATES = {"measure", "reset", "delay", "global_phase"}
# Calibration reports a broken link with an error of 1. Nothing useful survives one this bad.
_BROKEN = 0.5
# Routing comes before quality: a SWAP is added only to avoid errors as bad as a broken link's.
SWAP_COST = _BROKEN
_MAX_MATCHING_STEPS = 200_000


def link_graph(links: Iterable[tuple[int, int]], size: int) -> rustworkx.PyGraph:
    """Return the graph of some qubits and their links."""
    graph = rustworkx.PyGraph(multigraph=False)
    graph.add_nodes_from(range(size))
    graph.add_edges_from_no_data(sorted(links))
    return graph


def linking_gates(target: Target) -> list[str]:
    """Return the names of a target's two-qubit instructions."""
    operations = {name: target.operation_from_name(name) for name in target.operation_names}
    return [name for name, op in operations.items() if getattr(op, "num_qubits", None) == 2]


def quickest_reset(target: Target) -> str:
    """Return `"reset_2"`, IBM's reset for the middle of a circuit, if every qubit has it.

    Otherwise it is `"reset"`, or `"none"` for a device without any.
    """
    if "reset" not in target:
        return NO_RESET
    everywhere = target.get("reset_2", {}).keys() >= target["reset"].keys()
    return "reset_2" if everywhere else "reset"


def _is_broken(entry: InstructionProperties | None) -> bool:
    return (getattr(entry, "error", None) or 0.0) >= _BROKEN


def _with_worst_for_unknown(errors: Mapping[Any, float | None]) -> dict[Any, float]:
    """Take what was not calibrated to be as bad as the worst of its kind that works."""
    worst = max((e for e in errors.values() if e is not None and e < _BROKEN), default=0.0)
    return {qargs: worst if error is None else error for qargs, error in errors.items()}


class Routes:
    """The cheapest paths among the qubits of a chip that are free.

    Attributes:
        hops: The fewest links between two qubits, `(n, n)`, or infinity without a path.
        links: Where the hops are one, as flat indices.
        blocked: The qubits that are taken.
        site_costs: Zero for a qubit that is free, and infinite for any other.
    """

    def __init__(self, chip: "Chip", blocked: Collection[int]) -> None:
        self.blocked, graph = frozenset(blocked), chip.graph.copy()
        graph.remove_edges_from(
            [link for link in graph.edge_list() if not self.blocked.isdisjoint(link)]
        )
        self.hops = rustworkx.distance_matrix(graph, null_value=np.inf)
        np.fill_diagonal(self.hops, 0)
        self.site_costs = np.full(len(self.hops), np.inf)
        self.site_costs[list(chip.usable - self.blocked)] = 0
        self.links = np.flatnonzero(self.hops == 1)
        self._link_errors = chip.link_errors

    @cached_property
    def costs(self) -> Array:
        """The errors of the path between two qubits, plus `SWAP_COST` for each link, `(n, n)`."""
        return self._paths[0]

    @cached_property
    def nearest(self) -> Array:
        """For each qubit, those that it has a path to in the order of their costs, then others."""
        most = np.isfinite(self.costs).sum(axis=1).max()
        return np.argsort(self.costs, axis=1, kind="stable")[:, :most]

    @cached_property
    def around(self) -> "scipy.sparse.csr_array":
        """A one for each qubit with itself and with each of its neighbours, `(n, n)`."""
        return scipy.sparse.csr_array((self.hops <= 1).astype(np.int16))

    @cached_property
    def direct(self) -> "Routes":
        """Only the paths of one link or none, which take no search. The hops stay as they are."""
        direct = copy.copy(self)
        vars(direct).pop("nearest", None)
        direct.costs = np.where(self.hops == 1, self._link_errors + SWAP_COST, np.inf)
        np.fill_diagonal(direct.costs, 0)
        return direct

    def path(self, start: int, end: int) -> list[int]:
        """Return the qubits on the cheapest path between two that have one."""
        qubits = [end]
        while qubits[-1] != start:
            near = self.hops[start, qubits[-1]] == 1
            qubits.append(start if near else int(self._paths[1][start, qubits[-1]]))
        return qubits

    @cached_property
    def _paths(self) -> tuple[Array, Array]:
        weights = np.where(self.hops == 1, self.direct.costs, 0)
        graph = scipy.sparse.csr_array(weights)
        return scipy.sparse.csgraph.dijkstra(graph, return_predecessors=True)


class Chip:
    """What placement needs to know of a `Target`.

    An error that the device does not list counts as the worst that it lists for a working
    instruction of that name, so that a qubit without calibration attracts no layout.

    Attributes:
        target: The device's target.
        reset: The name of the instruction that resets a qubit, or `"none"`.
        gates: The names of its standard gates.
        graph: One node per qubit, and one edge per working link between working qubits.
        usable: The qubits that can be driven and measured.
        link_errors: The error of the best two-qubit gate on each pair, `(n, n)`. An `rzz` counts
            only where there is no other gate, since most circuits are not written in it.
        gate_errors: The worst one-qubit gate error of each qubit.
        readout_errors: The readout error of each qubit.
        t2: Each qubit's T2 in seconds, infinite where unknown.
    """

    def __init__(self, target: Target, reset: str = "reset") -> None:
        self.target, self.reset = target, reset
        size = target.num_qubits
        standard = get_standard_gate_name_mapping()
        self.gates = sorted(set(target.operation_names).intersection(standard) - _NOT_GATES)
        self.readout_errors = self._qubit_errors("measure")
        single = [name for name in self.gates if standard[name].num_qubits == 1]
        self.gate_errors = np.max([self._qubit_errors(name) for name in single], axis=0)
        working = np.maximum(self.readout_errors, self.gate_errors) < _BROKEN
        self.usable = set(np.flatnonzero(working).tolist())
        properties = target.qubit_properties or [None] * size
        self.t2 = np.array([getattr(qubit, "t2", None) or np.inf for qubit in properties])

        self._directed: dict[tuple[int, int], float] = {}
        linking = {g: self._errors(g, 2) for g in self.gates if standard[g].num_qubits == 2}
        fixed = {frozenset(link) for name in linking.keys() - {"rzz"} for link in linking[name]}
        for name, errors in linking.items():
            for (a, b), error in errors.items():
                counts = {a, b} <= self.usable and (name != "rzz" or {a, b} not in fixed)
                if counts and error < self._directed.get((a, b), _BROKEN):
                    self._directed[a, b] = error
        self.link_errors = np.ones((size, size))
        for (a, b), error in self._directed.items():
            self.link_errors[a, b] = self.link_errors[b, a] = min(error, self.link_errors[a, b])
        self.graph = link_graph(self._directed, size)

    @cached_property
    def mainland(self) -> list[int]:
        """The largest group of qubits that working links join."""
        return max(map(sorted, rustworkx.connected_components(self.graph)), key=len)

    @cached_property
    def link_time(self) -> float:
        """The usual seconds of a two-qubit gate."""
        return max(map(self.duration, linking_gates(self.target)), default=0.0)

    def holds(self, links: Collection[tuple[int, int]]) -> bool:
        """Return whether a short search finds qubits that have all of these links."""
        pattern = link_graph(links, 1 + max(map(max, links), default=0))
        return rustworkx.is_subgraph_isomorphic(
            self.graph, pattern, induced=False, call_limit=_MAX_MATCHING_STEPS
        )

    def reset_errors(self, injections: int) -> Array:
        """Return each qubit's reset error per injection. A reset measures, and then flips."""
        return self.readout_errors * (1 - 1 / injections)

    def dephasing(self, seconds: float) -> Array:
        """Return each qubit's chance of a phase flip in a short time."""
        known = np.isfinite(self.t2)
        return seconds / (2 * np.where(known, self.t2, self.t2.min()))

    def works(self, name: str, qubits: Qubits) -> bool:
        """Return whether the device has an instruction on these qubits, and it is not broken."""
        entry = self.target.get(name, {}).get(qubits)
        return self.target.instruction_supported(name, qubits) and not _is_broken(entry)

    def problem(self, name: str, qubits: Qubits) -> str | None:
        """Say why the device cannot run an instruction today, or return None if it can."""
        if faulty := sorted(set(qubits) - self.usable):
            return f"lists qubits {faulty} as faulty"
        if not self.target.instruction_supported(name, qubits):
            return f"has no {name} on qubits {list(qubits)}"
        if not self.works(name, qubits):
            where = "the link" if len(qubits) == 2 else "qubit"
            return f"lists {where} {list(qubits)} as faulty for {name}"
        return None

    def neighbours(self, qubits: Iterable[int]) -> set[int]:
        """Return the qubits linked to any of these."""
        return {other for qubit in qubits for other in self.graph.neighbors(qubit)}

    def reachable(self, start: Collection[int], blocked: Collection[int], enough: int) -> set[int]:
        """Spread from some qubits, around the blocked ones, until `enough` are found or all."""
        found, edge = set(start), set(start)
        while edge and len(found) < enough:
            edge = self.neighbours(edge).difference(found, blocked)
            found |= edge
        return found

    def loops(self, blocked: Collection[int]) -> list[int]:
        """Return the largest group of free qubits with two separate paths between any two."""
        graph = self.graph.copy()
        graph.remove_nodes_from(list(blocked))
        blocks = defaultdict[int, list[int]](list)
        for link, block in rustworkx.biconnected_components(graph).items():
            blocks[block] += link
        most = max(map(len, blocks.values()), default=0)
        # The groups come in another order on each call, which must not decide between equals.
        return (
            min(sorted({*ends}) for ends in blocks.values() if len(ends) == most)
            if most > 2
            else []
        )

    def coupling(self, qubits: Sequence[int]) -> CouplingMap:
        """Return the working links among these qubits, renumbered from zero."""
        coupling = CouplingMap()
        for index in range(len(qubits)):
            coupling.add_physical_qubit(index)
        for i, a in enumerate(qubits):
            for j, b in enumerate(qubits):
                if (a, b) in self._directed:
                    coupling.add_edge(i, j)
        return coupling

    def duration(self, name: str) -> float:
        """Return the median duration of an instruction in seconds, or 0 if it is unknown."""
        entries = self.target[name].values() if name in self.target else []
        return float(
            np.median([entry.duration for entry in entries if entry and entry.duration] or 0)
        )

    def cut(self, qubits: Sequence[int]) -> Target:
        """Return the target of these qubits alone, renumbered from zero.

        Its plain `reset`, the only kind that Aer runs, has the timing of the chosen one.
        """
        whole, index = self.target, {qubit: i for i, qubit in enumerate(qubits)}
        inside = set(qubits)
        timing = ("dt", "granularity", "min_length", "pulse_alignment", "acquire_alignment")
        part = Target(
            num_qubits=len(qubits),
            qubit_properties=whole.qubit_properties and [whole.qubit_properties[q] for q in qubits],
            **{name: getattr(whole, name) for name in timing},
        )
        for name in [*self.gates, *sorted(_NOT_GATES.intersection(whole.operation_names))]:
            entries = whole[self.reset if name == "reset" and self.reset in whole else name]
            kept = {
                qargs and tuple(index[qubit] for qubit in qargs): entry
                for qargs, entry in entries.items()
                if qargs is None or (inside.issuperset(qargs) and not _is_broken(entry))
            }
            if kept:
                part.add_instruction(whole.operation_from_name(name), kept)
        for name in CONTROL_FLOW_OP_NAMES.intersection(whole.operation_names):
            part.add_instruction(whole.operation_from_name(name), name=name)
        return part

    def _errors(self, name: str, num_qubits: int) -> dict[Any, float]:
        return _with_worst_for_unknown(self._listed_errors(name, num_qubits))

    def _listed_errors(self, name: str, num_qubits: int) -> dict[Any, float | None]:
        entries = dict(self.target[name]) if name in self.target else {}
        if None in entries:  # The instruction works on any qubits.
            anywhere = np.ndindex((self.target.num_qubits,) * num_qubits)
            entries = {qargs: entries[None] for qargs in anywhere if len(set(qargs)) == num_qubits}
        return {qargs: getattr(entry, "error", None) for qargs, entry in entries.items()}

    def _qubit_errors(self, name: str) -> np.ndarray:
        errors = self._errors(name, 1)
        return np.array([errors.get((qubit,), 1.0) for qubit in range(self.target.num_qubits)])
