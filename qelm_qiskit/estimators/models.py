"""A reservoir and a ridge readout, as a scikit-learn regressor and classifier."""

import math
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.estimators.base import ReservoirEstimator
from qelm_qiskit.estimators.probabilities import ProbabilityMap
from qelm_qiskit.readout.folds import Folds, group_folds, group_rows, has_repeats
from qelm_qiskit.readout.ridge import solve_ridge
from qelm_qiskit.readout.solvers import Spectrum, decompose
from qelm_qiskit.support.checks import Array, check_number

# Directions below this share of the strongest would need weights that blow up rounding error.
_WEAKEST_DIRECTION = 1e-5


class _RidgeReadout(ReservoirEstimator):
    # scikit-learn reads the settings from this signature, so it must list them all.
    def __init__(
        self,
        *,
        encoding: str | QuantumCircuit = "amplitude",
        scale: float | None = 0.7,
        num_nodes: int | None = None,
        injections: int | None = None,
        reps: int | None = None,
        reservoir: Reservoir | None = None,
        alpha: float | None = None,
        shots: int | None = None,
        backend: BackendV2 | str | None = None,
        layout: Any = None,
        allow_hardware: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            encoding=encoding,
            scale=scale,
            num_nodes=num_nodes,
            injections=injections,
            reps=reps,
            reservoir=reservoir,
            shots=shots,
            backend=backend,
            layout=layout,
            allow_hardware=allow_hardware,
            random_state=random_state,
        )
        self.alpha = alpha

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _fit_readout(self, X: Array, labels: Array) -> Array:
        """Fit the weights, and return each row's held-out prediction, `(rows, targets)`."""
        self.__dict__.pop("coef_", None)  # A fit that fails must not leave a mix of two.
        alpha = None if self.alpha is None else check_number("alpha", self.alpha)
        self._fit_reservoir(X)
        centred = self._frequencies(X)
        mean = centred.mean(axis=0)
        centred -= mean
        spectrum = decompose(centred, precise=False)
        floor = max(_WEAKEST_DIRECTION * spectrum.values.max(initial=0), 1e-12 * len(X) ** 0.5)
        kept = np.count_nonzero(spectrum.values > floor)
        spectrum = Spectrum(*(part[..., :kept] for part in spectrum))
        columns = labels.reshape(len(X), -1)
        solution, alphas = solve_ridge(spectrum, mean, columns, alpha, _folds(X))
        # The intercept is spread over frequencies that add up to the number of blocks.
        weights = solution.weights + (columns.mean(axis=0) - mean @ solution.weights) / mean.sum()
        shape = labels.shape[1:]
        self.alpha_ = alphas.reshape(shape)[()]
        self.held_out_mse_ = (solution.held_out**2).mean(axis=0).reshape(shape)[()]
        self.baseline_mse_ = labels.var(axis=0)
        self.coef_ = weights.T.reshape(*shape, -1)
        return columns - solution.held_out

    def _read_out(self, X: Any) -> Array:
        chunks = self._measure(self._checked(X))
        return np.concatenate([frequencies @ self.coef_.T for _, frequencies in chunks])


def _folds(X: Array) -> Folds | None:
    """Keep equal rows together, unless they fill a grid on which new rows will lie too."""
    groups = group_rows(X)
    if not has_repeats(groups):
        return None
    grid_points = math.prod(len(np.unique(feature)) for feature in X.T)
    return group_folds(groups) if grid_points > 2 * (int(groups.max()) + 1) else None


class QELMRegressor(MultiOutputMixin, RegressorMixin, _RidgeReadout):
    """Ridge regression on the outcome frequencies of a quantum reservoir.

    It takes the arguments of `ReservoirFeatures`, has its attributes, and adds these.

    Args:
        alpha: The ridge penalty. The default is chosen by held-out error, which takes no further
            runs. Equal rows are held out together.

    Attributes:
        coef_: Weights `(outcomes,)` or `(n_targets, outcomes)`. They include the intercept, since
            each reservoir's frequencies add up to 1.
        alpha_: The penalty of each target.
        held_out_mse_: Each target's held-out error on the training rows.
        baseline_mse_: Each target's error from guessing the mean.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit `X` `(n_samples, n_features)` to `y` `(n_samples,)` or `(n_samples, n_targets)`."""
        X, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self._fit_readout(X, np.asarray(y, dtype=float))
        return self

    def predict(self, X: Any) -> Array:
        """Return estimates, shaped like the `y` of `fit`."""
        return self._read_out(X)


class QELMClassifier(ClassifierMixin, _RidgeReadout):
    """Classification by ridge regression on a quantum reservoir's frequencies.

    Each class is fitted as +1 against -1 for the rest. The arguments and attributes are those of
    `QELMRegressor`.

    Attributes:
        classes_: The class labels.
        probability_map_: Turns scores into probabilities. It is fitted to held-out scores.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit `X` `(n_samples, n_features)` to the classes `y` `(n_samples,)`."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y must hold at least 2 classes, got one class: {classes[0]}.")
        signs = np.where(indices[:, None] == np.arange(len(classes)), 1.0, -1.0)
        held_out = self._fit_readout(X, signs[:, 1] if len(classes) == 2 else signs)
        self.probability_map_ = ProbabilityMap.fit(held_out, indices)
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Array:
        """Return scores `(n_samples, n_classes)`, or that of the second class if there are two."""
        return self._read_out(X)

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities `(n_samples, n_classes)`. The largest is that of `predict`."""
        scores = self.decision_function(X)
        return np.exp(self.probability_map_.logarithms(scores))

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
