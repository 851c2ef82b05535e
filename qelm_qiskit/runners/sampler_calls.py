"""Splitting a run into calls of a sampler, so that it shows progress and can be interrupted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qelm_qiskit.support.checks import Array, row_chunks

MAX_SAMPLED_EXECUTIONS = 10**10
# Aer seeds shot j of row i with seed + 2113 i + j, so rows with more shots share random numbers.
AER_SEED_SPACING = 2113
LOCAL_EXECUTIONS_PER_CALL = 2**20
# Another provider may queue and bill each call, so it gets fewer and larger ones.
EXECUTIONS_PER_CALL = 10**7


class Call(NamedTuple):
    """One call of a sampler: the rows to run of some circuits, by index, and their shots."""

    rows: dict[int, Array]
    shots: int

    @property
    def executions(self) -> int:
        """The shots of all its rows."""
        return self.shots * sum(map(len, self.rows.values()))


def row_order(rows: int, repeats: int, rng: np.random.Generator) -> Array:
    """Return each row `repeats` times, shuffled so that drift reaches all alike."""
    return rng.permutation(rows * repeats) % rows


def calls_by_rows(rows: Sequence[int], totals: Sequence[int], most_shots: int) -> Iterator[Call]:
    """For a simulator, which does not drift: a few rows of one circuit at a time.

    Args:
        rows: The number of rows of each circuit.
        totals: The shots that each of its rows needs.
        most_shots: Rows that need more than this are repeated.
    """
    for index, (count, total) in enumerate(zip(rows, totals, strict=True)):
        whole, rest = divmod(total, most_shots)
        for shots, repeats in ((most_shots, whole), (rest, int(rest > 0))):
            for chunk in row_chunks(count * repeats, shots, LOCAL_EXECUTIONS_PER_CALL):
                yield Call({index: np.arange(chunk.start, chunk.stop) // repeats}, shots)


def calls_by_shots(orders: Sequence[Array], shots: int, most_shots: int) -> Iterator[Call]:
    """For anything that may drift: all rows of all circuits, with a share of their shots."""
    most = max(1, min(most_shots, EXECUTIONS_PER_CALL // sum(map(len, orders))))
    calls = -(-shots // most)
    for call in reversed(range(calls)):
        yield Call(dict(enumerate(orders)), (shots + call) // calls)
