"""From a classifier's least-squares scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from qelm_qiskit.support.checks import Array

# Scores are of order 1. Within these bounds, classes keep their order even where scores say little.
_LOG_BOUNDS = (-7.0, 7.0)


@dataclass(frozen=True)
class ProbabilityMap:
    """Probabilities in proportion to `softplus(q / width) ** power`, where `q = (score + 1) / 2`.

    Least squares makes q an estimate of a class's probability, but one that can be negative. The
    softplus keeps it positive, and the power undoes the ridge's shrinking. Both keep the order of
    the classes. A large width makes this a softmax of the scores.
    """

    width: float
    power: float

    @classmethod
    def fit(cls, scores: Array, classes: Array) -> "ProbabilityMap":
        """Return the map with the least log loss on held-out scores.

        As in Platt's scaling, labels are softened by the rule of succession, so that a few rows
        without a mistake do not give certainty.
        """
        sizes = np.bincount(classes)
        own = sizes[classes]
        targets = (1 + own * (np.arange(len(sizes))[:, None] == classes)) / (own + len(sizes))
        chances = _chances(scores)

        def loss_and_gradient(logarithms: Array) -> tuple[float, Array]:
            width, power = np.exp(logarithms)
            scaled = chances / width
            logits, slopes = _log_softplus(scaled)
            found = log_softmax(power * logits, axis=0)
            pull = power * (np.exp(found) - targets)
            gradient = np.array([-np.vdot(pull, slopes * scaled), np.vdot(pull, logits)])
            return -np.vdot(targets, found) / len(classes), gradient / len(classes)

        best = minimize(loss_and_gradient, [0, 0], jac=True, bounds=[_LOG_BOUNDS] * 2)
        return cls(*np.exp(best.x).tolist())

    def logarithms(self, scores: Array) -> Array:
        """Return the log probabilities `(rows, classes)`."""
        return log_softmax(self.power * _log_softplus(_chances(scores) / self.width)[0], axis=0).T


def _chances(scores: Array) -> Array:
    """Return q as `(classes, rows)`. Of two classes, the first has the opposite score."""
    scores = scores.reshape(len(scores), -1).T
    both = np.vstack([-scores, scores]) if len(scores) == 1 else np.ascontiguousarray(scores)
    return (both + 1) / 2


def _log_softplus(values: Array) -> tuple[Array, Array]:
    """Return `log(log(1 + exp(values)))` and its derivative."""
    kept = values.clip(-30)  # Below this the softplus is an exponential, which would underflow.
    softplus = np.logaddexp(0, kept)
    return np.log(softplus) + values - kept, np.exp(kept - softplus) / softplus
