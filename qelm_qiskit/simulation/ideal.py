"""Noiseless runs."""

import numpy as np

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.simulation.shot_noise import draw_shots
from qelm_qiskit.support.checks import MAX_BYTES, Array
from qelm_qiskit.theory.simulation import cheapest_route
from qelm_qiskit.theory.step import Step

_AER_SECONDS_PER_GATE = 3e-7
_AER_SECONDS_PER_AMPLITUDE = 5e-10


def run_ideal(experiment: Experiment, shots: int | None, rng: np.random.Generator) -> Array:
    """Run by the cheapest exact route, and on Aer where there is none or sampling is cheaper."""
    reservoir, states = experiment.reservoir, experiment.states
    if states is not None:
        step = Step(reservoir)
        route = cheapest_route(step, states)
        if route.num_bytes <= MAX_BYTES and route.seconds <= _sampling_seconds(experiment, shots):
            return draw_shots(experiment, route.chunks(step, states), shots, rng)

    from qiskit_aer import AerSimulator

    from qelm_qiskit.simulation.aer import run_on_aer

    return run_on_aer(experiment, AerSimulator(), shots, rng)


def _sampling_seconds(experiment: Experiment, shots: int | None) -> float:
    if shots is None:
        return np.inf
    reservoir = experiment.reservoir
    amplitudes = 2 ** (reservoir.num_qubits + reservoir.num_inputs)
    per_gate = _AER_SECONDS_PER_GATE + amplitudes * _AER_SECONDS_PER_AMPLITUDE
    gates = sum(max(1, 2 ** len(gate.qubits) // 4) for gate in reservoir.circuit.data)
    return 1 + len(experiment) * shots * reservoir.injections * gates * per_gate
