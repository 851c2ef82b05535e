"""The matrix A with `p = A phi(x)`: a reservoir's effective POVM in polynomial coordinates."""

from collections.abc import Iterator

import numpy as np

from qelm_qiskit.quantum.polynomials import (
    monomial_norms,
    pauli_operators,
    product_table,
    to_coefficients,
)
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import Array, row_chunks
from qelm_qiskit.theory.step import Step, ground_state


def compile_from_isometry(step: Step) -> Array:
    """Send each basis state of all n inputs through the circuit. Best for few injections."""
    nodes = ground_state(step.node_size, 1)
    for _ in range(step.injections):
        nodes = step.inject(nodes, np.eye(step.input_size)[None])
    basis_states = step.input_size**step.injections
    isometry = step.by_outcome(nodes).reshape(step.num_outcomes, -1, basis_states)
    parts = [isometry[rows] for rows in row_chunks(step.num_outcomes, 32 * basis_states**2)]
    return np.concatenate(
        [to_coefficients(dagger(part) @ part, step.input_size, step.injections) for part in parts]
    )


def compile_from_monomials(step: Step) -> Array:
    """Carry one node operator per monomial through the injections. Best for many injections."""
    *_, matrix = compile_each_injection(step)
    return matrix


def compile_each_injection(step: Step) -> Iterator[Array]:
    """Yield A for 1, 2, ... injections of a step, each built on the work for the last."""
    variables = step.input_size**2
    paulis = pauli_operators(np.eye(variables))
    # A Hermitian H is stored as the real matrix Re H + Im H, at half the memory.
    stored = ground_state(step.node_size, step.node_size).real
    for degree in range(1, step.injections + 1):
        factors = _factor_table(variables, degree)
        count = len(factors)
        weights = np.empty((count, step.num_outcomes))
        last = degree == step.injections
        evolved = np.empty((0 if last else count, *stored.shape[1:]))
        for pairs in row_chunks((count + 1) // 2, 64 * step.size**2):
            # The channel is linear, so two Hermitian operators travel as one complex matrix.
            first = np.arange(2 * pairs.start, 2 * pairs.stop, 2)
            second = np.minimum(first + 1, count - 1)
            packed = _gather(stored, factors[first]) + 1j * _gather(stored, factors[second])
            nodes = ((1 + 1j) * packed + (1 - 1j) * packed.swapaxes(2, 3)) / 2
            joint = np.tensordot(nodes, paulis, axes=(1, 0)).swapaxes(2, 3)
            joint = step.evolve(joint.reshape(-1, step.size, step.size))
            measured = step.outcome_weights(joint)
            weights[first], weights[second] = measured.real, measured.imag
            if not last:
                nodes = step.trace_inputs(joint)
                packed = ((1 - 1j) * nodes + (1 + 1j) * nodes.swapaxes(1, 2)) / 2
                evolved[first], evolved[second] = packed.real, packed.imag
        stored = evolved
        yield weights.T / monomial_norms(variables, degree)


def _factor_table(variables: int, degree: int) -> Array:
    """Return, for each monomial and variable, the index of their quotient, or -1."""
    products = product_table(variables, degree - 1)
    factors = np.full((products.max() + 1, variables), -1)
    factors[products, np.arange(variables)] = np.arange(len(products))[:, None]
    return factors


def _gather(stored: Array, indices: Array) -> Array:
    operators = stored[indices]
    operators[indices < 0] = 0
    return operators
