"""Splitting a run into calls of a sampler, so that it shows progress and can be interrupted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.support.checks import Array

MAX_SAMPLED_EXECUTIONS = 10**10
# Aer seeds shot j of row i with seed + 2113 i + j, so rows with more shots share random numbers.
AER_SEED_SPACING = 2113
# Each qubit past the narrow ones doubles a simulator's work, and so halves a call's executions.
LOCAL_EXECUTIONS_PER_CALL, _NARROW_QUBITS, _FEWEST_EXECUTIONS = 2**20, 8, 8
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


def calls_by_rows(
    index: int, circuit: QuantumCircuit, rows: int, total: int, most_shots: int
) -> Iterator[Call]:
    """For a simulator, which does not drift: a few rows of one circuit at a time.

    Args:
        index: The circuit's place in the run.
        circuit: The circuit.
        rows: Its rows.
        total: The shots that each row needs.
        most_shots: Rows that need more than this are repeated.
    """
    busy = {
        q for entry in circuit.data if entry.name not in ("barrier", "delay") for q in entry.qubits
    }
    doublings = max(0, len(busy) - _NARROW_QUBITS)
    budget = max(LOCAL_EXECUTIONS_PER_CALL >> doublings, _FEWEST_EXECUTIONS)
    # Without a reset or a branch, one simulation of a row serves all its shots.
    shot_by_shot = "reset" in circuit.count_ops() or circuit.has_control_flow_op()
    most = min(most_shots, budget if shot_by_shot else LOCAL_EXECUTIONS_PER_CALL)
    whole, rest = divmod(total, most)
    for shots, repeats in ((most, whole), (rest, int(rest > 0))):
        size = max(1, budget // max(shots, 1))
        for start in range(0, rows * repeats, size):
            places = np.arange(start, min(start + size, rows * repeats))
            yield Call({index: places // repeats}, shots)


def calls_by_shots(orders: Sequence[Array], shots: int, most_shots: int) -> Iterator[Call]:
    """For anything that may drift: all rows of all circuits, with a share of their shots."""
    most = max(1, min(most_shots, EXECUTIONS_PER_CALL // sum(map(len, orders))))
    calls = -(-shots // most)
    for call in reversed(range(calls)):
        yield Call(dict(enumerate(orders)), (shots + call) // calls)
