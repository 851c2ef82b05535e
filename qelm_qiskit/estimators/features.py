"""A reservoir as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from qelm_qiskit.estimators.base import ReservoirEstimator
from qelm_qiskit.support.checks import Array


class ReservoirFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ReservoirEstimator):
    """Turn each row into the outcome frequencies of a quantum reservoir.

    Features are standardised, and values beyond the training range are clipped to just outside it.
    Column `k` of the result is the outcome with the value `k`.

    More features than a named encoding holds are spread over blocks. Each block has a reservoir
    of its own, and their frequencies stand side by side.

    Args:
        encoding: `"amplitude"` puts up to 63 features into the amplitudes of 1 to 6 qubits.
            `"angle"` puts up to 16 into rotations, two on each qubit. A `QuantumCircuit` gets one
            angle between -pi and pi per feature, in the order of its `parameters`.
        scale: The length of a typical row once it is scaled. Small values give smooth models, and
            large ones stand out better from shot noise. With a circuit, None passes the features
            on unchanged.
        num_nodes: Qubits beside the inputs. The default is 2 to 4, by the size of the input.
        injections: Copies of the input per shot, each of which raises the polynomial degree. The
            default is 1 to 6, by the size of the input.
        reps: Layers of the random reservoir. The default is its number of qubits.
        reservoir: Your own `Reservoir`, in place of the three settings above.
        shots: Shots per row, or None for exact probabilities. Each row has its own noise, and the
            same `X` gives the same counts again on a simulator.
        backend: As for `run`, but no IBM device: use `encode` and `submit` for those.
        layout: Physical qubits on a device. The default takes the best at the time of `fit`.
        allow_hardware: Whether to run on a backend that is no known simulator, and may charge.
        random_state: Seeds the reservoir and the shots.

    Attributes:
        reservoir_: The reservoir.
        encoder_: The encoding, with its scaling.
        layout_: The physical qubits of every run, or None where there is no device.
        blocks_: For each block, a fitted `ReservoirFeatures` and the slice of its columns in `X`.
            Those then hold the three attributes above. It is empty with one reservoir.
        n_features_in_: The number of features seen in `fit`.
        feature_names_in_: Their names, if `X` had any.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the scaling of `X` `(n_samples, n_features)` and draw the reservoir."""
        self._fit_reservoir(validate_data(self, X, dtype=np.float64))
        self._n_features_out = self._num_outcomes
        return self

    def transform(self, X: Any) -> Array:
        """Return the frequencies, of shape `(n_samples, outcomes)`."""
        return self._frequencies(self._checked(X))
