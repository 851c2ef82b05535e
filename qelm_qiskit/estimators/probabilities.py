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
        own = sizes[classes, None]
        targets = (1 + own * np.eye(len(sizes))[classes]) / (own + len(sizes))

        def loss(logarithms: Array) -> float:
            return -np.sum(targets * cls(*np.exp(logarithms)).logarithms(scores)) / len(targets)

        return cls(*np.exp(minimize(loss, [0, 0], bounds=[_LOG_BOUNDS] * 2).x).tolist())

    def logarithms(self, scores: Array) -> Array:
        """Return the log probabilities. Of two classes, the first has the opposite score."""
        scores = scores.reshape(len(scores), -1)
        if scores.shape[1] == 1:
            scores = np.hstack([-scores, scores])
        scaled = (scores + 1) / (2 * self.width)
        kept = scaled.clip(-30)  # Below this the softplus is an exponential, which would underflow.
        return log_softmax(self.power * (np.log(np.logaddexp(0, kept)) + scaled - kept), axis=1)
