"""From exact probabilities to the table of a dataset."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.data.counts import empty_counts
from qelm_qiskit.support.checks import Array, read_only
from qelm_qiskit.support.progress import progress_bar
from qelm_qiskit.support.routes import Route


class Rows(Protocol):
    """What a simulation needs of an experiment, beside its circuit."""

    reservoir: Any

    def __len__(self) -> int: ...

    def values(self, circuit: QuantumCircuit) -> Array:
        """Return each row's values for the parameters of a circuit."""


def drawing_route(
    experiment: Rows,
    exact: Route[Iterator[Array]],
    shots: int | None,
    rng: np.random.Generator,
) -> Route[Array]:
    """Extend a route to chunks of probabilities into one to the table of a run."""

    def table() -> Array:
        dtype = float if shots is None else np.int64
        table, filled = empty_counts(len(experiment), experiment.reservoir.num_bits, dtype), 0
        with progress_bar(len(table), "Running", "state", exact.seconds) as bar:
            for chunk in exact.compute():
                table[filled : filled + len(chunk)] = draw_shots(chunk, shots, rng)
                filled += len(chunk)
                bar.update(len(chunk))
        if filled != len(table):
            raise RuntimeError(f"The simulation gave {filled} rows for {len(table)} states.")
        return read_only(table)

    return Route(exact.name, exact.seconds, exact.num_bytes, table)


def draw_shots(probabilities: Array, shots: int | None, rng: np.random.Generator) -> Array:
    """Return independent counts for each row, or the probabilities if `shots` is None."""
    probabilities = probabilities.clip(0)
    totals = probabilities.sum(axis=1, keepdims=True)
    if not np.abs(totals - 1).max() < 1e-3:
        raise RuntimeError("The simulation gave probabilities that do not add up to 1.")
    probabilities /= totals
    return probabilities if shots is None else rng.multinomial(shots, probabilities)
