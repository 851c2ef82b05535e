"""Step 2 of a readout: invert the fitted measurement, and work out the error that is left.

Weights u on the measurement's signals have, at a state with features z and true value y,

    error^2 = (offset + u . A z - y)^2          the bias
            + (shot variance at z) / N          the row's own shots
            + u . systematic . u                noise that shots do not remove
            + u . fit_noise . u * (1 + z . z)   the error of the fit
            + (u . flip_response z)^2           what failed resets leave open.

`"bayes"` minimises the mean of this over the training states. `"auto"` minimises its largest
value over probe states, by solving again with more weight on the probes that fare worst.
`"unbiased"` sets the bias to zero wherever the measurement allows.

Only a noisy A is known, which misjudges the bias in two ways:

- Weights chosen for that A seem to do better than they do, by the covariance of u with its noise
  (Stein's lemma). Solving again for an A with a little more noise measures this.
- A perfect readout seems biased along the features that its few weights cannot adjust to. The
  share of that bias which noise explains is left out, from the bias and from the fit's error.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qelm_qiskit.readout.denoising import Denoised, denoise, noise_share
from qelm_qiskit.readout.linear import Weights, correlation_of
from qelm_qiskit.readout.measurement import Measurement
from qelm_qiskit.support.checks import Array, row_chunks
from qelm_qiskit.theory.frames import best_slopes

_REWEIGHTINGS = 8
# Near its optimum the worst error is flat, and a small gain there costs much bias elsewhere.
WORTHWHILE_GAIN = 0.05
# An estimate's floor is the worst among the probes that could have given it: those within this
# many standard deviations and one cell of a grid.
_SIGMAS, _GRID_POINTS = 3, 17
_NUDGE = 0.1  # The size of the added noise, as a share of the fit's own.


class Errors(NamedTuple):
    """Slopes `(targets, signals)`, the prior that gave them, and terms `(targets, probes)`.

    The prior of the unbiased slopes is zero.
    """

    slopes: Array
    prior: Array
    offsets: Array
    bias: Array
    scatter: Array
    floor: Array


@dataclass(frozen=True, eq=False)
class Inversion:
    """A measurement, and targets on a set of probe states.

    Attributes:
        method: `"auto"`, `"bayes"` or `"unbiased"`.
        measurement: The measurement.
        probes: The features of each probe, `(probes, features)`.
        labels: The true values there, `(targets, probes)`.
        coefficients: The targets' coefficients on the features, `(features, targets)`.
        remainder: Each target's variance that no state explains.
    """

    method: str
    measurement: Measurement
    probes: Array
    labels: Array
    coefficients: Array
    remainder: Array
    _solved: dict[float, Errors] = field(default_factory=dict, init=False)

    @property
    def mean(self) -> Array:
        """Typical frequencies."""
        return self.measurement.mean

    def at(self, shots: float) -> Weights:
        """Return the weights for rows with these shots."""
        errors, fit = self.errors(shots), self.measurement
        noise = fit.systematic + self._leverages[0].mean() * fit.fit_noise
        moments = errors.bias @ errors.bias.T / len(self.probes)
        correlation = correlation_of(moments + errors.slopes * noise @ errors.slopes.T)
        matrix = self._on_outcomes(errors.slopes, errors.offsets)
        if self.method == "bayes":
            floors = errors.floor.mean(axis=1)[None]
            return Weights(matrix, np.zeros_like(floors), floors, correlation)
        estimates = self.labels + errors.bias
        grid = np.linspace(estimates.min(axis=1), estimates.max(axis=1), _GRID_POINTS)
        reach = _SIGMAS * np.sqrt((errors.floor + errors.scatter - errors.bias**2).clip(0))
        reach += (grid[1] - grid[0] + 1e-9 * np.abs(self.labels).max(axis=1))[:, None]
        near = np.abs(estimates - grid[:, :, None]) <= reach
        floors = np.where(near, errors.floor, 0).max(axis=2)
        floors = np.where(near.any(axis=2), floors, floors.max(axis=0))
        return Weights(matrix, grid, floors, correlation)

    def errors(self, shots: float) -> Errors:
        """Return the method's weights at these shots, and their errors at every probe."""
        if shots not in self._solved:
            chunks = row_chunks(
                len(self.labels), 16 * self._fitted.response.shape[1] * len(self.probes)
            )
            parts = zip(*(self._solve(part, shots) for part in chunks), strict=True)
            self._solved.clear()
            self._solved[shots] = Errors(*map(np.concatenate, parts))
        return self._solved[shots]

    def worst_over_guess(self, shots: float) -> Array:
        """Return each target's worst squared error, over that of guessing its middle value."""
        errors, guess = self.errors(shots), np.ptp(self.labels, axis=1) ** 2 / 4
        return (errors.floor + errors.scatter).max(axis=1) / np.where(guess > 1e-20, guess, np.inf)

    def following(self, other: Errors, shots: float) -> Array:
        """Return the weights on outcomes for the priors and mean bias of another fit."""
        priors, solved = other.prior, np.flatnonzero(other.prior.sum(axis=1))
        slopes = np.empty((len(priors), len(self.measurement.response)))
        if len(solved) < len(priors):
            slopes = self._fitted.dual(self.measurement.fit_noise, self.coefficients)
        slopes[solved] = self._best(self._fitted, solved, priors[solved], shots)
        estimates = slopes @ self._fitted.response @ (self.probes @ self._fitted.axes).T
        priors = np.where(priors.any(axis=1, keepdims=True), priors, 1 / len(self.probes))
        return self._on_outcomes(
            slopes, (priors * (self.labels + other.bias - estimates)).sum(axis=1)[:, None]
        )

    def _solve(self, part: slice, shots: float) -> Errors:
        prior = np.full(self.labels[part].shape, 1 / len(self.probes))
        unbiased = self._rate(part, self._duals[:, part], prior, shots)._replace(prior=0 * prior)
        if self.method == "unbiased" or (shots == np.inf and self.measurement.exact):
            return unbiased
        tried = [] if self.method == "bayes" else [unbiased]
        for _ in range(_REWEIGHTINGS if tried else 1):
            pair = np.array(
                [self._best(fit, part, prior, shots) for fit in (self._fitted, self._nudged[0])]
            )
            tried.append(self._rate(part, pair, prior, shots))
            prior = prior * np.sqrt(tried[-1].floor + tried[-1].scatter + 1e-100)
            prior /= prior.sum(axis=1, keepdims=True)
        worst = np.array([(errors.floor + errors.scatter).max(axis=1) for errors in tried])
        first = (worst <= (1 + WORTHWHILE_GAIN) * worst.min(axis=0)).argmax(axis=0)
        return Errors(
            *(np.array(terms)[first, range(len(first))] for terms in zip(*tried, strict=True))
        )

    def _best(self, fit: Denoised, part: slice | Array, prior: Array, shots: float) -> Array:
        """Return the slopes with the least mean error under each target's prior over the probes."""
        scores = self.probes @ fit.axes
        leverage = prior @ (1 + np.einsum("ij,ij->i", scores, scores))
        noise = (
            1 / shots + self.measurement.systematic + leverage[:, None] * self.measurement.fit_noise
        )
        centre, labels = prior @ scores, self.labels[part]
        weighted = scores.T * prior[:, None, :]
        covariance = weighted @ scores - centre[:, :, None] * centre[:, None, :]
        loadings = weighted @ (labels - (prior * labels).sum(axis=1, keepdims=True))[:, :, None]
        return best_slopes(fit.response, noise, loadings, shots, covariance)[:, :, 0]

    def _rate(self, part: slice, pair: Array, prior: Array, shots: float) -> Errors:
        """Evaluate the module's formula for slopes, given with those of the nudged response."""
        fit, slopes, (inside, outside) = self.measurement, pair[0], self._leverages
        dual, (phantom, share) = self._duals[0, part], self._phantom
        dual_noise = dual**2 @ fit.fit_noise + 1e-300
        overlap = ((slopes * dual) @ fit.fit_noise / dual_noise)[:, None]
        bias = self._signal(pair) - overlap * phantom[part] - self.labels[part]
        offsets = -(prior * bias).sum(axis=1, keepdims=True)
        bias += offsets

        own_noise = (slopes**2 @ fit.fit_noise)[:, None]
        left_over = own_noise - (share[part] * dual_noise)[:, None] * overlap**2
        floor = bias**2 + own_noise * inside + left_over * outside
        floor += (slopes**2 @ fit.systematic + self.remainder[part])[:, None]
        if fit.flip_response is not None:
            floor += (slopes @ fit.flip_response @ self.probes.T) ** 2
        squares = (slopes @ fit.directions.T) ** 2 * fit.mean
        second = (
            squares.sum(axis=1)[:, None] + squares @ fit.directions @ fit.response @ self.probes.T
        )
        scatter = (second - (self.labels[part] + bias - offsets) ** 2).clip(0) / shots
        return Errors(slopes, prior, offsets, bias, scatter, floor)

    def _signal(self, pair: Array) -> Array:
        """Return `u . A z` at each probe, less what choosing u for the fit's noise adds to it."""
        flattery = (pair[1] - pair[0]) @ self._nudged[1] / _NUDGE
        flattery += pair[0] @ self._fitted.absorbed
        return (pair[0] @ self.measurement.response - flattery) @ self.probes.T

    def _on_outcomes(self, slopes: Array, offsets: Array) -> Array:
        matrix = self.measurement.directions @ slopes.T
        return matrix + offsets.T - self.mean @ matrix

    @cached_property
    def _fitted(self) -> Denoised:
        fit = self.measurement
        return denoise(fit.response, fit.fit_noise, fit.num_signals)

    @cached_property
    def _nudged(self) -> tuple[Denoised, Array]:
        fit = self.measurement
        noise = np.random.default_rng(0).standard_normal(fit.response.shape)
        noise *= np.sqrt(fit.fit_noise)[:, None]
        response = fit.response + _NUDGE * noise
        return denoise(response, fit.fit_noise, fit.num_signals, self._fitted), noise

    @cached_property
    def _duals(self) -> Array:
        fits, noise = (self._fitted, self._nudged[0]), self.measurement.fit_noise
        return np.array([fit.dual(noise, self.coefficients) for fit in fits])

    @cached_property
    def _leverages(self) -> tuple[Array, Array]:
        """`1 + z . z` at each probe, as the parts that the weights can and cannot adjust to."""
        inside = ((self.probes @ self._fitted.axes) ** 2).sum(axis=1)
        return 1 + inside, ((self.probes**2).sum(axis=1) - inside).clip(0)

    @cached_property
    def _phantom(self) -> tuple[Array, Array]:
        """The part of the duals' bias at each probe that is only noise, and its share."""
        bias = self._signal(self._duals) - self.labels
        bias -= bias.mean(axis=1, keepdims=True)
        chance = self._duals[0] ** 2 @ self.measurement.fit_noise * self._leverages[1].mean()
        features, kept = self._fitted.axes.shape
        share = noise_share(bias.var(axis=1), chance, features - kept)
        return share[:, None] * bias, share


def holds_for_all_states(solver: object) -> bool:
    """Return whether a solver's error bars hold at each state, and not only on average."""
    return isinstance(solver, Inversion) and solver.method != "bayes"
