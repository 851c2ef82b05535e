from functools import partial
from itertools import permutations

import numpy as np
import pytest

from qelm_qiskit.placement.chip import SWAP_COST, Chip, Routes
from qelm_qiskit.placement.embedding import embed
from qelm_qiskit.placement.pattern import Pattern, Role
from tests.placement.circuits import snapshot

SHAPES = {
    "line": [(0, 1), (1, 2)],
    "triangle": [(0, 1), (1, 2), (0, 2)],
    "square": [(0, 1), (1, 2), (2, 3), (0, 3)],
}


def pattern_of(links, site_costs, routes):
    pattern = Pattern()
    for costs in site_costs:
        pattern.add(Role.SOURCE, costs + routes.site_costs)
    for link in links:
        pattern.link(*link, routes.costs - SWAP_COST)
    return pattern


@pytest.mark.parametrize("links", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("spread", [0.01, 3])  # At the second, a SWAP can be worth a better site.
@pytest.mark.parametrize("seed", range(3))
def test_the_rounds_start_with_the_best_of_all_placements_and_go_on_in_order(links, spread, seed):
    rng, size = np.random.default_rng(seed), 1 + max(map(max, links))
    routes = Routes(Chip(snapshot("GuadalupeV2").target), [int(rng.integers(16))])
    site_costs = spread * rng.random((size, 16))
    every = np.array([*permutations(np.flatnonzero(routes.site_costs == 0), size)])
    totals = site_costs[range(size), every].sum(axis=1)
    totals += sum(routes.costs[every[:, a], every[:, b]] - SWAP_COST for a, b in links)
    pattern_on = partial(pattern_of, links, site_costs)

    sites, costs = zip(*embed(pattern_on, routes), strict=True)
    assert totals[every.tolist().index(sites[0])] == pytest.approx(totals.min())
    assert costs[0] == pytest.approx(totals.min())
    assert list(costs) == sorted(costs)
    assert costs[-1] > costs[0] + 2 * SWAP_COST
    assert next(embed(pattern_on, routes, costs[0]))[1] == pytest.approx(costs[0])
    assert not list(embed(pattern_on, routes, costs[0] - 1e-6))
