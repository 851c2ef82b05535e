"""Probabilities for a whole sweep from a small grid of its angles.

An angle that enters n rotation gates makes every probability a trigonometric polynomial of degree
n in it, whatever noise follows those gates. So 2n + 1 values of each angle determine all others.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression, ParameterVector

from qelm_qiskit.circuits.instructions import angle_values
from qelm_qiskit.support.checks import MAX_BYTES, Array, row_chunks

_ROTATIONS = {"p", "cp", "rx", "ry", "rz", "rxx", "ryy", "rzz", "rzx", "u", "u1", "u2", "u3"}
_CHECKED_ROWS = 3
TOLERANCE = 2e-10


def name_angles(circuit: QuantumCircuit, values: Array) -> tuple[QuantumCircuit, Array]:
    """Make each distinct angle expression a parameter of its own, and return their values."""
    expressions = list(_count_angles(circuit))
    names = dict(zip(expressions, ParameterVector("angle", len(expressions)), strict=True))
    renamed = circuit.copy_empty_like()
    renamed.global_phase = 0
    for instruction in circuit.data:
        if instruction.is_parameterized():
            operation = instruction.operation.copy()
            operation.params = [names.get(angle, angle) for angle in operation.params]
            instruction = instruction.replace(operation=operation)
        renamed.append(instruction)
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    angles = np.empty((len(values), len(expressions)))
    for column, expression in enumerate(expressions):
        angles[:, column] = angle_values(expression, columns)
    return renamed, angles


def interpolated(
    circuit: QuantumCircuit,
    angles: Array,
    evaluate: Callable[[Array], Iterator[Array]],
    num_outcomes: int,
) -> Iterator[Array]:
    """Yield what `evaluate(angles)` would, from fewer evaluations where that is exact.

    Args:
        circuit: A circuit from `name_angles`.
        angles: One row of angles per input.
        evaluate: Yields the probabilities of rows of angles, in chunks.
        num_outcomes: The length of each row of probabilities.
    """
    uses = _count_angles(circuit)
    varies = np.ptp(angles, axis=0) > 0
    degrees = [
        uses[angle] if on else 0 for angle, on in zip(circuit.parameters, varies, strict=True)
    ]
    size = math.prod(2 * degree + 1 for degree in degrees)
    periodic = all(gate.name in _ROTATIONS for gate in circuit.data if gate.is_parameterized())
    if size == 1:
        (exact,) = evaluate(angles[:1])
        yield from (
            exact.repeat(r.stop - r.start, 0) for r in row_chunks(len(angles), exact.nbytes)
        )
        return
    if periodic and size + _CHECKED_ROWS < len(angles) and 8 * size * num_outcomes < MAX_BYTES / 4:
        axes = [
            origin + np.linspace(0, 2 * np.pi, 2 * degree + 1, endpoint=False)
            for origin, degree in zip(angles[0], degrees, strict=True)
        ]
        checked = angles[np.linspace(len(angles) - 1, 1, _CHECKED_ROWS, dtype=int)]
        exact = np.concatenate([*evaluate(np.array([*product(*axes), *checked]))])
        on_grid, expected = exact[:size], exact[size:]
        # Noise that depends on the angles would break the structure, so test it on real rows.
        if np.abs(_weights(axes, checked) @ on_grid - expected).max() < TOLERANCE:
            for rows in row_chunks(len(angles), 16 * (size + num_outcomes)):
                yield _weights(axes, angles[rows]) @ on_grid
            return
    yield from evaluate(angles)


def _count_angles(circuit: QuantumCircuit) -> Counter[ParameterExpression]:
    return Counter(
        angle
        for gate in circuit.data
        if gate.is_parameterized()
        for angle in gate.params
        if isinstance(angle, ParameterExpression) and angle.parameters
    )


def _weights(axes: list[Array], angles: Array) -> Array:
    """Return each grid point's weight in each row: a product of Dirichlet kernels."""
    weights = np.ones((len(angles), 1))
    for axis, column in zip(axes, angles.T, strict=True):
        harmonics = np.arange(1, len(axis) // 2 + 1)
        waves = np.cos((column[:, None] - axis)[:, :, None] * harmonics).sum(axis=2)
        kernel = (1 + 2 * waves) / len(axis)
        weights = (weights[:, :, None] * kernel[:, None, :]).reshape(len(angles), -1)
    return weights
