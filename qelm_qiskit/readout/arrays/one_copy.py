"""Purities from one copy: `Tr rho^2` is the sum of all squared Pauli values, over the dimension.

The square of an estimate is too large by its variance, which is taken off.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import scipy

from qelm_qiskit.readout.arrays.blocks import SWAP
from qelm_qiskit.readout.arrays.products import Means
from qelm_qiskit.readout.arrays.terms import Term


class OneCopy:
    """Estimates of terms, some of which are purities, from those of Paulis alone.

    Attributes:
        paulis: The Paulis that the terms need.
        uses: Sparse, `(terms, paulis)`: 1 for a Pauli itself, and one over the dimension for
            those of a purity.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        self._squared = np.array([term[0][1] == SWAP for term in terms])
        pairs = list(zip(terms, self._squared, strict=True))
        needed = [_paulis_on(term) if squared else [term] for term, squared in pairs]
        self.paulis = tuple(sorted({pauli for own in needed for pauli in own}))
        place = {pauli: index for index, pauli in enumerate(self.paulis)}
        self._shares = np.array([0.5 ** (len(term) * squared) for term, squared in pairs])
        counts = [*map(len, needed)]
        starts = np.cumsum([0, *counts])
        columns = [place[pauli] for own in needed for pauli in own]
        self.uses = scipy.sparse.csr_array((self._shares.repeat(counts), columns, starts))

    def means(self, paulis: Means) -> Means:
        """Return the terms' estimates from those of `self.paulis`."""
        if not self._squared.any():
            return Means(*(part[self.uses.indices] for part in paulis))
        purities = self._shares + self.uses @ (paulis.values**2 - paulis.noise)
        slopes = self.uses.copy()
        squared = self._squared.repeat(np.diff(slopes.indptr))
        slopes.data *= np.where(squared, 2 * paulis.values[slopes.indices], 1)
        # Where the Paulis read zero, the slopes miss the scatter of their squares.
        variances = (paulis.errors**2).sum(axis=1) + paulis.independent
        flat = self._squared * 2 * (self.uses.power(2) @ variances**2)
        return Means(
            np.where(self._squared, purities, self.uses @ paulis.values),
            slopes @ paulis.errors,
            slopes.power(2) @ paulis.independent + flat,
            self.uses @ paulis.quality,
            self.uses.power(2) @ paulis.noise,
        )


def _paulis_on(term: Term) -> list[Term]:
    every = product(*([(qubit, letter) for letter in range(4)] for qubit, _ in term))
    return [tuple(pair for pair in pauli if pair[1]) for pauli in every][1:]
