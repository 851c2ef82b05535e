"""Means of products of the blocks' values, and their errors.

A Pauli's value in a shot is the product x of its blocks' signed filters, whose mean is its
expectation value times the product h of their gains. The estimate is `sum x / sum h`, so settings
with the wrong axes count for nothing. For a purity each block's value is that of its swap, with
the gains divided out, and h is 1.

Shots of one setting are not independent, so errors come from the scatter between settings. The
calibration's error follows from the derivative of each estimate with respect to each gain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from qelm_qiskit.readout.arrays.blocks import SWAP, Factor, TrainedBlock
from qelm_qiskit.readout.linear import EXTRA_SHOTS
from qelm_qiskit.support.checks import Array, row_chunks

Product = tuple[Factor, ...]

# A derivative needs only a digit or two, which this many shots give.
_DERIVATIVE_SHOTS = 4096
_CHUNK_SHOTS, _CHUNK_ENTRIES = 2**15, 2**23
# With this few settings, their scatter has no finite variance, and says too little.
FEWEST_SETTINGS = 4


class Means(NamedTuple):
    """Estimates of products. Their covariance is `errors @ errors.T + diag(independent)`.

    Attributes:
        values: NaN for a product that the data do not tell.
        errors: `(products, n)`.
        independent: The variance that is taken to be each product's own.
        quality: About the inverse of each variance, from the settings and the calibration alone.
        noise: What the shots add to each value's square, without bias. NaN with a single setting.
    """

    values: Array
    errors: Array
    independent: Array
    quality: Array
    noise: Array


class ProductEstimator:
    """Estimates products from the shots of one copy on the chip.

    Args:
        products: In sorted order, so that neighbours share the work on their first factors.
        blocks: The trained blocks.
        reset_errors: For each input.
        resets_assumed: Whether those are a device's listed errors, which may be off by their size.
    """

    def __init__(
        self,
        products: Sequence[Product],
        blocks: Sequence[TrainedBlock],
        reset_errors: Array,
        resets_assumed: bool,
    ) -> None:
        self._blocks, self._resets_assumed = blocks, resets_assumed
        self._factors = sorted({factor for product in products for factor in product})
        place = {factor: index for index, factor in enumerate(self._factors)}
        self._products = [[place[factor] for factor in product] for product in products]
        starts = np.cumsum([0, *map(len, products)])
        self._uses = scipy.sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(self._products), starts),
            (len(products), len(place)),
        )
        self._swaps = {
            index: blocks[block].swap_terms(letters, reset_errors[[*blocks[block].record.inputs]])
            for index, (block, letters) in enumerate(self._factors)
            if SWAP in letters
        }
        self._purities = np.flatnonzero([product[0] in self._swaps for product in self._products])
        self._worst_resets = np.array(
            [_worst_reset(product, blocks, reset_errors) for product in products]
        )
        self._starts = np.cumsum([0, *(block.errors.shape[1] for block in blocks)])

    def means(self, bits: Array, settings: Array, groups: int) -> Means:
        """Estimate from one row's shots `(settings, shots, bytes)`, in that many groups at most."""
        count, shots = bits.shape[:2]
        group_of = np.arange(count) * min(groups, count) // count
        sums, gains = np.zeros((2, len(self._products), group_of[-1] + 1))
        entries = max(shots / _CHUNK_SHOTS, len(self._products) / _CHUNK_ENTRIES)
        for part in row_chunks(count, 1, 1 / entries):
            found = self._multiply(self._values(bits[part], settings[part]))
            ids, firsts = np.unique(group_of[part], return_index=True)
            sums[:, ids] += np.add.reduceat(found[:, 0], firsts, axis=1)
            gains[:, ids] += np.add.reduceat(found[:, 1], firsts, axis=1) * shots

        total, hit = gains.sum(axis=1), gains != 0
        total[total <= 0] = np.nan
        values, hits = sums.sum(axis=1) / total, hit.sum(axis=1)
        measured = hit @ np.bincount(group_of) * shots
        enough = hits >= FEWEST_SETTINGS
        # Student's factor, for a scatter about its own mean.
        scale = enough * np.sqrt(hits / np.maximum(hits - 3, 1)) / total
        scatter = (sums - values[:, None] * gains) * scale[:, None]
        independent = np.where(enough, EXTRA_SHOTS, measured) / total**2

        relative, sharpness = self._gain_errors(settings)
        unclear = np.linalg.norm(relative, axis=1) > 1 / 3
        calibration = -values[:, None] * relative
        if len(self._purities):
            calibration[self._purities] = self._swap_errors(bits, settings)
        # For each bit of entropy, about one qubit's failed reset leaves a subsystem as it is, and
        # so was corrected for in vain.
        purities = values.clip(1e-300, 1)
        independent += (self._worst_resets * purities * np.log2(purities)) ** 2
        values[unclear | (sharpness == 0)] = np.nan
        quality = sharpness * total**2 / np.maximum(measured, 1)
        pairs = np.where(hits > 1, total**2 - (gains**2).sum(axis=1), np.nan)
        noise = values**2 - (sums.sum(axis=1) ** 2 - (sums**2).sum(axis=1)) / pairs
        return Means(values, np.hstack([scatter, calibration]), independent, quality, noise)

    def _values(self, bits: Array, settings: Array) -> list[Array]:
        """Return each factor's value `(shots, settings)`, with its gain as one more row."""
        values, last = [], None
        for index, (number, letters) in enumerate(self._factors):
            block = self._blocks[number]
            if number != last:
                codes, outcomes = settings[:, :, block.record.inputs], block.filters.shape[1]
                places = np.full((bits.shape[1] + 1, len(bits)), outcomes)
                places[:-1], last = block.record.outcomes(bits).T, number
                places += (outcomes + 1) * np.arange(len(bits))
            table = np.ones((len(bits), outcomes + 1), dtype=np.float32)
            if index in self._swaps:
                strings, coefficients, _ = self._swaps[index]
                table[:, :-1] = (
                    block.signs(strings, codes) * coefficients @ _unbiased(block, strings)
                )
                table[table == 0] = 1e-6  # The derivatives divide by it.
            else:
                strings, signs = block.pauli(letters, codes)
                table[:, :-1], table[:, -1] = (
                    block.filters[strings] * signs[:, None],
                    block.gains[strings],
                )
            values.append(table.take(places))
        return values

    def _multiply(self, values: list[Array], each_shot: bool = False) -> Array:
        """Return the shots' sum and the gain `(products, 2, settings)`, or each purity's shots."""
        shots, count = len(values[0]) - 1, values[0].shape[1]
        pick = np.array([[1] * shots + [0], [0] * shots + [1]], dtype=np.float32)
        products = [self._products[i] for i in self._purities] if each_shot else self._products
        found = np.empty((len(products), shots if each_shot else 2, count), dtype=np.float32)
        partial: list[tuple[int, Array]] = []
        for row, product in zip(found, products, strict=True):
            shared = 0
            while (
                shared < min(len(partial), len(product)) and partial[shared][0] == product[shared]
            ):
                shared += 1
            del partial[shared:]
            for index in product[shared:]:
                partial.append(
                    (index, values[index] * partial[-1][1] if partial else values[index])
                )
            if each_shot or shots == 1:
                row[:] = partial[-1][1][: len(row)]
            else:
                np.matmul(pick, partial[-1][1], out=row)
        return found

    def _gain_errors(self, settings: Array) -> tuple[Array, Array]:
        """Return the relative errors that the gains give Paulis, and how sharp each swap is."""
        errors = np.zeros((len(self._factors), self._starts[-1] + 1))
        sharpness = np.ones(len(self._factors))
        for index, (number, letters) in enumerate(self._factors):
            block = self._blocks[number]
            if index in self._swaps:
                strings = self._swaps[index][0]
                sharpness[index] = (
                    block.resolves(strings) and np.mean(block.gains[strings] ** -2) ** -1
                )
                continue
            strings = block.pauli(letters, settings[:, :, block.record.inputs])[0]
            uses = np.bincount(strings, minlength=len(block.gains))
            errors[index, self._own(number)] = uses @ block.errors / (uses @ block.gains + 1e-300)
        return self._uses @ errors, np.exp(self._uses @ np.log(sharpness + 1e-300)) * (
            self._uses @ (sharpness == 0) == 0
        )

    def _swap_errors(self, bits: Array, settings: Array) -> Array:
        """Return the errors that the gains give the purities, and last those of the resets."""
        settings = settings[:_DERIVATIVE_SHOTS]
        bits = bits[: len(settings), : -(-_DERIVATIVE_SHOTS // len(settings))]
        values = self._values(bits, settings)
        products = self._multiply(values, each_shot=True).reshape(len(self._purities), -1)
        errors, uses = (
            np.zeros((len(products), self._starts[-1] + 1)),
            self._uses[self._purities].toarray(),
        )
        for index, (strings, coefficients, by_resets) in self._swaps.items():
            block = self._blocks[number := self._factors[index].block]
            signs = block.signs(strings, settings[:, :, block.record.inputs])
            # A product over one of its factors, times a string, has the derivative as its mean.
            ratios = (
                _unbiased(block, strings).T[block.record.outcomes(bits).T]
                * signs
                / values[index][:-1, :, None]
            )
            slopes = (
                products @ ratios.reshape(-1, len(strings)).astype(np.float32) / products.shape[1]
            )
            slopes = slopes * uses[:, index, None]
            relative = block.errors[strings] / np.maximum(block.gains[strings, None], 1e-3)
            errors[:, self._own(number)] -= slopes * coefficients @ relative
            errors[:, -1] += self._resets_assumed * slopes @ by_resets
        return errors

    def _own(self, block: int) -> slice:
        return slice(*self._starts[block : block + 2])


def _worst_reset(product: Product, blocks: Sequence[TrainedBlock], reset_errors: Array) -> float:
    """Return the largest reset error among the qubits of a purity, or 0 for a Pauli."""
    return max(
        (
            reset_errors[qubit]
            for block, letters in product
            for qubit, letter in zip(blocks[block].record.inputs, letters, strict=True)
            if letter == SWAP
        ),
        default=0.0,
    )


def _unbiased(block: TrainedBlock, strings: Array) -> Array:
    """Return the filters over their gains. Purities with a gain near zero are never reported."""
    return block.filters[strings] / np.where(block.resolves(strings), block.gains[strings, None], 1)
