"""Exact outcome probabilities, by whichever route is cheapest for the work at hand."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from qelm_qiskit.quantum.polynomials import monomials
from qelm_qiskit.quantum.states import all_pure, state_factors
from qelm_qiskit.support.checks import MAX_BYTES, Array, check_size, row_chunks
from qelm_qiskit.theory.compilation import compile_from_isometry, compile_from_monomials
from qelm_qiskit.theory.step import (
    SECONDS_PER_ENTRY,
    SECONDS_PER_PRODUCT,
    Step,
    ground_state,
    tensor_product,
)

# Sizes are capped here, far past any limit, so that the estimates stay finite floats.
_HUGE = 2**200


class Compiler(NamedTuple):
    """A way to compute A, with its estimated cost."""

    seconds: float
    num_bytes: int
    compile: Callable[[Step], Array]


class Route(NamedTuple):
    """A way to compute the probabilities of a batch of states, in chunks of rows."""

    seconds: float
    num_bytes: int
    chunks: Callable[[Step, Array], Iterator[Array]]


def compile_povm(step: Step) -> Array:
    """Return A, of shape `(outcomes, monomials)`."""
    compiler = min(compilers(step), key=_rank)
    check_size(
        "Computing the effective POVM", compiler.num_bytes, "Use fewer qubits or injections."
    )
    return compiler.compile(step)


def cheapest_route(step: Step, states: Array) -> Route:
    """Return the fastest route within the size limit, or else the smallest."""
    return min(routes(step, states), key=_rank)


def compilers(step: Step) -> list[Compiler]:
    """List the ways to compute A."""
    m, n, outcomes = step.input_size, step.injections, step.num_outcomes
    counts = [_count_monomials(step, degree) for degree in range(n + 1)]
    seconds, entries = _factor_cost(step, m)
    basis_states = min(m**n, _HUGE)
    seconds += entries * basis_states * SECONDS_PER_PRODUCT
    seconds += outcomes * basis_states**2 * SECONDS_PER_ENTRY * (2 + math.log2(basis_states))
    matrix_bytes = 16 * (outcomes + 2 * m**2) * counts[n]  # With the tables that index monomials.
    isometry = Compiler(
        seconds, 48 * entries + 80 * basis_states**2 + matrix_bytes, compile_from_isometry
    )
    evolutions = sum(counts[1:]) / 2
    stored = sum(counts[max(n - 2, 0) : n]) * step.node_size**2
    carried = Compiler(
        step.seconds(2 * step.size * evolutions)
        + evolutions * step.size**2 * 6 * SECONDS_PER_ENTRY,
        8 * stored + 128 * step.size**2 + matrix_bytes,
        compile_from_monomials,
    )
    return [isometry, carried]


def routes(step: Step, states: Array) -> list[Route]:
    """List the ways to compute the probabilities of checked states."""
    rows = len(states)
    per_monomial = SECONDS_PER_ENTRY + step.num_outcomes * SECONDS_PER_PRODUCT / 4
    evaluation = rows * _count_monomials(step, step.injections) * per_monomial
    compiled = [
        Route(seconds + evaluation, num_bytes, partial(_through_povm, compile))
        for seconds, num_bytes, compile in compilers(step)
    ]
    seconds, entries = _factor_cost(step, 1 if all_pure(states) else step.input_size, rows)
    factors = Route(seconds, 48 * entries, _evolve_factors)
    evolutions = rows * step.injections
    matrices = Route(
        step.seconds(2 * step.size * evolutions) + evolutions * step.size**2 * SECONDS_PER_ENTRY,
        64 * step.size**2,
        _evolve_density_matrices,
    )
    return [*compiled, factors, matrices]


def povm_chunks(matrix: Array, degree: int, states: Array) -> Iterator[Array]:
    """Yield `A phi(x)` for checked states, in chunks of rows."""
    for rows in row_chunks(len(states), 24 * sum(matrix.shape), budget=max(2**23, matrix.nbytes)):
        yield monomials(states[rows], degree) @ matrix.T


def factor_probabilities(step: Step, factors: Array) -> Array:
    """Return the probabilities of the states `F F^dagger`, for factors `(rows, d, rank)`."""
    nodes = ground_state(step.node_size, 1)
    for _ in range(step.injections):
        nodes = step.inject(nodes, factors)
    return step.by_outcome(nodes.real**2 + nodes.imag**2).sum(axis=2)


def _rank(option: Compiler | Route) -> tuple[int, float]:
    return max(option.num_bytes, MAX_BYTES), option.seconds


def _count_monomials(step: Step, degree: int) -> int:
    return min(math.comb(step.input_size**2 + degree - 1, degree), _HUGE)


def _factor_cost(step: Step, rank: int, rows: int = 1) -> tuple[float, int]:
    """Return the time to inject factors of a rank, and the final entries of each row."""
    growth = step.input_size * step.branches * rank
    columns = [min(growth**done, _HUGE) for done in range(1, step.injections + 1)]
    return step.seconds(rows * sum(columns) / step.input_size), step.node_size * columns[-1]


def _through_povm(compile: Callable[[Step], Array], step: Step, states: Array) -> Iterator[Array]:
    return povm_chunks(compile(step), step.injections, states)


def _evolve_factors(step: Step, states: Array) -> Iterator[Array]:
    factors = state_factors(states)
    for rows in row_chunks(len(states), 48 * _factor_cost(step, factors.shape[2])[1]):
        yield factor_probabilities(step, factors[rows])


def _evolve_density_matrices(step: Step, states: Array) -> Iterator[Array]:
    for rows in row_chunks(len(states), 64 * step.size**2):
        nodes = ground_state(step.node_size, step.node_size)
        for _ in range(step.injections):
            joint = step.evolve(tensor_product(nodes, states[rows]))
            nodes = step.trace_inputs(joint)
        yield np.real(step.outcome_weights(joint))
