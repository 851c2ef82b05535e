"""Linear readouts of a known measurement, and the errors that they make."""

from typing import NamedTuple

import numpy as np

from qelm_qiskit.support.checks import Array

# Outcomes this rare are treated as having this probability, which keeps their weights finite.
_RARE = 1e-14


class BestReadout(NamedTuple):
    """The slopes `(outcomes, targets)` of a readout, and the variance of each target it removes."""

    slopes: Array
    explained: Array


def best_readout(response: Array, mean: Array, loadings: Array, shots: float) -> BestReadout:
    """Return the linear readout with the least mean squared error at these shots.

    Args:
        response: `(outcomes, features)`. Probabilities are `mean + response @ z`, where the
            features `z` have mean zero and unit covariance over the states.
        mean: The mean probabilities.
        loadings: `(features, targets)`. Targets are their mean plus `z @ loadings`.
        shots: Shots per state.
    """
    scale = np.sqrt(shots / np.maximum(mean, _RARE))[:, None]
    scaled = scale * response
    outcomes, features = scaled.shape
    # The multinomial covariance is diag(p) - p p^T, and its second term lies along the signal.
    signal = 1 - 1 / shots
    if outcomes <= features:
        slopes = np.linalg.solve(signal * scaled @ scaled.T + np.eye(outcomes), scaled @ loadings)
    else:
        slopes = scaled @ np.linalg.solve(signal * scaled.T @ scaled + np.eye(features), loadings)
    return BestReadout(scale * slopes, (slopes * (scaled @ loadings)).sum(axis=0))


def best_mse(probabilities: Array, labels: Array, shots: float) -> float:
    """Return the error of `best_readout` for a table of states, as a mean over targets."""
    mean, root = probabilities.mean(axis=0), np.sqrt(len(labels))
    loadings = (labels - labels.mean(axis=0)) / root
    slopes = best_readout((probabilities - mean).T / root, mean, loadings, shots).slopes
    bias, variance = error_terms(
        probabilities, slopes + labels.mean(axis=0) - mean @ slopes, labels
    )
    return bias + variance / shots


def minimum_variance_dual(basis: Array, mean: Array) -> Array:
    """Return the left inverse, transposed, of `basis` that has the least shot noise.

    Args:
        basis: Independent columns that span all probability vectors, `(outcomes, rank)`.
        mean: The probabilities of the state, or mean state, for which the noise is least.
    """
    scale = 1 / np.sqrt(np.maximum(mean, _RARE))[:, None]
    return scale * np.linalg.pinv(scale * basis).T


def error_terms(probabilities: Array, weights: Array, labels: Array) -> tuple[float, float]:
    """Return the squared bias, and the variance of one shot, as means over states and targets."""
    estimates = probabilities @ weights
    variances = probabilities @ weights**2 - estimates**2
    return float(((estimates - labels) ** 2).mean()), float(variances.mean())
