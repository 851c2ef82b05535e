"""From rows of numbers to input states."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.preprocessing import StandardScaler

from qelm_qiskit.circuits.preparation import (
    MAX_SYNTHESISED_QUBITS,
    Preparation,
    preparation_in_order,
)
from qelm_qiskit.circuits.reservoir import MAX_INPUTS
from qelm_qiskit.support.checks import Array, check_integer, check_number, describe

MAX_FEATURES = {"amplitude": 2**MAX_SYNTHESISED_QUBITS - 1, "angle": 2 * MAX_INPUTS}
# Beyond that, features are spread over blocks with this many input qubits.
_BLOCK_QUBITS = 5
# How far past the training range, as a share of it, a value may lie before it is clipped.
_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Encoder:
    """An encoding, with the scaling that it learned from the training rows.

    Attributes:
        encoding: `"amplitude"`, `"angle"` or a parametrised circuit.
        num_qubits: Qubits in each state.
        centre: Each feature's mean.
        gain: Each feature's factor, or None where values go to the circuit as they are.
        bounds: Each feature's lowest and highest value. Beyond them, polynomials run wild.
    """

    encoding: str | QuantumCircuit
    num_qubits: int
    centre: Array
    gain: Array | None
    bounds: tuple[Array, Array]

    @classmethod
    def fit(cls, X: Array, encoding: Any, scale: Any) -> "Encoder":
        """Check the settings against the training rows, and learn their scaling."""
        num_qubits = _count_qubits(encoding, X.shape[1])
        scaler, gain = StandardScaler().fit(X), None
        if scale is not None or isinstance(encoding, str):
            if not check_number("scale", scale):
                raise ValueError("scale must be above 0, got 0.")
            # A typical row then has the length `scale`, whatever the number of features.
            gain = scale / np.sqrt(X.shape[1]) / scaler.scale_
        margin = _MARGIN * np.ptp(X, axis=0)
        bounds = X.min(axis=0) - margin, X.max(axis=0) + margin
        kept = encoding if isinstance(encoding, str) else encoding.copy()
        return cls(kept, num_qubits, scaler.mean_, gain, bounds)

    def inputs(self, X: Array) -> Preparation | Array:
        """Return the rows as the `states` of a run."""
        if self.gain is None:
            return preparation_in_order(self.encoding, range(self.num_qubits), X)
        if not isinstance(self.encoding, str):
            angles = 2 * np.arctan(self._scaled(X))
            return preparation_in_order(self.encoding, range(self.num_qubits), angles)
        if self.encoding == "angle":
            return _angle_preparation(self._pairs(X))
        kets = self.kets(X)
        return kets[:, :, None] * kets[:, None, :]

    def kets(self, X: Array) -> Array:
        """Return the state vectors `(rows, d)` of an encoding that has a name."""
        kets = np.ones((len(X), 1))
        if self.encoding == "angle":
            for pair in self._pairs(X).T:
                kets = np.hstack([kets, kets * pair[:, None]])
        else:
            # Without the leading 1, normalising would lose each row's length and sign.
            kets = _padded(np.hstack([kets, self._scaled(X)]), 2**self.num_qubits)
        return kets / np.linalg.norm(kets, axis=1, keepdims=True)

    def _scaled(self, X: Array) -> Array:
        return (X.clip(*self.bounds) - self.centre) * self.gain

    def _pairs(self, X: Array) -> Array:
        return _padded(self._scaled(X), 2 * self.num_qubits).view(complex)


def block_columns(encoding: Any, features: int, num_qubits: int | None) -> list[slice] | None:
    """Return the features of each block, or None if one reservoir takes them all.

    All blocks are full, so that they have one size. Neighbours may share some features.
    """
    if not isinstance(encoding, str) or features <= MAX_FEATURES.get(encoding, features):
        return None
    qubits = num_qubits or _BLOCK_QUBITS
    size = min(2**qubits - 1 if encoding == "amplitude" else 2 * qubits, MAX_FEATURES[encoding])
    starts = np.linspace(0, features - size, -(-features // size)).round().astype(int)
    return [slice(start, start + size) for start in starts.tolist()]


def _padded(table: Array, width: int) -> Array:
    padded = np.zeros((len(table), width))
    padded[:, : table.shape[1]] = table
    return padded


def _angle_preparation(pairs: Array) -> Preparation:
    """Turn each qubit to `|0> + (u + iv)|1>` for a pair of features, so no two rows coincide."""
    num_qubits = pairs.shape[1]
    circuit, angles = QuantumCircuit(num_qubits), ParameterVector("angle", 2 * num_qubits)
    for qubit in range(num_qubits):
        circuit.ry(angles[qubit], qubit)
        circuit.rz(angles[num_qubits + qubit], qubit)
    values = np.hstack([2 * np.arctan(np.abs(pairs)), np.angle(pairs)])
    return Preparation(circuit, range(num_qubits), values)


def _count_qubits(encoding: Any, features: int) -> int:
    if isinstance(encoding, QuantumCircuit):
        if encoding.num_parameters != features:
            raise ValueError(
                f"encoding must have one parameter for each of the {features} feature(s), got a "
                f"circuit with {encoding.num_parameters}. Change the circuit, or reduce the "
                "features first with PCA."
            )
        return check_integer("The encoding's number of qubits", encoding.num_qubits, 1, MAX_INPUTS)
    if not isinstance(encoding, str) or encoding not in MAX_FEATURES:
        raise ValueError(
            "encoding must be 'amplitude', 'angle' or a parametrised QuantumCircuit, "
            f"got {describe(encoding)}."
        )
    return features.bit_length() if encoding == "amplitude" else (features + 1) // 2


class EncodedRows(Preparation):
    """Classical data. Its readout is trained on rows of the same run, which need no calibration."""

    calibrated_by_default = False

    def __init__(self, inputs: Preparation) -> None:
        vars(self).update(vars(inputs))

    def __getitem__(self, index: Any) -> "EncodedRows":
        return EncodedRows(super().__getitem__(index))
