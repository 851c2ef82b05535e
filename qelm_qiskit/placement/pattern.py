"""Linked qubits that are to be laid on a chip, and what they cost on each site.

A cost is the expected number of errors in one injection, plus `SWAP_COST` for each SWAP.
"""

from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qelm_qiskit.placement.chip import Routes
from qelm_qiskit.support.checks import Array


class Role(IntFlag):
    """Two qubits of a pattern may share a site if their roles share no bit."""

    SOURCE = 1
    INPUT = 2
    NODE = 3


class Link(NamedTuple):
    """The cost `(sites, sites)` of two qubits' sites, and how many hops apart they should be."""

    costs: Array
    hops: int


@dataclass
class Pattern:
    """Qubits to place, each with a role and a cost on every site, and the links among them."""

    roles: list[Role] = field(default_factory=list)
    site_costs: list[Array] = field(default_factory=list)
    links: list[dict[int, Link]] = field(default_factory=list)

    def add(self, role: Role, site_costs: Array) -> None:
        """Add a qubit, which takes the next index."""
        self.roles.append(role)
        self.site_costs.append(site_costs)
        self.links.append({})

    def link(self, a: int, b: int, costs: Array, hops: int = 1) -> None:
        """Join two qubits."""
        self.links[a][b] = self.links[b][a] = Link(costs, hops)

    @property
    def moves(self) -> list[tuple[int, int]]:
        """Each fed qubit of the source, with the input that it must reach."""
        return [
            (a, b)
            for a, links in enumerate(self.links)
            for b, link in links.items()
            if link.hops == 0 and self.roles[a] == Role.SOURCE
        ]

    @cached_property
    def crossings(self) -> list[tuple[int, int, int]]:
        """Each move with each node, which it must not pass through. Read it once all are added."""
        nodes = [qubit for qubit, role in enumerate(self.roles) if role == Role.NODE]
        return [(*move, node) for move in self.moves for node in nodes]

    def least_costs(self, routes: Routes) -> Array:
        """Return a matrix of the least that each qubit costs, and above the diagonal each link."""
        least = np.diag([costs.min() for costs in self.site_costs])
        for a, links in enumerate(self.links):
            for b, link in links.items():
                if a < b and link.hops:
                    least[a, b] = link.costs.take(routes.links).min(initial=np.inf)
        return least
