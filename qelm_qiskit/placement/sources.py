"""The circuit that makes the inputs, in the forms in which it can be laid on a chip."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import PassManager

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.placement.chip import SWAP_COST, Chip, Qubits, Routes
from qelm_qiskit.placement.embedding import Pattern, Role, embed
from qelm_qiskit.placement.transpiling import (
    count_links,
    final_positions,
    operations,
    to_native,
    transpile_source,
)

GATES_PER_SWAP = 3


@dataclass(frozen=True, eq=False)
class Draft:
    """A source in a device's gates.

    Attributes:
        circuit: The gates, on as many qubits as they need.
        fed: The qubits of `circuit` on which the input ends.
        sites: The physical qubit of each qubit, or None if any will do.
        verbatim: Whether a user's pass manager placed the gates, which then stay as they are.
    """

    circuit: QuantumCircuit
    fed: Qubits
    sites: Qubits | None = None
    verbatim: bool = False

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

    def pattern(self, chip: Chip, routes: Routes, injections: int) -> Pattern:
        """Return the qubits and links of the circuit, with what they cost on each site."""
        pattern, (pulses, layers) = Pattern(), self._load
        shared = chip.reset_errors(injections) + chip.dephasing(layers * chip.link_time)
        for qubit in range(self.circuit.num_qubits):
            costs = shared + pulses[qubit] * chip.gate_errors + routes.site_costs
            pattern.add(
                Role.SOURCE, costs if self.sites is None else only(self.sites[qubit], costs)
            )
        # A gate needs one SWAP fewer than the links between its qubits.
        costs = {count: count * (routes.costs - SWAP_COST) for count in {*self.links.values()}}
        for (a, b), count in self.links.items():
            pattern.link(a, b, costs[count])
        return pattern

    def gates(self, sites: Qubits, inputs: Qubits, routes: Routes) -> float:
        """Estimate the two-qubit gates on these sites, with the SWAPs that fetch the input."""
        hops = routes.hops
        swaps = sum(n * (hops[sites[a], sites[b]] - 1) for (a, b), n in self.links.items())
        swaps += sum(hops[sites[qubit], site] for qubit, site in zip(self.fed, inputs, strict=True))
        return self.links.total() + GATES_PER_SWAP * float(swaps)


class Fit(NamedTuple):
    """A draft on particular sites, with the cost and the two-qubit gates expected of it."""

    draft: Draft
    sites: Qubits
    inputs: Qubits
    routes: Routes
    cost: float
    gates: float

    @property
    def region(self) -> Qubits:
        """The sites, the inputs, and the qubits through which SWAPs pass."""
        pairs = [(self.sites[a], self.sites[b]) for a, b in self.draft.links]
        pairs += [
            (self.sites[q], site) for q, site in zip(self.draft.fed, self.inputs, strict=True)
        ]
        paths = [qubit for pair in pairs for qubit in self.routes.path(*pair)]
        return tuple(dict.fromkeys([*self.inputs, *self.sites, *paths]))

    def transpiled(self, chip: Chip, region: list[int]) -> QuantumCircuit:
        """Return the gates that make the input and bring it in, on the region in a given order."""
        draft, start = self.draft, tuple(map(region.index, self.sites))
        goals = dict(zip(draft.fed, map(region.index, self.inputs), strict=True))
        coupling = chip.coupling(region)
        return transpile_source(draft.circuit, chip, coupling, start, goals, draft.verbatim)


@dataclass(frozen=True, eq=False)
class Source:
    """The drafts of a preparation, and its two-qubit gates if all qubits were linked."""

    drafts: tuple[Draft, ...]
    unrouted_gates: int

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
        fits = []
        for draft in self.drafts:
            pattern, width = draft.pattern(chip, routes, injections), draft.circuit.num_qubits
            for index, (qubit, site) in enumerate(zip(draft.fed, inputs, strict=True)):
                pattern.add(Role.INPUT, only(site, np.zeros(len(routes.costs))))
                pattern.link(qubit, width + index, routes.costs, hops=0)
            placements, costs = embed(pattern, routes)
            if len(costs):
                sites = tuple(placements[0, :width].tolist())
                cost = costs[0] + draft.links.total() * SWAP_COST / GATES_PER_SWAP
                fits.append(
                    Fit(draft, sites, inputs, routes, cost, draft.gates(sites, inputs, routes))
                )
        return min(fits, key=lambda fit: fit.cost, default=None)


def only(site: int, costs: np.ndarray) -> np.ndarray:
    """Return these costs with every other site ruled out."""
    return np.where(np.arange(len(costs)) == site, costs, np.inf)


def draft_source(
    preparation: Preparation,
    chip: Chip,
    pass_manager: PassManager | None = None,
    initial_layout: Qubits | None = None,
) -> Source:
    """Translate a preparation, and let Qiskit route it if its links may not fit the chip.

    A routed circuit fits by construction, so it can be laid anywhere as a chain can.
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
    final, sites = final_positions(native), initial_layout and initial_layout[: circuit.num_qubits]
    written = Draft(native, tuple(final[qubit] for qubit in fed), sites)
    drafts = [written]
    if sites is not None:
        if not all(chip.graph.has_edge(sites[a], sites[b]) for a, b in written.links):
            routed = to_native(circuit, chip, chip.coupling(range(len(chip.t2))), sites)
            drafts.append(_on_used_qubits(routed, fed))
    elif not chip.holds(written.links) and circuit.num_qubits <= len(island := chip.mainland):
        routed = _on_used_qubits(to_native(circuit, chip, chip.coupling(island)), fed)
        where = tuple(island[site] for site in routed.sites or ())
        drafts += [Draft(routed.circuit, routed.fed, choice) for choice in (None, where)]
    return Source(tuple(drafts), written.links.total())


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
    sites = tuple(sorted(used.union(final)))
    kept = [routed.qubits[site] for site in sites]
    trimmed = QuantumCircuit(kept, routed.clbits, *routed.cregs)
    for variable in routed.iter_declared_vars():
        trimmed.add_uninitialized_var(variable)
    for entry, qubits in located(routed):
        on = [routed.qubits[qubit] for qubit in qubits if qubit in sites]
        if len(on) == len(qubits):
            trimmed.append(entry)
        elif on:  # Only a barrier can span both used and idle qubits.
            trimmed.barrier(on)
    return Draft(trimmed, tuple(sites.index(final[qubit]) for qubit in fed), sites, verbatim)
