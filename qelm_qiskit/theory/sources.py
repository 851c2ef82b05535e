"""Effective POVMs from other sources than a reservoir: elements, channels and data."""

from typing import Any

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Kraus, Operator

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.polynomials import monomials, polynomial_dimension
from qelm_qiskit.quantum.states import count_qubits, dagger
from qelm_qiskit.support.checks import Array, describe, warn

_TOLERANCE = 1e-6


def checked_elements(name: str, elements: Any) -> Array:
    """Return POVM elements as an array `(outcomes, d, d)`."""
    needed = f"{name} must be a list of square matrices or Qiskit operators of one size"
    try:
        array = np.array([Operator(element).data for element in elements])
    except (QiskitError, TypeError, ValueError):
        raise TypeError(f"{needed}, got {describe(elements)}.") from None
    if array.ndim != 3 or array.shape[1] != array.shape[2] or not np.isfinite(array).all():
        raise ValueError(f"{needed}, with finite entries, got shape {array.shape}.")
    faults = np.abs(array - dagger(array)).max(axis=(1, 2)) - np.linalg.eigvalsh(array)[:, 0].clip(
        None, 0
    )
    if faults.max() > _TOLERANCE:
        raise ValueError(
            f"{name} must be positive semidefinite, but element {faults.argmax()} is not."
        )
    excess = np.abs(array.sum(axis=0) - np.eye(array.shape[1])).max()
    if excess > _TOLERANCE:
        raise ValueError(
            f"{name} must add up to the identity, got a sum that is off by {excess:.3g}."
        )
    return array


def pull_back(channel: Any, povm: Any) -> Array:
    """Return the adjoint of a channel applied to each element of a POVM (eq. 4)."""
    try:
        kraus = Kraus(channel)
    except (QiskitError, TypeError, ValueError):
        raise TypeError(
            f"channel must be a Qiskit channel or Kraus matrices, got {describe(channel)}."
        ) from None
    if not kraus.is_cptp(atol=_TOLERANCE):
        raise ValueError(
            "channel must be completely positive and keep the trace, got one that is not."
        )
    operators = np.array(kraus.data)
    if povm is None:
        return np.einsum("kbi,kbj->bij", operators.conj(), operators)
    elements = checked_elements("povm", povm)
    if elements.shape[1] != operators.shape[1]:
        raise ValueError(
            f"povm must act on the channel's output, of dimension {operators.shape[1]}, "
            f"got dimension {elements.shape[1]}."
        )
    return np.einsum("kai,bac,kcj->bij", operators.conj(), elements, operators, optimize=True)


def estimate_matrix(data: Dataset, states: Array) -> tuple[Array, float]:
    """Regress frequencies on monomials. Return the matrix, and the relative error of its span."""
    rows, dimension = len(data), polynomial_dimension(count_qubits(states), data.injections)
    precision = np.ones(rows) if data.exact else np.sqrt(data.shots)
    basis, values, axes = np.linalg.svd(
        precision[:, None] * monomials(states, data.injections), full_matrices=False
    )
    spanned = values > 1e-12 * values[0]
    if spanned.sum() < dimension:
        warn(
            f"The states span only {spanned.sum()} of {dimension} directions, so the estimated "
            "POVM holds only for states within that span."
        )
    # In these units every entry has at most unit noise, so a noise matrix has a known norm.
    scale = np.sqrt(np.average(data.frequencies, axis=0, weights=precision**2).clip(1e-14))
    fitted = basis[:, spanned].T @ (precision[:, None] * data.frequencies / scale)
    left, strengths, right = np.linalg.svd(fitted, full_matrices=False)
    noise = 0.0 if data.exact else np.sqrt(fitted.shape).sum() + 2
    kept = max(1, int((strengths > max(noise, 1e-11 * strengths[0])).sum()))
    denoised = left[:, :kept] * strengths[:kept] @ right[:kept] * scale
    uncertainty = (
        min(0.5, (np.sqrt(len(fitted) - kept) + 3) / strengths[kept - 1]) if noise else 0.0
    )
    return denoised.T / values[spanned] @ axes[spanned], float(uncertainty)
