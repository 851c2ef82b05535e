"""From targets, or from labels, to the readout of an array."""

from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.quantum.locality import flatten, is_list, localise, on_tapped
from qelm_qiskit.quantum.targets import NamedLabels, evaluate_target, is_labels, unique_names
from qelm_qiskit.readout.arrays.blocks import SWAP
from qelm_qiskit.readout.arrays.product_readout import ArrayReadout, tapped_qubits, term_means
from qelm_qiskit.readout.arrays.terms import Expansion, Term
from qelm_qiskit.readout.folds import group_folds
from qelm_qiskit.readout.ridge import solve_ridge
from qelm_qiskit.readout.solvers import decompose
from qelm_qiskit.support.checks import Array, check_integer, describe


def train_array(data: ArrayDataset, target: Any, alpha: float | None, groups: Any) -> ArrayReadout:
    """Return the readout of properties of the state, or of labels learned from local features."""
    parts = [
        NamedLabels(part, data.labels[part])
        if isinstance(part, str) and part in data.labels
        else part
        for part in flatten(target)
    ]
    labelled = [isinstance(part, NamedLabels) or is_labels(part) for part in parts]
    if all(labelled):
        found = [evaluate_target(part, None, len(data)) for part in parts]
        labels = np.column_stack([values for values, _ in found])
        expansion, held_out, floors = _learn(data, labels, alpha, groups)
        expansion.names = [name for _, names in found for name in names]
        single = found[0][0].ndim == 1
    elif any(labelled):
        raise ValueError(
            f"target must be all labels or all properties of the state, got {describe(target)}."
        )
    else:
        parts = [on_tapped(part, data.tapped) for part in parts] if data.tapped else parts
        expansion = Expansion.of(
            [localise(part, data.num_inputs) for part in parts], data.injections > 1
        )
        held_out, floors = np.full(len(expansion.names), np.nan), np.zeros(len(expansion.columns))
        single = len(expansion.names) == 1
    terms, mix, constants = expansion.matrix()
    return ArrayReadout(
        unique_names(expansion.names),
        tapped_qubits(data),
        held_out,
        single and not is_list(target),
        tuple(terms),
        mix,
        constants,
        floors,
        tuple(expansion.links),
    )


def _local_terms(size: int, swaps: bool) -> tuple[Term, ...]:
    """Return all Paulis, and purities too if they can be had, of each input and its next."""
    letters = [(a, b) for a in (1, 2, 3) for b in (1, 2, 3)] + [(SWAP, SWAP)] * swaps
    singles = [((qubit, letter),) for qubit in range(size) for letter in range(1, 4 + swaps)]
    return (*singles, *(((q, a), (q + 1, b)) for q in range(size - 1) for a, b in letters))


def _learn(
    data: ArrayDataset, labels: Array, alpha: float | None, groups: Any
) -> tuple[Expansion, Array, Array]:
    """Regress labels on the local terms that every row measured. Return the errors too."""
    check_integer("The number of training rows", len(data), minimum=2)
    terms = _local_terms(data.num_inputs, data.injections > 1)
    features = np.array([means.values for means in term_means(data, terms)])
    known = np.flatnonzero(np.isfinite(features).all(axis=0))
    # Ridge adds its intercept to every weight, so a feature that is always zero shows it.
    features = np.column_stack([features[:, known], np.zeros(len(data))])
    mean = features.mean(axis=0)
    folds = None if groups is None else group_folds(np.unique(groups, return_inverse=True)[1])
    solution, _ = solve_ridge(decompose(features - mean), mean, labels, alpha, folds)
    columns = [
        {
            (): weights[-1],
            **{terms[i]: weight - weights[-1] for i, weight in zip(known, weights, strict=False)},
        }
        for weights in solution.weights.T.tolist()
    ]
    held_out = (solution.held_out**2).mean(axis=0)
    return Expansion(columns=columns), held_out, held_out
