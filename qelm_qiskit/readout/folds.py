"""Which rows to hold out together."""

from typing import TypeAlias

import numpy as np

from qelm_qiskit.support.checks import Array

Rows: TypeAlias = slice | Array
Folds: TypeAlias = list[Rows]

NUM_FOLDS = 5
# Up to this many groups each is a fold, since leaving out several could lose a direction.
_MAX_SINGLE_GROUPS = 40
_NUM_GROUP_FOLDS = 10
_DISTINCT_SHARE = 0.95


def row_folds(rows: int) -> Folds:
    """Return interleaved folds, which sample all parts of sorted or drifting data alike."""
    count = min(NUM_FOLDS, rows)
    return [slice(start, None, count) for start in range(count)]


def group_rows(table: Array) -> Array:
    """Number the rows of a real table from zero, so that equal rows share a number."""
    scaled = table / np.maximum(np.abs(table).max(axis=0), 1e-9)
    keys = scaled @ np.random.default_rng(0).standard_normal(table.shape[1])
    return np.unique(keys.round(9), return_inverse=True)[1]


def has_repeats(groups: Array) -> bool:
    """Return whether enough rows repeat to flatter the error of holding out single rows."""
    return bool(groups.max() + 1 < _DISTINCT_SHARE * len(groups))


def group_folds(groups: Array) -> Folds:
    """Return folds that never split a group."""
    count = groups.max() + 1 if groups.max() < _MAX_SINGLE_GROUPS else _NUM_GROUP_FOLDS
    return [np.flatnonzero(groups % count == fold) for fold in range(count)]


def new_row_inflation(rows: int, features: int) -> float:
    """Return the squared error of least squares on new rows, over that on the fitted rows."""
    return (rows + features) / max(rows - features - 1, 1)
