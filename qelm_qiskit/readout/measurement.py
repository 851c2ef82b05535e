"""Step 1 of a readout: fit the measurement, `frequencies = mean + A z + noise`.

The features `z` are a state's monomials, made uncorrelated and of unit variance over the rows
that are fitted. Each column of `A` then has an independent error, of variance `noise / rows`.
Frequencies are divided by the root of their mean, so N shots give every direction noise 1/N.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from qelm_qiskit.data.calibration import TETRAHEDRON, Calibration
from qelm_qiskit.quantum.polynomials import distinct_products, symmetrise
from qelm_qiskit.readout.solvers import PRECISE_SHOTS, decompose, positive_eigenpairs
from qelm_qiskit.support.checks import Array, read_only

# Residuals count as systematic error once shot noise could not give them by chance.
_SIGMAS = 4
_ROUNDING_NOISE = 1e-24


class Measurement(NamedTuple):
    """A fitted measurement, along directions in which its noise is uncorrelated.

    Attributes:
        mean: The frequencies at `z = 0`.
        directions: `(outcomes, m)`. Frequencies times these give the m scaled signals.
        response: `A` for those signals, `(m, features)`.
        systematic: Each signal's variance that no number of shots removes.
        fit_noise: The variance of each entry in each row of `response`.
        flip_response: How much of `response` is owed to undoing the calibration's own flips.
    """

    mean: Array
    directions: Array
    response: Array
    systematic: Array
    fit_noise: Array
    flip_response: Array | None = None

    @property
    def num_signals(self) -> int:
        """How many frequencies can vary, counting those that `directions` leaves out."""
        return int(np.count_nonzero(_scale(self.mean))) - 1

    @property
    def exact(self) -> bool:
        """Whether the fit has no noise but rounding error."""
        return bool(self.fit_noise.max(initial=0) <= _ROUNDING_NOISE)


def fit_calibration(calibration: Calibration) -> Measurement:
    """Fit calibration rows. Their features are orthogonal, so least squares is an average."""
    variables, copies = 4**calibration.num_inputs, calibration.injections
    mean = calibration.frequencies.mean(axis=0)
    scale = _scale(mean)
    forms = _average_over_corners(calibration.frequencies * scale)
    kept = np.ones(1)
    for flip in calibration.flips.ravel():  # A flip reverses X, Y and Z, and leaves I alone.
        kept = np.kron([1, *[1 - 2 * flip] * 3], kept)
    response, flipped = (
        symmetrise(part, variables, copies)[:, 1:] for part in (forms, forms * (1 - kept))
    )
    basis = decompose(response).left
    noise = np.mean(1 / calibration.shots) / len(calibration)
    return Measurement(
        mean=mean,
        directions=scale[:, None] * basis,
        response=basis.T @ response,
        systematic=np.zeros(basis.shape[1]),
        fit_noise=np.full(basis.shape[1], max(noise, _ROUNDING_NOISE)),
        flip_response=basis.T @ flipped if calibration.flips.any() else None,
    )


def polynomials_from_corners(labels: Array, num_inputs: int, injections: int) -> Array:
    """Return the coefficients on monomials of targets with these labels on calibration rows."""
    forms = symmetrise(_average_over_corners(labels), 4**num_inputs, injections)
    return (forms * monomial_units(num_inputs, injections)).T


def fit_states(
    frequencies: Array, shots: Array, features: Array, num_states: int, systematic: float = 0.0
) -> tuple[Measurement, Array, Array]:
    """Fit rows with known states by weighted least squares.

    The origin and the matrix that follow the measurement give `z = (features - origin) @ matrix`.

    Args:
        frequencies: Shape `(rows, outcomes)`.
        shots: Shape `(rows,)`.
        features: The states' monomials, or any well-conditioned linear function of them.
        num_states: How many different states the rows hold. Repeats share a systematic error.
        systematic: The level of systematic error, which limits the weight that shots earn a row.
    """
    rows, unequal = len(shots), shots.min() < shots.max()
    weights = 1 / (1 / shots + systematic) if unequal else np.ones(rows)
    weights /= weights.sum()
    mean, origin = weights @ frequencies, weights @ features
    scale, root = _scale(mean), np.sqrt(weights)[:, None]
    centred = (features - origin) * root
    spreads, axes = positive_eigenpairs(centred.T @ centred)
    whiten = axes / np.sqrt(spreads)
    # Centred features see nothing of the mean, which spares a centred copy of the frequencies.
    response = scale[:, None] * ((centred * root).T @ frequencies).T @ whiten
    variance = (np.einsum("i,ij,ij->j", weights, frequencies, frequencies) - mean**2) @ scale**2

    # Shot noise leaves this much unexplained: 1/N in each direction, less what the signal takes.
    size, free = int(np.count_nonzero(scale)) - 1, 1 - (len(spreads) + 1) / rows
    shot_noise, explained = weights @ (1 / shots), (response**2).sum()
    power = max(explained - shot_noise * size * len(spreads) / rows, 0)
    expected = free * shot_noise * max(size - power, 0)
    margin = 1 + _SIGMAS * np.sqrt(2 / max(free * rows * size, 1))
    if free * rows > 1 and variance - explained > margin * expected + 1e-12:
        signal = (frequencies - mean) * scale * root
        residuals = signal - centred @ (whiten @ response.T)
        basis, excess = _systematic_error(signal, residuals, size, free)
        if num_states > len(spreads) + 2:
            excess *= free / (1 - (len(spreads) + 1) / num_states)
        excess = (excess - shot_noise).clip(0)
        if unequal and not systematic and excess.any():
            return fit_states(frequencies, shots, features, num_states, excess.sum() / size)
    else:
        basis = decompose(response, precise=bool(shot_noise * PRECISE_SHOTS < 1)).left
        excess = np.zeros(basis.shape[1])
    measurement = Measurement(
        mean=mean,
        directions=scale[:, None] * basis,
        response=basis.T @ response,
        systematic=excess,
        fit_noise=np.maximum(shot_noise / rows + excess / num_states, _ROUNDING_NOISE),
    )
    return measurement, origin, whiten


def _systematic_error(
    signal: Array, residuals: Array, size: int, free: float
) -> tuple[Array, Array]:
    """Return the residuals' axes and variances, evened out by Ledoit and Wolf's rule."""
    basis = decompose(signal, precise=False).right
    variances, turn = np.linalg.eigh((residuals @ basis).T @ (residuals @ basis))
    level = variances.sum() / size
    structure = (variances**2).sum() - size * level**2
    scatter = ((residuals**2).sum(axis=1) ** 2).sum() - (variances**2).sum() / len(residuals)
    blend = np.clip(scatter / free / max(structure, 1e-300), 0, 1)
    return basis @ turn, ((1 - blend) * variances + blend * level) / free


def _scale(mean: Array) -> Array:
    seen = mean > 1e-14
    return seen / np.sqrt(np.where(seen, mean, 1))


def _average_over_corners(table: Array) -> Array:
    """Return the mean of each column times each product of the qubits' `(1, sqrt(3) r)`."""
    corners = np.column_stack([np.ones(4), np.sqrt(3) * TETRAHEDRON]) / 4
    tensor = table
    for _ in range(len(table).bit_length() // 2):
        tensor = tensor.reshape(4, -1).T @ corners
    return tensor.reshape(table.shape[::-1])


@cache
def monomial_units(num_inputs: int, injections: int) -> Array:
    """Return the factor from each monomial to its product of `(1, sqrt(3) r)`."""
    units: Array = np.ones((1, 1))
    for _ in range(num_inputs):
        units = np.kron(units, np.sqrt([2, 6, 6, 6]))
    return read_only(distinct_products(units.T, injections)[:, 0])
