"""Linear readouts of a known measurement, and the errors that they make."""

import numpy as np

from qelm_qiskit.support.checks import Array

# Outcomes this rare are treated as having this probability, which keeps their weights finite.
_RARE = 1e-14


def shot_noise(mean: Array, shots: float = 1) -> Array:
    """Return the `noise` of `best_slopes` for outcomes with these mean probabilities."""
    return np.maximum(mean, _RARE) / shots


def best_slopes(
    response: Array, noise: Array, loadings: Array, shots: float, prior: Array | None = None
) -> Array:
    """Return the slopes `(outcomes, targets)` of the linear readout with the least mean error.

    Let frequencies be `mean + A z + noise`, for features `z` of mean zero and covariance `S`.
    Minimising the mean of `(w . (f - mean) - y)^2` over states and shots gives

        w = ((1 - 1/N) A S A^T + diag(noise))^-1 A C.

    The factor `1 - 1/N` is the `-p p^T / N` of the multinomial covariance. Arrays may be stacks.

    Args:
        response: `A`, of shape `(outcomes, features)`.
        noise: The variance of each outcome's frequency.
        loadings: `C`, the covariance of features and targets, `(features, targets)`.
        shots: `N`.
        prior: `S`. The default is the identity.
    """
    scale = noise[..., None] ** -0.5
    scaled = scale * response
    spread = (1 - 1 / shots) * (scaled if prior is None else scaled @ prior)
    outcomes, features = scaled.shape[-2:]
    if outcomes <= features:
        return scale * np.linalg.solve(spread @ scaled.mT + np.eye(outcomes), scaled @ loadings)
    return scale * (scaled @ np.linalg.solve(spread.mT @ scaled + np.eye(features), loadings))


def minimum_variance_dual(response: Array, noise: Array) -> Array:
    """Return the limit of `best_slopes` for a boundless prior: no bias, and then least noise.

    It is `diag(noise)^-1 A (A^T diag(noise)^-1 A)^-1`, for independent columns of `A`.
    """
    scale = noise[:, None] ** -0.5
    return scale * np.linalg.pinv(scale * response).T


def best_mse(probabilities: Array, labels: Array, shots: float) -> float:
    """Return the error of `best_slopes` for a table of states, as a mean over targets."""
    mean, root = probabilities.mean(axis=0), np.sqrt(len(labels))
    loadings = (labels - labels.mean(axis=0)) / root
    slopes = best_slopes((probabilities - mean).T / root, shot_noise(mean, shots), loadings, shots)
    bias, variance = error_terms(
        probabilities, slopes + labels.mean(axis=0) - mean @ slopes, labels
    )
    return bias + variance / shots


def error_terms(probabilities: Array, weights: Array, labels: Array) -> tuple[float, float]:
    """Return the squared bias, and the variance of one shot, as means over states and targets."""
    estimates = probabilities @ weights
    variances = probabilities @ weights**2 - estimates**2
    return float(((estimates - labels) ** 2).mean()), float(variances.mean())
