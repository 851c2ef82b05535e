import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties, QubitProperties
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
    pauli_error,
)
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeBerlin, FakeFez, FakeManilaV2, FakeSherbrooke

import qelm_qiskit as qelm
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.simulation.aer import to_simulator_basis
from qelm_qiskit.simulation.device_noise import device_model
from qelm_qiskit.simulation.noise import NoisySimulator
from qelm_qiskit.simulation.routes import CircuitSimulation
from tests import oracle
from tests.placement.single import place


@pytest.fixture(scope="module")
def fez():
    return FakeFez()


def misread(backend, qubit):
    listed = backend.properties().qubit_property(qubit)
    return listed["prob_meas1_prep0"][0], listed["prob_meas0_prep1"][0]


@pytest.mark.parametrize("device", [FakeManilaV2, FakeFez])
def test_counts_match_the_runtimes_local_mode(device):
    backend = device()
    reservoir, states = (
        qelm.random_reservoir(2, injections=3, seed=1),
        qelm.random_states(4, seed=2),
    )
    experiment = Experiment(reservoir, states)
    circuit = place(experiment, backend).circuit()
    sampler = RuntimeSampler(backend, {"simulator": {"seed_simulator": 5}})
    bits = sampler.run([(circuit, experiment.values(circuit))], shots=50_000).result()[0].data.meas
    counts, backend = qelm.Dataset(bits).counts, oracle.with_mean_readout_errors(backend)
    ours = qelm.run(reservoir, states, shots=None, backend=backend, reset_error=0)
    assert oracle.chi_squared_p(counts, ours.frequencies) > 1e-3
    assert oracle.chi_squared_p(counts, oracle.probabilities(reservoir, states)) < 1e-9


def test_a_simulator_made_from_a_device_agrees_with_the_device():
    backend, reservoir = FakeManilaV2(), qelm.random_reservoir(2, injections=2, seed=1)
    states = qelm.random_states(3, seed=2)
    theirs = qelm.run(reservoir, states, shots=None, backend=AerSimulator.from_backend(backend))
    oracle.with_mean_readout_errors(backend)
    ours = qelm.run(reservoir, states, shots=None, backend=backend, reset_error=0)
    assert theirs.layout == ours.layout
    np.testing.assert_allclose(theirs.frequencies, ours.frequencies, atol=1e-10)


def test_nodes_decay_while_they_wait_through_resets():
    backend, step = FakeManilaV2(), QuantumCircuit(2)
    step.x(1)
    reservoir = qelm.Reservoir(step, injections=2, measure="nodes")
    data = qelm.run(reservoir, ["0"], shots=None, backend=backend, layout=[0, 1])
    decayed = 1 - np.exp(-backend.target["reset"][0,].duration / backend.qubit_properties(1).t1)
    up, down = misread(backend, 1)
    assert data.frequencies[0, 1] == pytest.approx(up + (1 - up - down) * decayed, abs=0.002)


def test_a_reset_fails_with_the_readout_error_of_its_state_unless_its_error_is_set():
    backend, reservoir = FakeManilaV2(), qelm.Reservoir(QuantumCircuit(2), injections=2)
    up, down = misread(backend, 0)

    def input_reads_one(state="0", **options):
        return qelm.run(reservoir, [state], shots=None, **options).frequencies[0, 2:].sum()

    for given, from_zero, from_one in [(None, up, down), (0, 0, 0), (0.2, 0.2, 0.2)]:
        for state, one in [("0", from_zero), ("1", 1 - from_one)]:
            found = input_reads_one(state, backend=backend, layout=[0, 1], reset_error=given)
            assert found == pytest.approx(up + (1 - up - down) * one, abs=0.002)
    assert input_reads_one(backend=AerSimulator(), reset_error=0.2) == pytest.approx(0.2)


def own_noise():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.2), ["measure", "rz"])
    noise.add_all_qubit_quantum_error(pauli_error([("X", 0.1), ("I", 0.9)]), "reset")
    noise.add_all_qubit_readout_error(ReadoutError([[0.95, 0.05], [0.2, 0.8]]))
    noise.add_readout_error(ReadoutError([[0.7, 0.3], [0.1, 0.9]]), [1], warnings=False)
    return noise


def test_a_callers_noise_model_applies_in_full():
    noise = own_noise()
    reservoir, states = (
        qelm.random_reservoir(2, injections=2, seed=1),
        qelm.random_states(3, seed=2),
    )
    options = {"backend_options": {"noise_model": noise}}
    sampled = qelm.run(reservoir, states, shots=20_000, sampler=AerSampler(seed=1, options=options))
    exact = qelm.run(reservoir, states, shots=None, backend=AerSimulator(noise_model=noise))
    assert oracle.chi_squared_p(sampled.counts, exact.frequencies) > 1e-3


def own_inputs(rows):
    circuit = real_amplitudes(3, entanglement="full", reps=1)
    circuit.crz(circuit.parameters[0] * circuit.parameters[1], 2, 1)
    return qelm.Preparation(circuit, [1], np.random.default_rng(1).uniform(0, 6, (rows, 6)))


@pytest.mark.parametrize("device", ["fez", "ecr", "own noise"])
@pytest.mark.parametrize(
    ("reservoir", "inputs"),
    [
        (qelm.random_reservoir(2, injections=2, seed=1), qelm.random_states(30, seed=2)),
        (
            qelm.random_reservoir(2, injections=3, measure="nodes", seed=1),
            qelm.random_states(9, kind="pure", seed=2),
        ),
        (
            qelm.random_reservoir(2, num_inputs=2, injections=2, seed=1),
            qelm.random_states(3, num_qubits=2, seed=2),
        ),
        (qelm.Reservoir(oracle.resetting_step(), injections=2), own_inputs(4)),
        (qelm.random_reservoir(1, seed=1), qelm.Preparation(oracle.measuring_circuit(), [1])),
    ],
    ids=["mixed", "pure", "two qubits", "own circuits", "measured midway"],
)
def test_the_network_of_channels_matches_aers_density_matrix(reservoir, inputs, device, fez):
    experiment = Experiment(reservoir, inputs)
    if device == "own noise":
        backend = AerSimulator(noise_model=own_noise())
        circuit, simulator = (
            to_simulator_basis(experiment.circuit(), backend),
            NoisySimulator(backend),
        )
    else:
        backend = fez if device == "fez" else GenericBackendV2(6, ["ecr", "rz", "sx", "x"], seed=1)
        (copy,) = place(experiment, backend).copies
        circuit, own = device_model(copy, backend, None)
        simulator = NoisySimulator(AerSimulator(noise_model=own.noise_model))
    routes = CircuitSimulation(experiment, circuit, simulator).routes(None, np.random.default_rng())
    whole, network = (route.compute() for route in routes)
    np.testing.assert_allclose(network, whole, rtol=0, atol=1e-9)


@pytest.mark.parametrize("device", [FakeFez, FakeManilaV2])
def test_a_devices_channels_are_those_of_aers_model(device):
    backend, reservoir = device(), qelm.random_reservoir(2, injections=2, seed=1)
    (copy,) = place(Experiment(reservoir, own_inputs(1)), backend).copies
    _, own = device_model(copy, backend, None)
    aers = NoisySimulator(AerSimulator(noise_model=own.noise_model))
    gates = [entry for entry in located(copy.circuit) if entry[0].name not in ("barrier", "reset")]
    # Aer leaves out the least likely of a gate's hundred or so errors.
    for found, expected in zip(own.channels(gates), aers.channels(gates), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_a_changed_target_gets_a_new_noise_model():
    backend, reservoir = FakeManilaV2(), qelm.random_reservoir(1, injections=2, seed=1)

    def run_on(device):
        options = {"backend": device, "layout": [0, 1], "reset_error": 0}
        return qelm.run(reservoir, ["r"], shots=None, **options).frequencies

    def change_a_gate(target):
        target["cx"][0, 1].error = target["cx"][1, 0].error = 0.2

    def change_the_readout(target):
        target.update_instruction_properties("measure", (1,), InstructionProperties(5e-6, 0.1))

    def change_a_qubit(target):
        target.qubit_properties = [QubitProperties(2e-5, 1e-5, 5e9)] * 5

    before = run_on(oracle.with_mean_readout_errors(backend))
    for change in (change_a_gate, change_the_readout, change_a_qubit):
        change(backend.target)
        after = run_on(backend)
        assert np.abs(after - before).max() > 1e-3
        np.testing.assert_allclose(after, run_on(AerSimulator.from_backend(backend)), atol=1e-9)
        before = after


@pytest.mark.parametrize("device", [FakeFez, FakeSherbrooke])
@pytest.mark.parametrize("num_nodes", [2, 8])
def test_the_line_needs_no_swap_on_heavy_hex(device, num_nodes):
    backend, reservoir = device(), qelm.random_reservoir(num_nodes, injections=2, reps=3, seed=1)
    circuit = place(Experiment(reservoir, qelm.random_states(2, seed=1)), backend).circuit()
    gates = [gate for gate in circuit.data if gate.name != "barrier"]
    assert sum(len(gate.qubits) == 2 for gate in gates) == 2 * (3 * num_nodes + 1)
    for gate in gates:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
        assert backend.target.instruction_supported(gate.name, qubits)


@pytest.mark.parametrize("device", [FakeManilaV2, FakeFez])
def test_the_reservoir_is_placed_alike_whatever_prepares_the_input(device):
    backend, reservoir = device(), qelm.haar_reservoir(2, injections=2, seed=1)
    own = qelm.Preparation(real_amplitudes(3, entanglement="full", reps=1), [1], np.ones((1, 6)))
    first, *others = (
        qelm.run(reservoir, inputs, shots=1, backend=backend).provenance
        for inputs in (qelm.random_states(1, seed=1), ["0"], own)
    )
    assert [first.difference(other) for other in others] == [None, None]


def test_an_idle_node_still_gets_a_layout_that_can_be_repeated(fez):
    reservoir, states = qelm.Reservoir(QuantumCircuit(2)), qelm.random_states(1, seed=1)
    layout = qelm.run(reservoir, states, backend=fez).layout
    assert qelm.run(reservoir, states, backend=fez, layout=layout).layout == layout


def test_copies_share_the_shots_and_keep_apart(fez):
    reservoir, states = (
        qelm.random_reservoir(2, injections=2, seed=1),
        qelm.random_states(2, seed=1),
    )
    data = qelm.run(reservoir, states, shots=900, backend=fez, copies=3, seed=1)
    assert data.copy_counts.shape == (3, 2, 8)
    assert (data.copy_counts.sum(axis=2) == 300).all()
    again = qelm.run(reservoir, states, shots=None, backend=fez, layout=data.layout)
    assert data.provenance.difference(again.provenance) is None
    assert oracle.chi_squared_p(data.counts, again.frequencies) > 1e-3
    packed = place(Experiment(reservoir, states), fez, copies="max").copies
    owner = {qubit: index for index, copy in enumerate(packed) for qubit in copy.qubits}
    assert len(owner) == 4 * len(packed) >= 4 * 16
    assert all(owner[a] == owner[b] for a, b in fez.coupling_map if a in owner and b in owner)


@pytest.mark.parametrize(
    ("device", "options", "message"),
    [
        (FakeBerlin, {"reset": "reset"}, "mid-circuit reset"),
        (FakeManilaV2, {"layout": [0, 1]}, "must list 3 different"),
        (FakeManilaV2, {"layout": [1, 2, 4]}, "working links"),
        (FakeManilaV2, {"layout": [0, 1, 2]}, "without touching the nodes"),
        (FakeManilaV2, {"layout": [1, 2, 9]}, "from 0 to 4"),
        (FakeManilaV2, {"copies": 2}, "at most 1"),
        (FakeManilaV2, {"copies": "all"}, "integer or 'max'"),
    ],
)
def test_bad_placements_are_named(device, options, message):
    with pytest.raises(ValueError, match=message):
        qelm.run(
            qelm.random_reservoir(2, injections=2),
            qelm.random_states(1),
            backend=device(),
            **options,
        )
