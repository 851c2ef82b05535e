"""Single shots of an array."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.placement.placing import Placement
from qelm_qiskit.simulation.aer import aer_route, simulator_model
from qelm_qiskit.simulation.device_noise import device_model
from qelm_qiskit.support.checks import Array


def sample_array(
    experiment: ArrayExperiment,
    settings: Array,
    shots: int,
    rng: np.random.Generator,
    *,
    backend: Any = None,
    placement: Placement | None = None,
    reset_error: float | None = None,
) -> Array:
    """Return packed bits `(copies, rows, count, shots, bytes)`.

    `settings` has the shape `(rows, count, injections, inputs)`, and each gets `shots` on each copy.
    """
    if placement is None:
        models = [simulator_model(experiment.circuit(), backend or AerSimulator(), reset_error)]
    else:
        models = [device_model(placement, copy, backend, reset_error) for copy in placement.copies]
    rows = _Rows(experiment, settings)
    counts = np.array([aer_route(rows, *model, shots, rng).compute() for model in models])
    outcomes = np.repeat(np.arange(counts.size) % counts.shape[-1], counts.ravel())
    outcomes = rng.permuted(outcomes.reshape(len(models), *settings.shape[:2], shots, 1), axis=3)
    return outcomes.astype(">u4").view(np.uint8)[..., -experiment.reservoir.num_bits // 8 :]


class _Rows:
    """An array's experiment with one row for each input and setting."""

    def __init__(self, experiment: ArrayExperiment, settings: Array) -> None:
        self.reservoir, self._experiment, self._settings = (
            experiment.reservoir,
            experiment,
            settings,
        )

    def __len__(self) -> int:
        return self._settings.shape[0] * self._settings.shape[1]

    def values(self, circuit: QuantumCircuit) -> Array:
        return self._experiment.values(circuit, self._settings)
