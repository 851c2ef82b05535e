"""A map of two-point correlations."""

import re
from itertools import combinations, permutations
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.plots.style import name_ticks
from qelm_qiskit.quantum.targets import subsystem
from qelm_qiskit.readout.arrays.product_readout import tapped_qubits
from qelm_qiskit.readout.train import train
from qelm_qiskit.support.checks import Array, check_integer, check_type, describe


def plot_correlations(
    data: ArrayDataset | Estimates,
    paulis: str = "ZZ",
    *,
    row: int = 0,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the connected correlations `<P_i Q_j> - <P_i><Q_j>` of all measured pairs of qubits.

    The diagonal is grey, and so is a pair whose axes no setting had.

    Args:
        data: The dataset of an array, or estimates that had a Pauli among their targets.
        paulis: The letters P and Q.
        row: Which input to show.
        ax: The axes to draw on.
        **style: Keywords for `Axes.imshow`, such as `cmap`, `vmin` and `vmax`.
    """
    if not isinstance(paulis, str) or not re.fullmatch("[XYZ]{2}", paulis):
        raise ValueError(f"paulis must be two of X, Y and Z, such as 'ZZ', got {describe(paulis)}.")
    measured: Any = data
    if isinstance(data, Estimates):
        measured = min(data.datasets, key=lambda each: each.injections or 1)
    qubits = tapped_qubits(check_type("data", measured, ArrayDataset))
    check_integer("The number of measured qubits", len(qubits), minimum=2)
    row = check_integer("row", row, -len(measured), len(measured) - 1)
    matrix = _connected(measured[[row]], qubits, *paulis)
    if np.isnan(matrix).all():
        raise ValueError(
            f"data must have measured {paulis} on some pair of qubits, got none that did. "
            "Estimate those Paulis, or run reservoir_array with one injection."
        )

    ax = ax or plt.gca()
    scale = {} if {"vmin", "vmax", "norm"} & set(style) else {"norm": CenteredNorm()}
    image = ax.imshow(matrix, **{"cmap": "RdBu_r", "origin": "lower", **scale, **style})
    first, second = f"{paulis[0]}_i", f"{paulis[1]}_j"
    label = rf"$\langle {first} {second}\rangle - \langle {first}\rangle\langle {second}\rangle$"
    ax.figure.colorbar(image, ax=ax, label=label)
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, [*map(str, qubits)])
    ax.set(xlabel="qubit j", ylabel="qubit i", facecolor="0.75")
    return ax


def _connected(data: ArrayDataset, qubits: tuple[int, ...], first: str, second: str) -> Array:
    size = len(qubits)
    pairs = [*(combinations if first == second else permutations)(range(size), 2)]
    targets = [subsystem(letter, qubit) for letter in (first, second) for qubit in qubits]
    # The rightmost letter of a label belongs to the first qubit listed.
    targets += [subsystem(second + first, [qubits[i], qubits[j]]) for i, j in pairs]
    left, right, both = np.split(train(data, targets).predict(data)[0], [size, 2 * size])
    matrix, (i, j) = np.full((size, size), np.nan), np.transpose(pairs)
    matrix[i, j] = both - left[i] * right[j]
    return np.fmax(matrix, matrix.T) if first == second else matrix
