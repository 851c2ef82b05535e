"""Choosing the axes to measure, so that given Pauli terms have the least variance."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.readout.arrays.products import FEWEST_SETTINGS
from qelm_qiskit.readout.arrays.terms import Term
from qelm_qiskit.support.checks import Array

_USUAL_SETTINGS, _MAX_SETTINGS = 512, 4096
# Each this many settings include one round of the 27 spare ones, which is about a tenth.
_SETTINGS_PER_ROUND = 256


def choose_bases(terms: Sequence[Term], mix: Any, num_qubits: int, shots: int) -> list[str]:
    """Return a Pauli label for each setting, with an I where the axis does not matter.

    The variance is the sum of each term's weight over the number of settings that measure it.
    Each new setting starts from the term that gains most, with those that shared its last one.
    Every other qubit then takes the axis that gains most if the qubits after it were random
    (Huang, Kueng and Preskill, 2021). The first settings serve targets that are thought of later.

    Args:
        terms: The Pauli terms.
        mix: Their sparse coefficients in each target, `(targets, terms)`.
        num_qubits: The length of a label.
        shots: For each input, which bounds the settings.
    """
    letters = np.zeros((len(terms), num_qubits), dtype=np.uint8)
    for row, term in zip(letters, terms, strict=True):
        row[[qubit for qubit, _ in term]] = [letter for _, letter in term]
    users = [np.flatnonzero(column) for column in letters.T]
    wanted = [letters[rows, qubit] for qubit, rows in enumerate(users)]
    chances, hits = 3.0 ** -np.count_nonzero(letters, axis=1).clip(0, 100), np.zeros(len(terms))
    weigh = _weigher(mix.tocoo(), letters > 0)
    weights, company = weigh(np.ones(len(terms), dtype=bool)), np.ones(len(terms))
    bases = [*_spare_bases(num_qubits)] * (min(shots, _USUAL_SETTINGS) // _SETTINGS_PER_ROUND)
    for basis in bases:
        hits += ((letters == basis) | (letters == 0)).all(axis=1)
    most, forced = min(shots, _MAX_SETTINGS), 0
    while len(bases) < most and not _enough(len(bases), forced, hits, shots):
        gains, short = weights / ((hits + 1) * (hits + 2)), hits.min() < FEWEST_SETTINGS
        basis = letters[(gains * company * (hits == hits.min() if short else 1)).argmax()].copy()
        likely, measured = gains * chances, np.ones(len(terms), dtype=bool)
        for qubit in np.argsort(basis == 0, kind="stable"):
            rows, own = users[qubit], wanted[qubit]
            basis[qubit] = (
                basis[qubit] or np.bincount(own, likely[rows] * measured[rows], 1).argmax()
            )
            measured[rows] &= own == basis[qubit]
            likely[rows] *= 3
        weights[measured] = weigh(measured)[measured]
        company[measured] = gains[measured].sum() / gains[measured]
        hits, forced = hits + measured, forced + short
        bases.append(basis)
    if not hits.all():
        raise ValueError(
            f"shots must allow a setting for each of the {len(terms):,} Pauli terms, but {most:,} "
            f"settings leave out {np.sum(hits == 0):,}. Use more shots, or fewer terms at a time."
        )
    return ["".join("IXYZ"[letter] for letter in basis[::-1]) for basis in bases]


def _spare_bases(num_qubits: int) -> Array:
    """Return 27 settings with all axes on any three neighbours, and on two less than 13 apart.

    They are the sequences of a shift register modulo 3 with the longest period.
    """
    columns = [*np.indices((3, 3, 3)).reshape(3, -1)]
    while len(columns) < num_qubits:
        columns.append((columns[-2] + 2 * columns[-3]) % 3)
    return np.transpose(columns[:num_qubits]).astype(np.uint8) + 1


def _weigher(mix: Any, support: Array) -> Callable[[Array], Array]:
    """Return the function from the terms of a setting to each one's share of its variance.

    Every target has the same say. Its terms are taken to be correlated as far as they share qubits,
    as they are through readout errors.
    """
    entries, qubits = np.nonzero(support[mix.col])
    targets, terms = mix.row[entries], mix.col[entries]
    norms = np.bincount(mix.row, mix.data**2)[targets] * support.sum(axis=1)[terms]
    sizes = np.abs(mix.data[entries]) / np.sqrt(norms) + 1e-50
    cells = np.unique(targets.astype(np.int64) * support.shape[1] + qubits, return_inverse=True)[1]
    return lambda measured: np.bincount(
        terms, sizes * np.bincount(cells, sizes * measured[terms])[cells]
    )


def _enough(count: int, forced: int, hits: Array, shots: int) -> bool:
    """Give half the settings or more a free choice, and end on a number that divides the shots."""
    if count < max(0.75 * _USUAL_SETTINGS, 2 * forced) or hits.min() < FEWEST_SETTINGS:
        return False
    return all(shots % more for more in range(count + 1, 2 * _USUAL_SETTINGS)) or not shots % count
