"""The readout of an array."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.quantum.columns import Link, RowErrors
from qelm_qiskit.readout.arrays.blocks import SWAP, Factor, TrainedBlock
from qelm_qiskit.readout.arrays.one_copy import OneCopy
from qelm_qiskit.readout.arrays.products import Means, Product, ProductEstimator
from qelm_qiskit.readout.arrays.terms import Term
from qelm_qiskit.readout.predicting import Predictor
from qelm_qiskit.support.checks import Array, describe, warn

# The scatter of this many groups of settings gives an error bar to within 5%.
_GROUPS, _GROUPS_OF_A_COPY = 256, 64


@dataclass(frozen=True, eq=False, repr=False)
class ArrayReadout(Predictor):
    """What `train` returns for an array's data. It predicts, saves and loads as a `Readout` does.

    The blocks are trained on the calibration that comes with the data to predict, so it holds for
    any run that measured the same qubits.

    Attributes:
        target_names: A name for each target.
        tapped: The qubits of the input state that the array took in.
        held_out_mse: For each target that was learned from labels, its error on rows left out.
            NaN for the others.
    """

    target_names: tuple[str, ...]
    tapped: tuple[int, ...]
    held_out_mse: Array
    _single: bool
    _terms: tuple[Term, ...]
    _mix: Any  # Sparse, `(columns, terms)`.
    _constants: Array
    _floors: Array
    _links: tuple[Link, ...]

    @property
    def calibrated(self) -> bool:
        """Whether its targets follow from the calibration alone, without labels."""
        return bool(np.isnan(self.held_out_mse).all())

    def __repr__(self) -> str:
        learned = self.held_out_mse[np.isfinite(self.held_out_mse)]
        figure = f"\n  held-out MSE: {learned.mean():.3g}" if len(learned) else ""
        names = describe(list(self.target_names))[1:-1]
        return f"Product readout for {names}, on {len(self.tapped)} qubit(s){figure}"

    def _columns(
        self, data: Any, shots: Any, with_errors: bool
    ) -> tuple[Array, Iterator[RowErrors]]:
        if not isinstance(data, ArrayDataset) or shots is not None:
            raise TypeError(
                f"data must be an array's dataset, and shots None, got {describe(data)}."
            )
        if (found := tapped_qubits(data)) != self.tapped:
            raise ValueError(
                f"data must be of the qubits {describe(self.tapped)}, got {describe(found)}."
            )
        values, errors, mix = np.empty((len(data), len(self._constants))), [], self._mix
        squares = mix.power(2)
        for row, means in enumerate(term_means(data, self._terms)):
            values[row] = mix @ means.values + self._constants
            if with_errors:
                shared = (mix @ np.nan_to_num(means.errors)).astype(np.float32)
                errors.append(RowErrors.of(shared, squares @ means.independent + self._floors))
        if np.isnan(values).any():
            warn(f"Some targets are NaN, since {_why_untold(data, self._terms)}")
        return values, iter(errors)


def _why_untold(data: ArrayDataset, terms: tuple[Term, ...]) -> str:
    if data.injections > 1 and any(term[0][1] != SWAP for term in terms):
        # Strings that are the identity on the first copy show a Pauli of the last.
        seen = (block.letters[block.visible][1:, 0] for block in data.blocks)
        if all(first.any(axis=1).all() for first in seen):
            return (
                "these data are of a measurement of purities, which sees no Paulis. An estimate "
                "of both keeps the Paulis in another of its datasets. Otherwise they need a run."
            )
    return (
        "these data do not tell them: no setting had the axes of one of their Paulis, or a block "
        "is blind to them or too noisy for its calibration. Use more shots or settings, or let "
        "estimate choose the array."
    )


def tapped_qubits(data: ArrayDataset) -> tuple[int, ...]:
    """Return the qubit of the input state behind each input of the array."""
    return data.tapped or tuple(range(data.num_inputs))


def term_means(data: ArrayDataset, terms: tuple[Term, ...]) -> Iterator[Means]:
    """Yield each row's estimates of some terms, with copies weighed by their own calibration."""
    if data.calibration is None:
        raise ValueError("data must have the calibration of its array, got none.")
    if not terms:
        yield from [Means(np.empty(0), np.empty((0, 0)), *np.empty((3, 0)))] * len(data)
        return
    if data.injections > 1:
        yield from _measured_means(data, terms)
    else:
        one_copy = OneCopy(terms)
        yield from map(one_copy.means, _measured_means(data, one_copy.paulis))


def _measured_means(data: ArrayDataset, terms: tuple[Term, ...]) -> Iterator[Means]:
    assert data.calibration is not None
    products = _products(data, terms)
    order = sorted(range(len(terms)), key=products.__getitem__)
    assumed = not (data.provenance and data.provenance.simulated)
    estimators = [
        ProductEstimator(
            [products[i] for i in order],
            [TrainedBlock.of(block, bits[0], settings[0]) for block in data.blocks],
            resets,
            assumed,
        )
        for bits, settings, resets in zip(
            data.calibration.bits, data.calibration.settings, data.reset_errors, strict=True
        )
    ]
    groups, shots, back = (
        max(_GROUPS // len(estimators), _GROUPS_OF_A_COPY),
        data.single_shots,
        np.argsort(order),
    )
    for row in range(len(data)):
        parts = zip(estimators, shots.bits[:, row], shots.settings[:, row], strict=True)
        means = _pooled(
            [estimator.means(bits, settings, groups) for estimator, bits, settings in parts]
        )
        yield Means(*(part[back] for part in means))


def _products(data: ArrayDataset, terms: tuple[Term, ...]) -> list[Product]:
    owners = {
        q: (number, at)
        for number, block in enumerate(data.blocks)
        for at, q in enumerate(block.inputs)
    }
    products = []
    for term in terms:
        letters: dict[int, list[int]] = {}
        for qubit, letter in term:
            number, at = owners[qubit]
            letters.setdefault(number, [0] * len(data.blocks[number].inputs))[at] = letter
        products.append(
            tuple(Factor(number, tuple(own)) for number, own in sorted(letters.items()))
        )
    return products


def _pooled(copies: list[Means]) -> Means:
    if len(copies) == 1:
        return copies[0]
    values, errors, independent, quality, noise = (
        np.array(part) for part in zip(*copies, strict=True)
    )
    quality = np.where(np.isnan(values), 0, quality)
    total = quality.sum(axis=0)
    weights = quality / np.where(total > 0, total, np.nan)
    return Means(
        (weights * np.nan_to_num(values)).sum(axis=0),
        np.hstack([*(weights[:, :, None] * np.nan_to_num(errors))]),
        (weights**2 * np.nan_to_num(independent)).sum(axis=0),
        total,
        np.where(weights > 0, weights**2 * noise, 0).sum(axis=0),
    )
