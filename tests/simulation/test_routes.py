import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, partial_trace
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeFez

import qelm_qiskit as qelm
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.simulation.aer import to_simulator_basis
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.routes import CircuitSimulation
from tests import oracle

SWEPT_GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and gate.params and gate.num_qubits
}
DEVICE = GenericBackendV2(5, control_flow=True, noise_info=False, seed=1)
# Chance alone fails one of the hundreds of comparisons here in under one run of 10,000.
UNLIKELY = 1e-7


def samplers(seed):
    return [
        AerSampler(seed=seed),
        BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": seed}),
        RuntimeSampler(AerSimulator(), {"simulator": {"seed_simulator": seed}}),
    ]


def circuit_routes(reservoir, inputs, shots, backend):
    experiment = Experiment(reservoir, inputs)
    circuit = to_simulator_basis(experiment.circuit(), backend)
    simulation = CircuitSimulation(experiment, circuit, NoisySimulator(backend))
    return simulation.routes(shots, np.random.default_rng(1))


def turn_at_random(circuit, rng):
    for qubit in circuit.qubits:
        circuit.u(*rng.uniform(0.5, 2.5, 3), qubit)


@pytest.mark.parametrize("name", SWEPT_GATES)
def test_every_swept_gate_on_every_route(name):
    rng, gate = np.random.default_rng(list(name.encode())), SWEPT_GATES[name].copy()
    angles = ParameterVector("a", len(gate.params))
    circuit = QuantumCircuit(2)
    turn_at_random(circuit, rng)
    circuit.append(gate.base_class(*(1.5 * a - 0.2 for a in angles)), [1, 0][: gate.num_qubits])
    turn_at_random(circuit, rng)
    values = rng.uniform(-3, 3, (3, len(angles)))
    reservoir = qelm.random_reservoir(1, num_inputs=2, reps=1, seed=rng)
    states = [oracle.prepared_state(circuit.assign_parameters(row), [0, 1]) for row in values]
    expected, inputs = (
        oracle.probabilities(reservoir, states),
        qelm.Preparation(circuit, [0, 1], values),
    )

    for backend in (None, DEVICE):
        data = qelm.run(reservoir, inputs, shots=None, backend=backend, calibration=False)
        np.testing.assert_allclose(data.frequencies, expected, atol=1e-9)
    for route in circuit_routes(reservoir, inputs, None, AerSimulator()):
        np.testing.assert_allclose(route.compute(), expected, atol=1e-9, err_msg=route.name)
    tables = [circuit_routes(reservoir, inputs, 2000, AerSimulator())[-1].compute()]
    for sampler in samplers(1):
        data = qelm.run(reservoir, inputs, shots=2000, sampler=sampler, calibration=False)
        tables.append(data.counts)
    assert min(oracle.chi_squared_p(counts, expected) for counts in tables) > UNLIKELY


def random_branching_circuit(rng):
    bits, angle = ClassicalRegister(2), Parameter("a")
    circuit = QuantumCircuit(QuantumRegister(3), bits)

    def add_gates():
        gate = SWEPT_GATES[rng.choice(list(SWEPT_GATES))]
        angles = [rng.uniform(1, 2) * angle for _ in gate.params]
        circuit.append(gate.base_class(*angles), rng.permutation(3)[: gate.num_qubits].tolist())
        circuit.cry(angle, *rng.permutation(3)[:2].tolist())

    turn_at_random(circuit, rng)
    for _ in range(3):  # The first branch reads bits that nothing has written yet.
        on_register = rng.random() < 0.5
        condition = (bits, rng.integers(4)) if on_register else (bits[rng.integers(2)], True)
        with circuit.if_test((condition[0], int(condition[1]))) as otherwise:
            add_gates()
        with otherwise:
            add_gates()
        circuit.measure(int(rng.integers(3)), int(rng.integers(2)))
    turn_at_random(circuit, rng)
    return circuit


@pytest.mark.parametrize("seed", range(3))
def test_random_circuits_with_branches_on_every_route(seed):
    rng = np.random.default_rng(seed)
    circuit, values = random_branching_circuit(rng), rng.uniform(1, 3, 2)
    fed, reservoir = [seed % 3], qelm.random_reservoir(1, injections=2, reps=1, seed=rng)
    states = [oracle.branching_state(circuit.assign_parameters([a]), fed) for a in values]
    expected, inputs = (
        oracle.probabilities(reservoir, states),
        qelm.Preparation(circuit, fed, values),
    )
    routes = [{"backend": backend} for backend in (None, AerSimulator(), DEVICE)]
    for options in routes + [{"sampler": sampler} for sampler in samplers(seed)]:
        data = qelm.run(reservoir, inputs, shots=800, seed=seed, calibration=False, **options)
        assert oracle.chi_squared_p(data.counts, expected) > UNLIKELY, options


def test_rows_of_a_circuit_without_parameters_are_all_sampled():
    circuit, reservoir = QuantumCircuit(1), qelm.Reservoir(QuantumCircuit(1))
    circuit.ry(1.2, 0)
    inputs = qelm.Preparation(circuit, [0], np.empty((3, 0)))
    expected = np.tile(Statevector(circuit).probabilities(), (3, 1))
    for sampler in samplers(1):
        counts = qelm.run(reservoir, inputs, shots=5000, sampler=sampler, calibration=False).counts
        assert oracle.chi_squared_p(counts, expected) > UNLIKELY


def test_a_gate_that_aer_does_not_bind_keeps_its_own_noise_and_gets_no_other():
    noise = NoiseModel(basis_gates=["u", "cx", "p", "cp"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.3, 2), "cp")
    noise.add_all_qubit_quantum_error(depolarizing_error(0.9, 2), "cx")
    circuit = QuantumCircuit(2)
    turn_at_random(circuit, np.random.default_rng(1))
    circuit.cp(Parameter("a"), 0, 1)
    turn_at_random(circuit, np.random.default_rng(2))
    reservoir = qelm.Reservoir(QuantumCircuit(2), num_inputs=2)
    ideal = [Statevector(circuit.assign_parameters([a])).probabilities() for a in (1, 2)]
    inputs, backend = qelm.Preparation(circuit, [0, 1], [1, 2]), AerSimulator(noise_model=noise)
    for route in circuit_routes(reservoir, inputs, None, backend):
        np.testing.assert_allclose(route.compute(), 0.7 * np.array(ideal) + 0.3 / 4, atol=1e-9)


def chain(size, steps, staircase=False):
    circuit, links = QuantumCircuit(size), list(range(size - 1))
    for _ in range(steps):
        for qubit in range(size):
            circuit.rx(0.6 + 0.01 * qubit, qubit)
        for qubit in links if staircase else links[::2] + links[1::2]:
            circuit.rzz(0.7, qubit, qubit + 1)
        circuit.barrier()
    return circuit


@pytest.mark.parametrize("staircase", [False, True])
def test_two_qubits_of_a_long_chain_are_exact(staircase):
    # The RZZ gates commute, so after three steps qubits 20 and 21 depend only on 17 to 24.
    circuit, window = chain(50, 3, staircase), QuantumCircuit(8)
    for entry in circuit.data:
        on = [circuit.find_bit(qubit).index - 17 for qubit in entry.qubits]
        if all(0 <= qubit < 8 for qubit in on):
            window.append(entry.operation, on)
    state = partial_trace(Statevector(window), [0, 1, 2, 5, 6, 7]).data
    inputs = qelm.Preparation(circuit, [20, 21])
    reservoir = qelm.random_reservoir(1, num_inputs=2, injections=2, seed=1)
    np.testing.assert_allclose(inputs.states, [state], atol=1e-10)
    data = qelm.run(reservoir, inputs, shots=None, backend=AerSimulator())
    np.testing.assert_allclose(
        data.frequencies, oracle.probabilities(reservoir, [state]), atol=1e-9
    )


def test_a_wide_chain_on_a_device_is_exact_and_near_its_ideal():
    inputs, reservoir = qelm.Preparation(chain(20, 2), [10]), qelm.random_reservoir(1, seed=1)
    ideal, noisy = (
        qelm.run(reservoir, inputs, shots=None, backend=backend, calibration=False).frequencies
        for backend in (None, FakeFez())
    )
    assert 1e-4 < np.abs(noisy - ideal).max() < 0.05


@pytest.mark.parametrize("shots", [None, 100])
def test_a_circuit_that_cannot_fit_is_refused(shots):
    inputs = qelm.Preparation(chain(40, 20), [20])
    with pytest.raises(ValueError, match="depend on 41 qubits, too many to simulate"):
        qelm.run(qelm.random_reservoir(1, seed=1), inputs, shots=shots)


LONG_RUN = """
import signal
import qelm_qiskit as qelm
from tests import oracle

signal.signal(signal.SIGINT, signal.default_int_handler)
inputs = qelm.Preparation(oracle.measuring_circuit(feedforward=True), [2])
qelm.run(qelm.random_reservoir(1), inputs, shots=10**10)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process.")
def test_a_long_run_on_aer_says_so_and_stops_at_ctrl_c():
    command = [sys.executable, "-c", LONG_RUN]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Running will take about" in process.stderr.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
