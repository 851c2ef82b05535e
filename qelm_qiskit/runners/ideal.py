"""The noiseless route, which needs no backend."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.calibration import CalibrationExperiment
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.runners.array_parts import sampled_bits
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.simulation.ideal import run_ideal
from qelm_qiskit.simulation.shot_noise import drawing_route
from qelm_qiskit.support.checks import Array, Seed, check_size, make_rng, row_chunks
from qelm_qiskit.support.routes import HUGE, Route, cheapest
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
        rng = make_rng(seed)
        tables: list[Any] = []
        for part in parts:
            experiment, total = part.experiment, shots and shots * part.repeats
            if part.settings is not None:
                tables.append(sampled_bits(part, shots, rng, self))
            elif isinstance(experiment, CalibrationExperiment):
                route = drawing_route(experiment, _calibration_route(experiment), total, rng)
                tables.append([route.compute()])
            else:
                tables.append([run_ideal(experiment, total, rng)])
        return tables


def _calibration_route(experiment: CalibrationExperiment) -> Route[Iterator[Array]]:
    """Feed in a different ket at each injection, with the nodes as factors or as a matrix."""
    step, kets = Step(experiment.reservoir), experiment.kets[..., None]

    def as_factors(inputs: Array) -> Array:
        nodes = ground_state(step.node_size, 1)
        for ket in inputs:
            nodes = step.inject(nodes, ket)
        return step.by_outcome(np.abs(nodes) ** 2).sum(axis=2)

    def as_matrices(inputs: Array) -> Array:
        nodes = ground_state(step.node_size, step.node_size)
        for ket in inputs:
            joint = step.evolve(tensor_product(nodes, ket * ket.conj().swapaxes(1, 2)))
            nodes = step.trace_inputs(joint)
        return step.outcome_weights(joint).real

    def route(evolve: Callable[[Array], Array], entries: int) -> Route[Iterator[Array]]:
        chunks = row_chunks(len(kets), 64 * entries)
        return Route(
            evolve.__name__,
            step.seconds(len(kets) * entries / step.size),
            64 * entries,
            lambda: (evolve(kets[rows].swapaxes(0, 1)) for rows in chunks),
        )

    columns = min((step.input_size * step.branches) ** step.injections, HUGE)
    best = cheapest([route(as_factors, step.node_size * columns), route(as_matrices, step.size**2)])
    check_size(
        "A calibration row's state", best.num_bytes, "Use fewer nodes, or calibration=False."
    )
    return best
