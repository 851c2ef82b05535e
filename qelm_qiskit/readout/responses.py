"""The weights with the least mean error, under priors over probe states."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qelm_qiskit.quantum.polynomials import distinct_products, product_table
from qelm_qiskit.readout.denoising import Denoised
from qelm_qiskit.readout.measurement import Measurement
from qelm_qiskit.support.checks import Array
from qelm_qiskit.theory.frames import best_slopes

# With a prior for every few axes, one table of the axes' products beats a product for each prior.
_AXES_PER_PRIOR = 4


class Responses:
    """Versions of a response on the same axes, so that they share the moments of each prior."""

    def __init__(self, fits: Sequence[Denoised], probes: Array) -> None:
        basis = np.linalg.qr(np.hstack([fit.axes for fit in fits]))[0]
        self._scores = basis.T @ probes.T
        self._matrices = np.array([fit.response @ (fit.axes.T @ basis) for fit in fits])
        self._leverages = np.array([1 + ((fit.axes.T @ probes.T) ** 2).sum(axis=0) for fit in fits])

    def best(self, fit: Measurement, labels: Array, priors: Array, shots: float) -> Array:
        """Return the slopes `(versions, targets, signals)` for labels `(targets, probes)`.

        `priors` has a row for each target, or one for all.
        """
        leverage = self._leverages @ priors.T
        noise = 1 / shots + fit.systematic + leverage[:, :, None] * fit.fit_noise
        centre, weighted = priors @ self._scores.T, priors * labels
        covariance = self._second_moments(priors) - centre[:, :, None] * centre[:, None, :]
        loadings = weighted @ self._scores.T - weighted.sum(axis=1, keepdims=True) * centre
        loadings = loadings.reshape(len(priors), len(labels) // len(priors), -1).mT
        slopes = best_slopes(self._matrices[:, None], noise, loadings, shots, covariance)
        return slopes.mT.reshape(len(slopes), len(labels), len(fit.response))

    def _second_moments(self, priors: Array) -> Array:
        axes = len(self._scores)
        if 0 < axes <= _AXES_PER_PRIOR * len(priors):
            return (self._products @ priors.T).T[:, product_table(axes, 1)]
        return np.array([(rows := self._scores * root) @ rows.T for root in np.sqrt(priors)])

    @cached_property
    def _products(self) -> Array:
        return distinct_products(self._scores, 2)
