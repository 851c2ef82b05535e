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

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from qelm_qiskit.readout.denoising import Denoised, denoise, noise_share
from qelm_qiskit.readout.linear import Weights, correlation_of
from qelm_qiskit.readout.measurement import Measurement
from qelm_qiskit.readout.responses import Responses
from qelm_qiskit.support.checks import Array, row_chunks

_REWEIGHTINGS = 8
# Near its optimum the worst error is flat, and a small gain there costs much bias elsewhere.
WORTHWHILE_GAIN = 0.05
# An estimate's floor is the worst among the probes that could have given it: those within this
# many standard deviations and one cell of a grid.
_SIGMAS, _GRID_POINTS = 3, 17
_NUDGE = 0.1  # The size of the added noise, as a share of the fit's own.
_T = TypeVar("_T")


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

    @property
    def total(self) -> Array:
        """The whole squared error."""
        return self.floor + self.scatter


@dataclass(frozen=True, eq=False)
class Inversion:
    """A measurement, and targets on a set of probe states.

    Attributes:
        method: `"auto"`, `"bayes"` or `"unbiased"`.
        measurement: The measurement.
        probes: The features of each probe, `(probes, features)`.
        shares: How much each probe counts in a mean over them.
        labels: The true values there, `(targets, probes)`.
        coefficients: The targets' coefficients on the features, `(features, targets)`.
        remainder: Each target's variance that no state explains.
    """

    method: str
    measurement: Measurement
    probes: Array
    shares: Array
    labels: Array
    coefficients: Array
    remainder: Array
    # The results for the latest number of shots.
    _errors: dict[float, Errors] = field(default_factory=dict, init=False)
    _weights: dict[float, Weights] = field(default_factory=dict, init=False)

    @property
    def mean(self) -> Array:
        """Typical frequencies."""
        return self.measurement.mean

    def at(self, shots: float) -> Weights:
        """Return the weights for rows with these shots."""
        return _latest(self._weights, shots, self._find_weights)

    def errors(self, shots: float) -> Errors:
        """Return the method's weights at these shots, and their errors at every probe."""
        return _latest(self._errors, shots, self._find_errors)

    def worst_over_guess(self, shots: float) -> Array:
        """Return each target's worst squared error, over that of guessing its middle value."""
        errors, guess = self.errors(shots), np.ptp(self.labels, axis=1) ** 2 / 4
        return errors.total.max(axis=1) / np.where(guess > 1e-20, guess, np.inf)

    def following(self, other: Errors, shots: float) -> Array:
        """Return the weights on outcomes for the priors and mean bias of another fit."""
        priors, solved = other.prior, np.flatnonzero(other.prior.sum(axis=1))
        slopes = np.empty((len(priors), len(self.measurement.response)))
        if len(solved) < len(priors):
            slopes = self._fitted.dual(self.measurement.fit_noise, self.coefficients)
        if len(solved):
            fits = Responses([self._fitted], self.probes)
            own = priors[solved[:1] if self.method == "bayes" else solved]  # Bayes has one for all.
            slopes[solved] = fits.best(self.measurement, self.labels[solved], own, shots)[0]
        estimates = slopes @ self._fitted.response @ self._fitted.axes.T @ self.probes.T
        priors = np.where(priors.any(axis=1, keepdims=True), priors, self.shares)
        return self._on_outcomes(
            slopes, (priors * (self.labels + other.bias - estimates)).sum(axis=1)[:, None]
        )

    def _find_weights(self, shots: float) -> Weights:
        errors, fit = self.errors(shots), self.measurement
        noise = fit.systematic + self._leverages[0] @ self.shares * fit.fit_noise
        moments = errors.bias * self.shares @ errors.bias.T
        correlation = correlation_of(moments + errors.slopes * noise @ errors.slopes.T)
        matrix = self._on_outcomes(errors.slopes, errors.offsets)
        if self.method == "bayes":
            floors = (errors.floor @ self.shares)[None]
            return Weights(matrix, np.zeros_like(floors), floors, correlation)
        estimates = self.labels + errors.bias
        grid = np.linspace(estimates.min(axis=1), estimates.max(axis=1), _GRID_POINTS)
        reach = _SIGMAS * np.sqrt((errors.total - errors.bias**2).clip(0))
        reach += (grid[1] - grid[0] + 1e-9 * np.abs(self.labels).max(axis=1))[:, None]
        near = np.abs(estimates - grid[:, :, None]) <= reach
        floors = np.where(near, errors.floor, 0).max(axis=2)
        floors = np.where(near.any(axis=2), floors, floors.max(axis=0))
        return Weights(matrix, grid, floors, correlation)

    def _find_errors(self, shots: float) -> Errors:
        chunks = row_chunks(
            len(self.labels), 128 * len(self.probes) + 64 * self._fitted.response.size
        )
        parts = zip(*(self._solve(part, shots) for part in chunks), strict=True)
        return Errors(*map(np.concatenate, parts))

    def _solve(self, part: slice, shots: float) -> Errors:
        even = self.shares[None]
        if self.method == "unbiased" or (shots == np.inf and self.measurement.exact):
            errors = self._rate(part, self._duals[:, part], even, shots)
            return errors._replace(prior=np.zeros_like(errors.prior))
        if self.method == "auto":
            return self._least_worst(part, shots)
        pair = self._responses.best(self.measurement, self.labels[part], even, shots)
        return self._rate(part, pair, even, shots)

    def _least_worst(self, part: slice, shots: float) -> Errors:
        """Try the unbiased slopes, and then the best for priors that lean to the worst probes."""
        pair, prior = self._duals[:, part], self.shares[None]
        pairs, priors, worst = [], [], []
        for attempt in range(1 + _REWEIGHTINGS):
            if attempt:
                pair = self._responses.best(self.measurement, self.labels[part], prior, shots)
            errors = self._rate(part, pair, prior, shots)
            total = errors.total
            pairs.append(pair)
            priors.append(errors.prior)
            worst.append(total.max(axis=1))
            if attempt:
                prior = prior * np.sqrt(total + 1e-100)
                prior /= prior.sum(axis=1, keepdims=True)
        first = (worst <= (1 + WORTHWHILE_GAIN) * np.min(worst, axis=0)).argmax(axis=0)
        pair = np.array(pairs)[first, :, range(len(first))].swapaxes(0, 1)
        prior = np.array([priors[attempt][target] for target, attempt in enumerate(first)])
        return self._rate(part, pair, prior, shots)._replace(prior=prior * (first > 0)[:, None])

    def _rate(self, part: slice, pair: Array, prior: Array, shots: float) -> Errors:
        """Evaluate the module's formula for slopes, given with those of the nudged response."""
        fit, slopes, labels = self.measurement, pair[0], self.labels[part]
        dual, (phantom, share) = self._duals[0, part], self._phantom
        dual_noise = dual**2 @ fit.fit_noise + 1e-300
        overlap = (slopes * dual) @ fit.fit_noise / dual_noise
        signal = self._signal(pair) - overlap[:, None] * phantom[part]
        bias = signal - labels
        offsets = -np.vecdot(prior, bias)[:, None]
        bias += offsets

        own_noise = slopes**2 @ fit.fit_noise
        left_over = own_noise - share[part] * dual_noise * overlap**2
        steady = slopes**2 @ fit.systematic + self.remainder[part]
        floor = np.array([own_noise, left_over, steady]).T @ self._leverages
        floor += bias**2
        if fit.flip_response is not None:
            floor += (slopes @ fit.flip_response @ self.probes.T) ** 2
        squares = (slopes @ fit.directions.T) ** 2 * fit.mean
        scatter = squares @ fit.directions @ fit.response @ self.probes.T
        scatter += squares.sum(axis=1)[:, None]
        scatter -= signal**2
        scatter[scatter < 0] = 0
        scatter *= 1 / shots
        return Errors(slopes, np.broadcast_to(prior, bias.shape), offsets, bias, scatter, floor)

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
    def _responses(self) -> Responses:
        return Responses([self._fitted, self._nudged[0]], self.probes)

    @cached_property
    def _leverages(self) -> Array:
        """Rows of `1 + z . z` as the parts that the weights can and cannot adjust to, and of 1."""
        scores = self.probes @ self._fitted.axes
        inside = np.vecdot(scores, scores)
        outside = np.maximum(np.vecdot(self.probes, self.probes) - inside, 0)
        return np.array([1 + inside, outside, np.ones_like(inside)])

    @cached_property
    def _phantom(self) -> tuple[Array, Array]:
        """The part of the duals' bias at each probe that is only noise, and its share."""
        bias = self._signal(self._duals) - self.labels
        bias -= (bias @ self.shares)[:, None]
        outside = self._leverages[1] @ self.shares
        chance = self._duals[0] ** 2 @ self.measurement.fit_noise * outside
        features, kept = self._fitted.axes.shape
        share = noise_share(bias**2 @ self.shares, chance, features - kept)
        return share[:, None] * bias, share


def holds_for_all_states(solver: object) -> bool:
    """Return whether a solver's error bars hold at each state, and not only on average."""
    return isinstance(solver, Inversion) and solver.method != "bayes"


def _latest(results: dict[float, _T], shots: float, find: Callable[[float], _T]) -> _T:
    """Return the result for these shots, and keep it in place of any other."""
    result = results.get(shots)
    if result is None:
        result = find(shots)
        results.clear()
        results[shots] = result
    return result
