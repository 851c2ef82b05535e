"""What joining the datasets of an array needs, beyond what all datasets do."""

from collections.abc import Iterator, Sequence

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.shots import BlockRecord, Shots
from qelm_qiskit.support.checks import Array


def array_differences(first: ArrayDataset, other: ArrayDataset) -> Iterator[str]:
    """Say what keeps the shots of two datasets from standing in one table."""
    if len(first.blocks) != len(other.blocks) or not all(map(_same, first.blocks, other.blocks)):
        yield "other blocks"
    if other.layout != first.layout:  # Each copy is read out with its own calibration.
        yield "other physical qubits, or its copies in another order"
    for name in ("single_shots", "calibration"):
        ours, theirs = getattr(first, name), getattr(other, name)
        if ours and theirs and ours.bits.shape[::3] != theirs.bits.shape[::3]:
            yield "another number of copies, or of shots for each setting"
    ours, theirs = (data.single_shots.bits.shape[2] for data in (first, other))
    if ours != theirs:
        yield f"{theirs} settings for each input, not {ours}"


def joined_shots(parts: Sequence[Shots], axis: int) -> Shots:
    """Return shots with their rows (axis 1) or their settings (axis 2) one after the other."""
    return Shots(
        np.concatenate([part.bits for part in parts], axis),
        np.concatenate([part.settings for part in parts], axis),
    )


def calibration_tables(runs: Sequence[Shots], block: BlockRecord, copy: int) -> Array:
    """Count a block's outcomes under each setting that all runs have: `(runs, rows, outcomes)`."""
    keys = []
    for run in runs:
        codes = run.settings[copy, 0][..., block.inputs].reshape(run.bits.shape[2], -1)
        # A further Z leaves a calibration state as it is.
        keys.append(np.minimum(codes, codes ^ 3) @ 12 ** np.arange(codes.shape[1]))
    cells = np.unique(np.concatenate(keys))
    tables = np.zeros((len(runs), len(cells), len(block.response)), dtype=np.int64)
    for table, run, own in zip(tables, runs, keys, strict=True):
        np.add.at(table, (cells.searchsorted(own)[:, None], block.outcomes(run.bits[copy, 0])), 1)
    return tables[:, tables.any(axis=2).all(axis=0)]


def _same(ours: BlockRecord, theirs: BlockRecord) -> bool:
    if (ours.inputs, ours.response.shape) != (theirs.inputs, theirs.response.shape):
        return False
    return np.allclose(ours.response, theirs.response, rtol=0, atol=1e-9)
