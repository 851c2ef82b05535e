"""Whole density matrices from counts."""

from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS, states_from_paulis
from qelm_qiskit.quantum.states import count_qubits
from qelm_qiskit.quantum.targets import pauli_labels, subsystem
from qelm_qiskit.readout.train import train
from qelm_qiskit.support.checks import Array, check_integer, check_type


def density_matrices(
    data: Dataset, qubits: Any = None, *, training: Dataset | None = None
) -> Array:
    """Return the physical density matrix closest to each row's estimates of all Paulis.

    Making a matrix physical biases it a little. For a number with an error bar, pass its function
    to `train` or `estimate` as a target.

    Args:
        data: Rows from a reservoir that resolves all Paulis of those qubits.
        qubits: Up to four, as for `subsystem`. The default is all that were measured.
        training: Rows with known states, if `data` has no calibration rows.

    Returns:
        Shape `(n, d, d)`, with NaN for a row that `predict` gives no number for.
    """
    check_type("data", data, Dataset)
    source: Dataset
    if isinstance(data, ArrayDataset):
        source, size = data, data.num_inputs
    elif data.calibration is not None:
        source, size = data, data.calibration.num_inputs
    elif training is None or check_type("training", training, Dataset).states is None:
        raise ValueError(
            "data must have calibration rows, or training must have known states, got neither."
        )
    else:
        assert training.states is not None
        source, size = training, count_qubits(training.states)
    qubits = (data.tapped or range(size)) if qubits is None else qubits
    size = len(subsystem("I", qubits).qubits)
    check_integer("The number of qubits to reconstruct", size, 1, MAX_RECONSTRUCTED_QUBITS)
    values = train(source, subsystem(pauli_labels(size), qubits)).predict(data)
    known = np.isfinite(values).all(axis=1)
    return np.where(known[:, None, None], states_from_paulis(np.nan_to_num(values)), np.nan)
