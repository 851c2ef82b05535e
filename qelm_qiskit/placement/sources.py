"""The circuit that makes the inputs, in the forms in which it can be laid on a chip."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, PassManager

from qelm_qiskit.circuits.instructions import located, on_qubits
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.placement.chip import SWAP_COST, Chip, Qubits, Routes, link_graph
from qelm_qiskit.placement.embedding import embed
from qelm_qiskit.placement.pattern import Pattern, Role
from qelm_qiskit.placement.transpiling import (
    count_links,
    final_positions,
    in_gates_of_each_link,
    operations,
    to_native,
    transpile_source,
    with_rzz_in_range,
)

GATES_PER_SWAP = 3
# Routings of one circuit differ by up to a fifth in their gates, so several are compared.
_ROUTINGS = 4
# The hops from the reservoir at which a circuit is tried when it has no room any nearer.
_DISTANCES = (2, 4, 6, 8, 12)


@dataclass(frozen=True, eq=False)
class Draft:
    """A source in a device's gates.

    Attributes:
        circuit: The gates, on as many qubits as they need.
        fed: The qubits of `circuit` on which the input ends.
        sites: The physical qubit of each qubit, or of the first ones, or None if any will do.
        verbatim: Whether a user's pass manager placed the gates, which then stay as they are.
        routed: Whether the chip has a place with all of the circuit's links.
    """

    circuit: QuantumCircuit
    fed: Qubits
    sites: Qubits | None = None
    verbatim: bool = False
    routed: bool = True
    _transpiled: dict[tuple[object, ...], QuantumCircuit] = field(default_factory=dict, init=False)

    @cached_property
    def links(self) -> Counter[tuple[int, int]]:
        """The two-qubit gates on each pair."""
        return count_links(self.circuit)

    @cached_property
    def _load(self) -> tuple[Counter[int], int]:
        """The pulses on each qubit, and the layers of two-qubit gates."""
        pulses = Counter(
            on[0] for entry, on in located(self.circuit) if len(on) == 1 and entry.name != "rz"
        )
        return pulses, self.circuit.depth(lambda e: len(e.qubits) == 2 and e.name != "barrier")

    def seconds(self, chip: Chip) -> float:
        """Return about how long the circuit takes."""
        return self._load[1] * chip.link_time

    def pattern(self, chip: Chip, routes: Routes, injections: int) -> Pattern:
        """Return the qubits and links of the circuit, with what they cost on each site."""
        pattern, pulses, sites = Pattern(), self._load[0], self.sites or ()
        shared = chip.reset_errors(injections) + chip.dephasing(self.seconds(chip))
        for qubit in range(self.circuit.num_qubits):
            costs = shared + pulses[qubit] * chip.gate_errors + routes.site_costs
            pattern.add(Role.SOURCE, only(sites[qubit], costs) if qubit < len(sites) else costs)
        # A gate needs one SWAP fewer than the links between its qubits.
        costs = {count: count * (routes.costs - SWAP_COST) for count in {*self.links.values()}}
        for (a, b), count in self.links.items():
            pattern.link(a, b, costs[count])
        return pattern

    def transpiled(
        self, chip: Chip, coupling: CouplingMap, start: Qubits, ends: Qubits
    ) -> QuantumCircuit:
        """Return the gates on some wires, with the input at `ends`. Like copies share them."""
        if (key := (coupling.size(), *coupling.get_edges(), start, ends)) not in self._transpiled:
            goals = dict(zip(self.fed, ends, strict=True))
            self._transpiled[key] = transpile_source(
                self.circuit, chip, coupling, start, goals, self.verbatim
            )
        return self._transpiled[key]

    @property
    def own_cost(self) -> float:
        """The circuit's own two-qubit gates, priced as those of SWAPs are."""
        return self.links.total() * SWAP_COST / GATES_PER_SWAP

    def fit(
        self, chip: Chip, routes: Routes, inputs: Qubits, injections: int, ceiling: float
    ) -> "Fit | None":
        """Return the best sites from which to bring the input to these qubits, up to some cost."""
        width, fits = self.circuit.num_qubits, list[Fit]()

        def linked_to_inputs(on: Routes, pinned: bool = False, distance: int = 0) -> Pattern:
            pattern = self.pattern(chip, on, injections)
            near = on.hops[list(inputs)].min(axis=0) < distance
            for site_costs in pattern.site_costs:
                site_costs[near] = np.inf
            for index, (qubit, site) in enumerate(zip(self.fed, inputs, strict=True)):
                pattern.add(Role.INPUT, only(site, np.zeros(len(near))))
                pattern.link(qubit, width + index, on.costs, hops=0)
                if pinned:
                    pattern.site_costs[qubit] = only(site, pattern.site_costs[qubit])
            return pattern

        def search(pattern_on: Callable[[Routes], Pattern]) -> None:
            most = min([ceiling - self.own_cost, *(fit.search_cost for fit in fits)])
            for sites, cost in islice(embed(pattern_on, routes, most), 1):
                fits.append(Fit(self, tuple(sites[:width]), inputs, routes, cost))

        search(linked_to_inputs)
        if self.routed and all(fit.gates > self.links.total() for fit in fits):
            # Part of the circuit may have taken the sites of inputs that were still to be fed.
            search(partial(linked_to_inputs, pinned=True))
        for distance in _DISTANCES:
            # The search favours a near start, which may be a dead end. So it is sent further out,
            # for as long as the SWAPs from there could be fewer than those found.
            swaps = distance * len(inputs)
            least = self.links.total() + GATES_PER_SWAP * swaps
            if self.sites or not self.routed or any(fit.gates <= least for fit in fits):
                break
            if self.own_cost + swaps * SWAP_COST < ceiling:
                search(partial(linked_to_inputs, distance=distance))
        return min(fits, key=lambda fit: fit.cost, default=None)


class Fit(NamedTuple):
    """A draft on particular sites, and the physical qubits that its input must reach."""

    draft: Draft
    sites: Qubits
    inputs: Qubits
    routes: Routes
    search_cost: float

    @property
    def cost(self) -> float:
        """The search's cost, with the draft's own gates priced as those of SWAPs are."""
        return self.search_cost + self.draft.own_cost

    @property
    def gates(self) -> float:
        """The two-qubit gates to expect, with the SWAPs that fetch the input."""
        links, hops, sites = self.draft.links, self.routes.hops, self.sites
        swaps = sum(count * (hops[sites[a], sites[b]] - 1) for (a, b), count in links.items())
        return links.total() + GATES_PER_SWAP * (swaps + sum(hops[move] for move in self._moves))

    @property
    def region(self) -> Qubits:
        """The inputs, the sites, and the qubits through which SWAPs pass."""
        pairs = [(self.sites[a], self.sites[b]) for a, b in self.draft.links] + self._moves
        paths = [qubit for pair in pairs for qubit in self.routes.path(*pair)]
        return tuple(dict.fromkeys([*self.inputs, *self.sites, *paths]))

    @property
    def outlets(self) -> Qubits:
        """The sites of the fed qubits, from which they move to the inputs."""
        return tuple(self.sites[qubit] for qubit in self.draft.fed)

    @property
    def _moves(self) -> list[tuple[int, int]]:
        return list(zip(self.outlets, self.inputs, strict=True))

    def transpiled(self, chip: Chip, region: list[int]) -> QuantumCircuit:
        """Return the gates that make the input and bring it in, on the region in a given order."""
        start, ends = (tuple(map(region.index, each)) for each in (self.sites, self.inputs))
        routed = self.draft.transpiled(chip, chip.coupling(region), start, ends)
        native = in_gates_of_each_link(routed, chip, region)
        return native if self.draft.verbatim else with_rzz_in_range(native, chip)


@dataclass(frozen=True, eq=False)
class Source:
    """The drafts of a preparation, and its two-qubit gates if all qubits were linked."""

    drafts: tuple[Draft, ...]
    unrouted_gates: int
    _fits: dict[tuple[frozenset[int], Qubits], Fit | None] = field(default_factory=dict)
    _proposals: dict[Qubits, Fit] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """The fewest qubits that it can take."""
        return min(draft.circuit.num_qubits for draft in self.drafts)

    @property
    def fixed_sites(self) -> set[int]:
        """The physical qubits that the user chose for it."""
        return set(self.drafts[0].sites or ())

    def fit(self, chip: Chip, routes: Routes, inputs: Qubits, injections: int) -> Fit | None:
        """Return the best way to bring the input to these physical qubits, if there is one."""
        if (key := (routes.blocked, inputs)) not in self._fits:
            best = None
            # The last drafts are routed, so they are quick to fit and leave the first little room.
            for draft in reversed(self.drafts):
                fit = draft.fit(chip, routes, inputs, injections, best.cost if best else np.inf)
                best = min(filter(None, [fit, best]), key=lambda fit: fit.cost, default=None)
            self._fits[key] = best
        found, known = self._fits[key], self._proposals.get(inputs)
        if known is None or routes.blocked.intersection(known.region):
            return found
        return found if found and found.gates <= known.gates else known._replace(routes=routes)

    def propose(self, fit: Fit) -> None:
        """Note a fit from another search, which `fit` may miss on a crowded chip."""
        self._proposals.setdefault(fit.inputs, fit)


def largest_source(sources: Sequence[Source]) -> Source:
    """Return the source that is the hardest to place."""
    return max(sources, key=lambda source: (source.width, source.unrouted_gates))


def only(site: int, costs: np.ndarray) -> np.ndarray:
    """Return these costs with every other site ruled out."""
    return np.where(np.arange(len(costs)) == site, costs, np.inf)


def draft_source(
    preparation: Preparation,
    chip: Chip,
    pass_manager: PassManager | None = None,
    initial_layout: Qubits | None = None,
    *,
    gather: bool = True,
    line: bool = False,
) -> Source:
    """Translate a preparation, and let Qiskit route it if its links may not fit the chip.

    A routed circuit fits by construction, so it can be laid anywhere as a chain can.
    `gather` favours routings that leave the fed qubits together. `line` adds a routing along a
    line, in which no qubit is hemmed in by others.
    """
    circuit, fed = preparation.circuit, preparation.qubits
    if pass_manager is not None:
        result = pass_manager.run(circuit)
        if result.layout is not None:
            if initial_layout is not None:
                raise ValueError(
                    "initial_layout must be left out with a pass_manager that lays out the "
                    "circuit, got both. Give the layout to the pass manager."
                )
            _check_placed(result, chip)
            placed = _on_used_qubits(result, fed, verbatim=True)
            return Source((placed,), count_links(to_native(circuit, chip)).total())
        circuit = result
    native = to_native(circuit, chip)
    final, links = final_positions(native), count_links(native)
    if sites := initial_layout and initial_layout[: circuit.num_qubits]:
        fits = all(chip.graph.has_edge(sites[a], sites[b]) for a, b in links)
    else:
        fits = chip.holds(links)
    drafts = [Draft(native, tuple(final[qubit] for qubit in fed), sites, routed=fits)]
    if (
        not fits
        and len(chip.mainland) >= circuit.num_qubits
        and {*(sites or ())} <= {*chip.mainland}
    ):
        drafts.append(_route(circuit, fed, chip, sites, gather))
        if sites is None:
            drafts.append(replace(drafts[-1], sites=None))
    if line and sites is None and not _in_lines(links):
        in_line = _best_routing(circuit, fed, chip, CouplingMap.from_line(circuit.num_qubits))
        drafts.append(replace(in_line, sites=None))
    return Source(tuple(drafts), links.total())


def _in_lines(links: Counter[tuple[int, int]]) -> bool:
    """Return whether no qubit has more than two neighbours, and no links form a loop."""
    ends = Counter(qubit for link in links for qubit in link)
    graph = link_graph(links, 1 + max(ends, default=0))
    return max(ends.values(), default=0) <= 2 and not rustworkx.cycle_basis(graph)


def _route(
    circuit: QuantumCircuit, fed: Qubits, chip: Chip, start: Qubits | None, gather: bool
) -> Draft:
    qubits = chip.mainland
    coupling, wires = chip.coupling(qubits), start and tuple(map(qubits.index, start))
    draft = _best_routing(circuit, fed, chip, coupling, wires, gather)
    return replace(draft, sites=tuple(qubits[wire] for wire in draft.sites or ()))


def _best_routing(
    circuit: QuantumCircuit,
    fed: Qubits,
    chip: Chip,
    coupling: CouplingMap,
    start: Qubits | None = None,
    gather: bool = False,
) -> Draft:
    """Return the routing with the fewest gates, counting any SWAPs to gather the fed qubits."""

    def gates(routed: QuantumCircuit) -> int:
        final = final_positions(routed)
        apart = sum(coupling.distance(final[a], final[b]) for a, b in pairwise(fed) if gather)
        return count_links(routed).total() + GATES_PER_SWAP * apart

    tries = (to_native(circuit, chip, coupling, start, seed) for seed in range(_ROUTINGS))
    return _on_used_qubits(min(tries, key=gates), fed)


def _check_placed(circuit: QuantumCircuit, chip: Chip) -> None:
    for name, qubits in sorted({(entry.name, on) for entry, on in operations(circuit)}):
        if name != "delay" and (problem := chip.problem(name, qubits)):
            raise ValueError(
                "pass_manager must make a circuit that the device can run, but the device "
                f"{problem}."
            )


def _on_used_qubits(routed: QuantumCircuit, fed: Qubits, verbatim: bool = False) -> Draft:
    """Drop the qubits of a whole chip that a transpiled circuit leaves idle."""
    used = set(routed.layout.initial_index_layout(filter_ancillas=True))
    used.update(qubit for entry, on in operations(routed) if entry.name != "delay" for qubit in on)
    final = final_positions(routed)
    used.update(final)
    sites = tuple(sorted(used))
    trimmed = on_qubits(routed, sites)
    return Draft(trimmed, tuple(sites.index(final[qubit]) for qubit in fed), sites, verbatim)
