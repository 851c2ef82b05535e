"""Runs on Aer: exact probabilities where they can be had, and otherwise shot by shot."""

from functools import cache
from typing import NoReturn

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CONTROL_FLOW_OP_NAMES, Instruction, get_control_flow_name_mapping
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Kraus
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.simulation.binding import translated
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.routes import CircuitSimulation
from qelm_qiskit.simulation.shot_noise import Rows
from qelm_qiskit.support.checks import MAX_BYTES, Array
from qelm_qiskit.support.routes import Route, cheapest

_STRUCTURE = {"barrier", "delay", "measure", "reset", "store", "kraus", *CONTROL_FLOW_OP_NAMES}


# A circuit in a simulator's gates, with its resets' errors, and what adds all other noise.
Model = tuple[QuantumCircuit, NoisySimulator]


def run_on_aer(
    experiment: Experiment,
    simulator: AerSimulator,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None = None,
) -> Array:
    """Run on a simulator without a coupling map."""
    return simulator_route(experiment, simulator, shots, rng, reset_error).compute()


def simulator_route(
    experiment: Experiment,
    simulator: AerSimulator,
    shots: int | None,
    rng: np.random.Generator,
    reset_error: float | None = None,
) -> Route[Array]:
    """Return the cheapest way to run on a simulator without a coupling map."""
    model = simulator_model(experiment.circuit(), simulator, reset_error)
    return aer_route(experiment, *model, shots, rng)


def simulator_model(
    circuit: QuantumCircuit, simulator: AerSimulator, reset_error: float | None
) -> Model:
    """Return a circuit in a simulator's gates and with its resets' errors, and that simulator."""
    circuit = to_simulator_basis(circuit, simulator)
    if reset_error:
        circuit = with_reset_errors(circuit, np.full((circuit.num_qubits, 2), reset_error))
    return circuit, NoisySimulator(simulator)


def to_simulator_basis(circuit: QuantumCircuit, simulator: AerSimulator) -> QuantumCircuit:
    """Translate to the gates that the noise model knows, and otherwise change nothing."""
    basis = _density_matrix_gates().intersection(simulator.configuration().basis_gates)
    if (basis | _STRUCTURE).issuperset(circuit.count_ops()) and not circuit.has_control_flow_op():
        return circuit
    names = {**get_control_flow_name_mapping(), "unitary": UnitaryGate, "kraus": Instruction}
    target = Target.from_configuration(
        sorted(basis | (_STRUCTURE - {"barrier", "store"})), custom_name_mapping=names
    )
    return translated(circuit, target)


def with_reset_errors(circuit: QuantumCircuit, errors: Array) -> QuantumCircuit:
    """Let resets fail, since Aer's own are perfect.

    `errors[qubit]` holds the chances that it is left in 1 if it was in 0, and if it was in 1.
    """
    noisy = circuit.copy_empty_like()
    for instruction, qubits in located(circuit):
        if instruction.is_control_flow():
            own, operation = errors[list(qubits)], instruction.operation
            blocks = [with_reset_errors(block, own) for block in operation.blocks]
            instruction = instruction.replace(operation.replace_blocks(blocks))
        if instruction.name != "reset" or not (chances := errors[qubits[0]]).any():
            noisy.append(instruction)
            continue
        if chances[0] == chances[1]:  # The qubit's past then ends here, which saves much work.
            noisy.append(instruction)
            kraus = [np.sqrt(1 - chances[0]) * np.eye(2), np.sqrt(chances[0]) * np.eye(2)[::-1]]
        else:
            amplitudes = np.sqrt([1 - chances, chances])
            kraus = list(np.eye(4).reshape(4, 2, 2) * amplitudes)
        # Inside a branch, Aer takes Kraus operators but not its own errors.
        noisy.append(Kraus(kraus).to_instruction(), qubits)
    return noisy


def aer_route(
    experiment: Rows,
    circuit: QuantumCircuit,
    simulator: NoisySimulator,
    shots: int | None,
    rng: np.random.Generator,
) -> Route[Array]:
    """Return the cheapest way to the table of a circuit in the simulator's gates.

    If no way fits in memory, computing the route raises an error at once.
    """
    simulation = CircuitSimulation(experiment, circuit, simulator)
    if shots is None and simulation.branches:
        raise ValueError(
            "shots must be an integer for a circuit that has classical control flow, got None."
        )
    allowed = simulator.options.max_memory_mb
    limit = min(MAX_BYTES, allowed * 2**20) if allowed and allowed > 0 else MAX_BYTES
    route = cheapest(simulation.routes(shots, rng), limit)

    def refuse() -> NoReturn:
        remedy = "Pass a number of shots, or use" if shots is None else "Use"
        raise ValueError(
            f"The outcomes depend on {simulation.width} qubits, too many to simulate "
            f"{'exactly ' if shots is None else ''}in {limit >> 20:,} MiB. {remedy} fewer qubits "
            "or a shallower circuit."
        )

    return route if route.num_bytes <= limit else route._replace(compute=refuse)


@cache
def _density_matrix_gates() -> frozenset[str]:
    supported = AerSimulator(method="density_matrix").configuration().basis_gates
    return frozenset(supported) & {*get_standard_gate_name_mapping(), "unitary"}
