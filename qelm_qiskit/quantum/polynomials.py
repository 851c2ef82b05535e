"""Coordinates in which everything that n injections can give is linear.

A state's coordinates `x` are its components along the orthonormal Pauli operators, in the order of
`qiskit.quantum_info.pauli_basis`. Its monomials `phi(x)` are the components of its n-th tensor
power in an orthonormal basis of symmetric tensors, so dot products of coefficients are
Hilbert-Schmidt products of operators. Monomials are in colexicographic order.
"""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from qelm_qiskit.support.checks import Array, check_integer, check_size, read_only

_PAULIS = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1j, 1j, 0], [1, 0, 0, -1]]) / np.sqrt(2)


def polynomial_dimension(num_inputs: int, injections: int) -> int:
    """Return the number of independent polynomials that the injections reach (eq. 28)."""
    variables = 4 ** check_integer("num_inputs", num_inputs, maximum=64)
    injections = check_integer("injections", injections)
    return math.comb(variables + injections - 1, injections)


def pauli_coordinates(operators: Array) -> Array:
    """Return the coordinates `(n, d*d)` of Hermitian operators `(n, d, d)`."""
    count, num_qubits = len(operators), operators.shape[-1].bit_length() - 1
    paired = [axis for qubit in range(1, num_qubits + 1) for axis in (qubit, qubit + num_qubits)]
    tensor = operators.reshape(count, *(2, 2) * num_qubits).transpose(*paired, 0)
    for _ in range(num_qubits):
        tensor = tensor.reshape(4, -1).T @ _PAULIS.conj().T
    return np.ascontiguousarray(tensor.reshape(count, -1).real)


def pauli_operators(coordinates: Array) -> Array:
    """Return the Hermitian operators `(n, d, d)` with the given coordinates `(n, d*d)`."""
    count, num_qubits = len(coordinates), coordinates.shape[-1].bit_length() // 2
    tensor = coordinates.T
    for _ in range(num_qubits):
        tensor = tensor.reshape(4, -1).T @ _PAULIS
    rows_first = [*range(1, 2 * num_qubits, 2), *range(2, 2 * num_qubits + 1, 2)]
    tensor = tensor.reshape(count, *(2, 2) * num_qubits).transpose(0, *rows_first)
    return tensor.reshape(count, 2**num_qubits, 2**num_qubits)


def monomials(states: Array, degree: int) -> Array:
    """Return `phi` for each state, with shape `(n, polynomial_dimension)`."""
    return monomials_of(pauli_coordinates(states), degree)


def monomials_of(coordinates: Array, degree: int) -> Array:
    """Return the monomials of any coordinates `(n, variables)`."""
    entries = len(coordinates) * math.comb(coordinates.shape[1] + degree - 1, degree)
    check_size("The states' monomials", 32 * entries, "Use fewer states or injections.")
    products = distinct_products(coordinates.T, degree)
    products *= monomial_norms(coordinates.shape[1], degree)[:, None]
    return products.T


def distinct_products(variables: Array, degree: int) -> Array:
    """Return each product of `degree` rows once, in the order of the monomials."""
    products = variables = variables.copy()  # Its rows are now contiguous.
    for lower in range(1, degree):
        starts = [math.comb(last + lower, lower + 1) for last in range(len(variables) + 1)]
        factors, products = products, np.empty((starts[-1], variables.shape[1]), variables.dtype)
        for row, (start, stop) in zip(variables, pairwise(starts), strict=True):
            np.multiply(factors[: stop - start], row, out=products[start:stop])
    return products


def to_coefficients(operators: Array, dimension: int, degree: int) -> Array:
    """Return `c` with `Tr(O rho^(x)n) = c . phi(rho)` for operators on n copies of a state."""
    return symmetrise(pauli_coordinates(operators), dimension**2, degree)


def symmetrise(tensors: Array, variables: int, degree: int) -> Array:
    """Return the coefficients on monomials of linear forms `(n, variables**degree)` on copies."""
    monomial, weight = _symmetric_basis(variables, degree)
    size = len(monomial_norms(variables, degree))
    slots = monomial + size * np.arange(len(tensors))[:, None]
    return np.bincount(slots.ravel(), (tensors * weight).ravel()).reshape(-1, size)


def to_operators(coefficients: Array, dimension: int, degree: int) -> Array:
    """Invert `to_coefficients`, giving operators that treat all copies alike."""
    monomial, weight = _symmetric_basis(dimension**2, degree)
    return pauli_operators(coefficients[:, monomial] * weight)


@lru_cache(maxsize=32)
def monomial_norms(variables: int, degree: int) -> Array:
    """Return the square root of each monomial's multinomial coefficient."""
    if degree == 1:
        return read_only(np.ones(variables))
    orderings = np.repeat(monomial_norms(variables, degree - 1) ** 2, variables)
    return read_only(np.sqrt(np.bincount(product_table(variables, degree - 1).ravel(), orderings)))


@lru_cache(maxsize=16)
def product_table(variables: int, degree: int) -> Array:
    """Return, for each monomial of a degree and each variable, the index of their product."""
    if degree == 0:
        return read_only(np.arange(variables)[None])
    # In this order, the monomials whose last variable is `last` are a block, made from the first
    # few monomials of one degree less.
    lower, blocks = product_table(variables, degree - 1), []
    starts = np.array([math.comb(last + degree, degree + 1) for last in range(variables)])
    for last in range(variables):
        first, size = math.comb(last + degree - 1, degree), math.comb(last + degree - 1, degree - 1)
        own = np.arange(first, first + size)[:, None]
        blocks.append(np.hstack([starts[last] + lower[:size, :last], starts[last:] + own]))
    return read_only(np.concatenate(blocks))


@lru_cache(maxsize=4)
def _symmetric_basis(variables: int, degree: int) -> tuple[Array, Array]:
    """Return the monomial of each product of Paulis on the copies, and its weight in it."""
    monomial: Array = np.zeros(1, dtype=int)
    for lower in range(degree):
        monomial = product_table(variables, lower)[monomial].ravel()
    return read_only(monomial), read_only(1 / monomial_norms(variables, degree)[monomial])
