"""The noiseless route, which needs no backend."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.calibration import CalibrationExperiment
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.simulation.ideal import run_ideal
from qelm_qiskit.simulation.shot_noise import draw_shots
from qelm_qiskit.support.checks import Array, Seed, check_size, make_rng, row_chunks
from qelm_qiskit.theory.step import Step, ground_state, tensor_product


class IdealRunner(Runner):
    """Computes noiseless probabilities, and draws the shots from them."""

    kind = "ideal"
    exact = True

    def __init__(self, backend: None, settings: DeviceSettings) -> None:
        super().__init__(backend, settings)
        self._refuse_options()
        if settings.reset_error:
            self._refuse_reset_error()

    @classmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Accept the absence of a backend."""
        return backend is None

    @property
    def noisy(self) -> bool:
        """False."""
        return False

    def measure(self, parts: Sequence[Part], shots: int | None, seed: Seed) -> Tables:
        """Draw all the repeats of a row at once."""
        rng, tables = make_rng(seed), []
        for part in parts:
            experiment, total = part.experiment, shots and shots * part.repeats
            if isinstance(experiment, CalibrationExperiment):
                chunks = _calibration_probabilities(Step(experiment.reservoir), experiment.kets)
                tables.append([draw_shots(experiment, chunks, total, rng)])
            else:
                tables.append([run_ideal(experiment, total, rng)])
        return tables


def _calibration_probabilities(step: Step, kets: Array) -> Iterator[Array]:
    """Feed in a different ket at each injection, holding the nodes in the smaller of two forms."""
    factor_entries = step.node_size * (step.input_size * step.branches) ** step.injections
    row_bytes = 64 * min(factor_entries, step.size**2)
    check_size("A calibration row's state", row_bytes, "Use fewer nodes, or calibration=False.")
    for rows in row_chunks(len(kets), row_bytes):
        inputs = kets[rows].swapaxes(0, 1)[..., None]
        if factor_entries <= step.size**2:
            nodes = ground_state(step.node_size, 1)
            for ket in inputs:
                nodes = step.inject(nodes, ket)
            yield step.by_outcome(np.abs(nodes) ** 2).sum(axis=2)
        else:
            nodes = ground_state(step.node_size, step.node_size)
            for ket in inputs:
                joint = step.evolve(tensor_product(nodes, ket * ket.conj().swapaxes(1, 2)))
                nodes = step.trace_inputs(joint)
            yield step.outcome_weights(joint).real
