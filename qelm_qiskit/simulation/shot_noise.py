"""From exact probabilities to the table of a dataset."""

from collections.abc import Iterable, Iterator

import numpy as np

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.data.counts import empty_counts
from qelm_qiskit.support.checks import Array, read_only
from qelm_qiskit.support.progress import progress_bar


def collect_rows(experiment: Experiment, chunks: Iterable[Array], dtype: type = np.int64) -> Array:
    """Fill one table from chunks of rows, with a progress bar if that takes long."""
    table = empty_counts(len(experiment), experiment.reservoir.num_bits, dtype)
    filled = 0
    with progress_bar(len(table), "Running", "state") as bar:
        for chunk in chunks:
            table[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
            bar.update(len(chunk))
    if filled != len(table):
        raise RuntimeError(f"The backend returned {filled} rows for {len(table)} states.")
    return read_only(table)


def draw_shots(
    experiment: Experiment, chunks: Iterable[Array], shots: int | None, rng: np.random.Generator
) -> Array:
    """Return independent counts for each row, or the probabilities if `shots` is None."""

    def drawn() -> Iterator[Array]:
        for chunk in chunks:
            probabilities = chunk.clip(0)
            totals = probabilities.sum(axis=1, keepdims=True)
            if not np.abs(totals - 1).max() < 1e-3:
                raise RuntimeError("The simulation gave probabilities that do not add up to 1.")
            probabilities /= totals
            yield probabilities if shots is None else rng.multinomial(shots, probabilities)

    return collect_rows(experiment, drawn(), float if shots is None else np.int64)
