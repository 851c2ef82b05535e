"""From the tables of each circuit and copy to a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.support.checks import Array

# For each circuit of a run and each copy on the chip, counts or probabilities `(rows, outcomes)`.
# An array has packed bits instead, `(rows, shots, bytes)`, with a row for each setting.
Tables: TypeAlias = Sequence[Sequence[Array] | Array]


def pooled_dataset(
    tables: Tables, flips: Array | None, provenance: Provenance, **known: Any
) -> Dataset:
    """Return the dataset of a run.

    Args:
        tables: What was measured.
        flips: Those of the calibration, which is then the last of the tables; or None.
        provenance: The record, which gains the number of executions.
        **known: Other arguments of `Dataset`.
    """
    exact = tables[0][0].dtype.kind == "f"
    if not exact:
        provenance = replace(
            provenance, executions=round(sum(t[0].sum(dtype=float) for t in tables))
        )
    if flips is not None:
        table, copy_counts = _pool(tables[-1])
        tables, known["calibration"] = tables[:-1], Calibration(table, flips, copy_counts)
    by_copy = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1)
    table, copy_counts = _pool(by_copy)
    known.update(copy_counts=copy_counts, injections=provenance.injections, provenance=provenance)
    return (Dataset.from_probabilities if exact else Dataset)(table, **known)


def _pool(copies: Sequence[Array] | Array) -> tuple[Array, Array | None]:
    """Return the table of all copies together, and the counts of each if there are several."""
    if len(copies) == 1:
        return copies[0], None
    each = np.asarray(copies)
    return (each.mean(axis=0), None) if each.dtype.kind == "f" else (each.sum(axis=0), each)
