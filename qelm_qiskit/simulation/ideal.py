"""Noiseless runs."""

import numpy as np

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.preparation import MAX_SYNTHESISED_QUBITS
from qelm_qiskit.simulation.shot_noise import drawing_route
from qelm_qiskit.support.checks import MAX_BYTES, Array, check_size
from qelm_qiskit.support.routes import Route, cheapest
from qelm_qiskit.theory.simulation import state_routes
from qelm_qiskit.theory.step import Step

# Loading Aer, and building and costing the circuit, pay only against a route slower than this.
_WORTH_A_CIRCUIT = 10.0


def run_ideal(experiment: Experiment, shots: int | None, rng: np.random.Generator) -> Array:
    """Run from the input states, or from the whole circuit where that is cheaper or necessary."""
    states = experiment.states
    if states is None:
        return _circuit_route(experiment, shots, rng).compute()
    name, seconds, num_bytes, evaluator = cheapest(
        state_routes(Step(experiment.reservoir), states, len(states))
    )
    exact = Route(name, seconds, num_bytes, lambda: evaluator()(states))
    route = drawing_route(experiment, exact, shots, rng)
    has_circuit = experiment.reservoir.num_inputs <= MAX_SYNTHESISED_QUBITS
    if has_circuit and (num_bytes > MAX_BYTES or seconds > _WORTH_A_CIRCUIT):
        route = cheapest([route, _circuit_route(experiment, shots, rng)])
    check_size("The simulation", route.num_bytes, "Use fewer qubits or injections.")
    return route.compute()


def _circuit_route(
    experiment: Experiment, shots: int | None, rng: np.random.Generator
) -> Route[Array]:
    from qiskit_aer import AerSimulator

    from qelm_qiskit.simulation.aer import simulator_route

    return simulator_route(experiment, AerSimulator(), shots, rng)
