"""An array simulated as one circuit, like a single reservoir with a row for each setting."""

import math

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.simulation.aer import Model, aer_route
from qelm_qiskit.support.checks import MAX_BYTES, MAX_MEASURED_BITS, Array
from qelm_qiskit.support.routes import Route


class _Rows:
    """An array's experiment with one row for each input and setting."""

    def __init__(self, experiment: ArrayExperiment, settings: Array) -> None:
        self.reservoir, self._experiment = experiment.reservoir, experiment
        self._settings = settings

    def __len__(self) -> int:
        return self._settings.shape[0] * self._settings.shape[1]

    def values(self, circuit: QuantumCircuit) -> Array:
        return self._experiment.values(circuit, self._settings)


def whole_route(
    experiment: ArrayExperiment, model: Model, settings: Array, shots: int, rng: np.random.Generator
) -> Route[Array]:
    """Return a way to packed bits `(rows, count, shots, bytes)`, endless if it does not fit."""
    rows, num_bits = _Rows(experiment, settings), experiment.reservoir.num_bits
    table_bytes = 8 * len(rows) << num_bits
    if num_bits > MAX_MEASURED_BITS or table_bytes > MAX_BYTES:
        return Route("whole circuit", math.inf, table_bytes, lambda: np.empty(0))
    route = aer_route(rows, *model, shots, rng)

    def bits() -> Array:
        counts = route.compute()
        seen = np.nonzero(counts)
        outcomes = seen[1].astype(">u4").repeat(counts[seen])
        outcomes = rng.permuted(outcomes.reshape(*settings.shape[:2], shots, 1), axis=2)
        return outcomes.view(np.uint8)[..., -num_bits // 8 :]

    seconds = route.seconds if route.num_bytes <= MAX_BYTES else math.inf
    return Route(route.name, seconds, route.num_bytes, bits)
