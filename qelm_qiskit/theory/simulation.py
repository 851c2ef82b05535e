"""Exact outcome probabilities, by whichever route is cheapest for the work at hand."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from qelm_qiskit.quantum.polynomials import monomials
from qelm_qiskit.quantum.states import all_pure, dagger, state_factors
from qelm_qiskit.support.checks import Array, check_size, row_chunks
from qelm_qiskit.support.routes import HUGE, SECONDS_PER_ENTRY, SECONDS_PER_PRODUCT, Route, cheapest
from qelm_qiskit.theory.compilation import compile_from_isometry, compile_from_monomials
from qelm_qiskit.theory.step import Step, ground_state, tensor_product

# Yields the probabilities of checked density matrices, or of kets, in chunks of rows.
Evaluator: TypeAlias = Callable[[Array], Iterator[Array]]

FROM_MONOMIALS = "POVM from monomials"


def compile_povm(step: Step) -> Array:
    """Return A, of shape `(outcomes, monomials)`."""
    route = cheapest(povm_routes(step))
    check_size("Computing the effective POVM", route.num_bytes, "Use fewer qubits or injections.")
    return route.compute()


def povm_routes(step: Step) -> list[Route[Array]]:
    """List the ways to compute A."""
    m, n, outcomes = step.input_size, step.injections, step.num_outcomes
    counts = [_count_monomials(step, degree) for degree in range(n + 1)]
    seconds, entries = _factor_cost(step, m)
    basis_states = min(m**n, HUGE)
    seconds += entries * basis_states * SECONDS_PER_PRODUCT
    seconds += outcomes * basis_states**2 * SECONDS_PER_ENTRY * (2 + math.log2(basis_states))
    matrix_bytes = 16 * (outcomes + 2 * m**2) * counts[n]  # With the tables that index monomials.
    isometry = Route(
        "POVM from the isometry",
        seconds,
        48 * entries + 80 * basis_states**2 + matrix_bytes,
        partial(compile_from_isometry, step),
    )
    evolutions = sum(counts[1:]) / 2
    stored = sum(counts[max(n - 2, 0) : n]) * step.node_size**2
    carried = Route(
        FROM_MONOMIALS,
        step.seconds(2 * step.size * evolutions)
        + evolutions * step.size**2 * 6 * SECONDS_PER_ENTRY,
        8 * stored + 128 * step.size**2 + matrix_bytes,
        partial(compile_from_monomials, step),
    )
    return [isometry, carried]


def state_routes(step: Step, states: Array, rows: int) -> list[Route[Evaluator]]:
    """List the ways to compute the probabilities of `rows` states like these."""
    per_monomial = SECONDS_PER_ENTRY + step.num_outcomes * SECONDS_PER_PRODUCT / 4
    evaluation = rows * _count_monomials(step, step.injections) * per_monomial
    routes: list[Route[Evaluator]] = [
        Route(name, seconds + evaluation, num_bytes, partial(_through_povm, compile, step))
        for name, seconds, num_bytes, compile in povm_routes(step)
    ]
    rank = 1 if states.ndim == 2 or all_pure(states) else step.input_size
    seconds, entries = _factor_cost(step, rank, rows)
    routes.append(Route("factors", seconds, 48 * entries, lambda: partial(_evolve_factors, step)))
    evolutions = rows * step.injections
    seconds = step.seconds(2 * step.size * evolutions)
    seconds += evolutions * step.size**2 * SECONDS_PER_ENTRY
    evolve = partial(_evolve_density_matrices, step)
    return [*routes, Route("density matrices", seconds, 64 * step.size**2, lambda: evolve)]


def povm_chunks(matrix: Array, degree: int, states: Array) -> Iterator[Array]:
    """Yield `A phi(x)` for checked states, in chunks of rows."""
    for rows in row_chunks(len(states), 24 * sum(matrix.shape), budget=max(2**23, matrix.nbytes)):
        yield monomials(_matrices(states[rows]), degree) @ matrix.T


def _matrices(states: Array) -> Array:
    return states if states.ndim == 3 else states[:, :, None] @ dagger(states[:, :, None])


def _count_monomials(step: Step, degree: int) -> int:
    return min(math.comb(step.input_size**2 + degree - 1, degree), HUGE)


def _factor_cost(step: Step, rank: int, rows: int = 1) -> tuple[float, int]:
    """Return the time to inject factors of a rank, and the final entries of each row."""
    growth = step.input_size * step.branches * rank
    columns = [min(growth**done, HUGE) for done in range(1, step.injections + 1)]
    return step.seconds(rows * sum(columns) / step.input_size), step.node_size * columns[-1]


def _through_povm(compile: Callable[[], Array], step: Step) -> Evaluator:
    return partial(povm_chunks, compile(), step.injections)


def _evolve_factors(step: Step, states: Array) -> Iterator[Array]:
    factors = state_factors(states) if states.ndim == 3 else states[:, :, None]
    for rows in row_chunks(len(states), 48 * _factor_cost(step, factors.shape[2])[1]):
        nodes = ground_state(step.node_size, 1)
        for _ in range(step.injections):
            nodes = step.inject(nodes, factors[rows])
        yield step.by_outcome(nodes.real**2 + nodes.imag**2).sum(axis=2)


def _evolve_density_matrices(step: Step, states: Array) -> Iterator[Array]:
    for rows in row_chunks(len(states), 64 * step.size**2):
        nodes = ground_state(step.node_size, step.node_size)
        for _ in range(step.injections):
            joint = step.evolve(tensor_product(nodes, _matrices(states[rows])))
            nodes = step.trace_inputs(joint)
        yield np.real(step.outcome_weights(joint))
