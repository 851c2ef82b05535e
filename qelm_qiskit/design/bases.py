"""Choosing the axes to measure, so that given Pauli terms have the least variance."""

from collections.abc import Sequence

import numpy as np

from qelm_qiskit.readout.arrays.products import FEWEST_SETTINGS
from qelm_qiskit.readout.arrays.terms import Term
from qelm_qiskit.support.checks import Array

_USUAL_SETTINGS, _MAX_SETTINGS = 256, 4096


def choose_bases(terms: Sequence[Term], weights: Array, num_qubits: int, shots: int) -> list[str]:
    """Return a Pauli label for each setting, with an I where the axis does not matter.

    The variance is the sum of each term's weight over the number of settings that measure it.
    Each new setting starts from the term that gains most. Every other qubit then takes the axis
    that gains most if the qubits after it were random (Huang, Kueng and Preskill, 2021).
    """
    letters = np.zeros((len(terms), num_qubits), dtype=np.uint8)
    for row, term in zip(letters, terms, strict=True):
        row[[qubit for qubit, _ in term]] = [letter for _, letter in term]
    users = [np.flatnonzero(column) for column in letters.T]
    wanted = [letters[rows, qubit] for qubit, rows in enumerate(users)]
    chances, hits = 3.0 ** -np.count_nonzero(letters, axis=1).clip(0, 100), np.zeros(len(terms))
    bases, most = list[str](), min(shots, _MAX_SETTINGS)
    while len(bases) < most and not _enough(len(bases), hits, shots):
        gains = weights / ((hits + 1) * (hits + 2))
        basis = letters[
            (gains * (hits == hits.min() if hits.min() < FEWEST_SETTINGS else 1)).argmax()
        ].copy()
        gains, measured = gains * chances, np.ones(len(terms), dtype=bool)
        for qubit in np.argsort(basis == 0, kind="stable"):
            rows, own = users[qubit], wanted[qubit]
            basis[qubit] = (
                basis[qubit] or np.bincount(own, gains[rows] * measured[rows], 1).argmax()
            )
            measured[rows] &= own == basis[qubit]
            gains[rows] *= 3
        hits += measured
        bases.append("".join("IXYZ"[letter] for letter in basis[::-1]))
    if not hits.all():
        raise ValueError(
            f"shots must allow a setting for each of the {len(terms):,} Pauli terms, but {most:,} "
            f"settings leave out {np.sum(hits == 0):,}. Use more shots, or fewer terms at a time."
        )
    return bases


def _enough(count: int, hits: Array, shots: int) -> bool:
    """Go on a little for a number of settings that shares the shots evenly."""
    if count < 0.75 * _USUAL_SETTINGS or hits.min(initial=np.inf) < FEWEST_SETTINGS:
        return False
    return all(shots % more for more in range(count + 1, 2 * _USUAL_SETTINGS)) or not shots % count
