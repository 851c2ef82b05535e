from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Pauli,
    partial_trace,
    random_unitary,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
    pauli_error,
)
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeGuadalupeV2, FakeMiami

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.arrays import ReservoirArray, reservoir_array
from qelm_qiskit.simulation import arrays, evolution
from qelm_qiskit.simulation.aer import to_simulator_basis
from qelm_qiskit.simulation.arrays import sample_array, simulated_copies
from qelm_qiskit.simulation.device_simulator import _Calibration
from tests import oracle
from tests.placement.single import place


@pytest.fixture(params=["whole circuit", "block by block"])
def route(request, monkeypatch):
    if request.param == "block by block":
        monkeypatch.setattr(arrays, "_FEW_BITS", 0)


def quench(size, steps):
    circuit = QuantumCircuit(size)
    for _ in range(steps):
        for qubit in [*range(0, size - 1, 2), *range(1, size - 1, 2)]:
            circuit.rzz(0.7, qubit, qubit + 1)
        circuit.rx(0.7, range(size))
    return circuit


def scrambled(size, gates, seed):
    """Gates between any qubits, one of them swept."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(size)
    for index in range(gates):
        circuit.unitary(random_unitary(4, rng), rng.choice(size, 2, replace=False).tolist())
        if index == gates // 2:
            circuit.cry(Parameter("a"), 0, size - 1)
            circuit.ccx(*rng.choice(size, 3, replace=False).tolist())
    return circuit


def counts_of(bits, num_bits):
    """One row of counts for each row and setting."""
    outcomes = bits.astype(int) @ 256 ** np.arange(bits.shape[-1])[::-1]
    rows = outcomes.reshape(-1, outcomes.shape[-1])
    return np.array([np.bincount(row, minlength=2**num_bits) for row in rows])


def aer_probabilities(experiment, circuit, settings, noise=None, misread=None):
    """Evolve the density matrix of the whole circuit, and then misread its bits."""
    outcome = circuit.clbits[: experiment.reservoir.num_bits]
    read, body = {}, circuit.copy_empty_like()
    for entry in circuit.data:
        if entry.name == "measure" and entry.clbits[0] in outcome:
            read[entry.clbits[0]] = circuit.find_bit(entry.qubits[0]).index
        elif entry.name == "measure":
            body.append(DEPHASING, entry.qubits)
        else:
            body.append(entry)
    qubits = [read[bit] for bit in outcome]
    body.save_probabilities(qubits)
    bound = [body.assign_parameters(row) for row in experiment.values(body, settings)]
    simulator = AerSimulator(method="density_matrix", noise_model=noise)
    table = np.array([r.data.probabilities for r in simulator.run(bound, shots=1).result().results])
    confusion = np.ones((1, 1))
    for up, down in map(misread, qubits) if misread else ():
        confusion = np.kron([[1 - up, up], [down, 1 - down]], confusion)
    return table @ confusion if misread else table


DEPHASING = pauli_error([("I", 0.5), ("Z", 0.5)]).to_instruction()


def mixed_array(injections):
    blocks = [
        qelm.random_reservoir(1, num_inputs=2, injections=injections, seed=1),
        qelm.random_reservoir(1, injections=injections, measure="nodes", seed=2),
    ]
    return ReservoirArray(blocks, inputs=[[2, 0], [1]])


@pytest.mark.parametrize("injections", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_shots_without_noise_follow_the_whole_circuit(injections, seed):
    rng, array = np.random.default_rng(seed), mixed_array(injections)
    inputs = qelm.Preparation(scrambled(5, 6, seed), rng.permutation(5)[:3], [[0.4], [2.0]])
    experiment, settings = ArrayExperiment(array, inputs), array.draw_settings(2, 2, rng)
    bits = sample_array(experiment, settings, 5000, rng)
    expected = aer_probabilities(experiment, experiment.circuit().decompose("cry"), settings)
    assert bits.shape == (1, 2, 2, 5000, 1)
    assert oracle.chi_squared_p(counts_of(bits, array.num_bits), expected) > 1e-4


@pytest.mark.parametrize("injections", [1, 2])
def test_shots_follow_a_callers_noise_model(route, injections):
    noise = NoiseModel(["u", "cx"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["u", "reset"])
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.1, 0.9]]))
    source = QuantumCircuit(4, 1).compose(efficient_su2(4, reps=1, entanglement="circular"))
    source.measure(1, 0)
    source.ry(0.8, 1)
    rng, array = np.random.default_rng(1), mixed_array(injections)
    inputs = qelm.Preparation(source, [3, 0, 1], rng.uniform(0, 6, (2, 16)))
    experiment, settings = ArrayExperiment(array, inputs), array.draw_settings(2, 2, rng)
    backend = AerSimulator(noise_model=noise)
    bits = sample_array(experiment, settings, 30_000, rng, backend=backend)
    circuit = to_simulator_basis(experiment.circuit(), backend)
    expected = aer_probabilities(experiment, circuit, settings, noise, lambda _: (0.03, 0.1))
    assert oracle.chi_squared_p(counts_of(bits, array.num_bits), expected) > 1e-4


@pytest.fixture(scope="module", params=[(FakeGuadalupeV2, 3), (FakeFez, 4), (FakeMiami, 4)])
def on_a_snapshot(request):
    """Aer's probabilities for the scheduled circuit, with each reset a measurement and a flip.

    The arrays have an untapped qubit, blocks of two inputs, and no resets.
    """
    (device, size), rng = request.param, np.random.default_rng(2)
    backend, source = device(), quench(4, 2)
    source.ry(1.1, 3)
    inputs = qelm.Preparation(source, [1, 0, 2, 3][:size])
    experiment = ArrayExperiment(reservoir_array(size, injections=2), inputs)
    placement = place(experiment, backend, reset="reset" if "reset" in backend.target else "none")
    settings = experiment.reservoir.draw_settings(1, 2, rng)
    (copy,) = placement.copies

    def misread(wire):
        listed = backend.properties().qubit_property(copy.qubits[wire])
        return listed["prob_meas1_prep0"][0], listed["prob_meas0_prep1"][0]

    whole = copy.circuit
    circuit = whole.copy_empty_like()
    for entry in whole.data:
        if entry.name == "reset":
            up, down = misread(whole.find_bit(entry.qubits[0]).index)
            zero, one, flip = np.diag([1, 0]), np.diag([0, 1]), np.eye(2)[::-1]
            cases = [(1 - up, zero), (up, flip @ zero), (1 - down, flip @ one), (down, one)]
            circuit.append(Kraus([np.sqrt(chance) * act for chance, act in cases]), entry.qubits)
        else:
            circuit.append(entry)
    noise = NoiseModel.from_backend(_Calibration(copy.target))
    expected = aer_probabilities(placement.experiment, circuit, settings, noise, misread)
    return backend, placement, settings, expected


def test_shots_on_a_snapshot_follow_the_whole_scheduled_circuit(route, on_a_snapshot):
    backend, placement, settings, expected = on_a_snapshot
    rng, experiment = np.random.default_rng(3), placement.experiment
    bits = sample_array(experiment, settings, 200_000, rng, backend=backend, placement=placement)
    assert oracle.chi_squared_p(counts_of(bits, experiment.reservoir.num_bits), expected) > 1e-4


def branching(size):
    source = QuantumCircuit(size, 1)
    source.h(0)
    source.measure(0, 0)
    with source.if_test((0, 1)):
        source.x(1)
    return qelm.Preparation(source, range(size))


def test_a_source_with_branches_runs_shot_by_shot_if_it_is_small():
    rng, identity = np.random.default_rng(0), np.zeros((1, 1, 1, 2), dtype=np.uint8)
    bits = sample_array(ArrayExperiment(reservoir_array(2), branching(2)), identity, 1000, rng)
    assert oracle.chi_squared_p(counts_of(bits, 2), np.array([[0.5, 0, 0, 0.5]])) > 1e-4
    with pytest.raises(ValueError, match="because it has classical control flow"):
        qelm.run(reservoir_array(40), branching(40))


def test_bits_keep_their_places_in_a_wide_shot():
    rng, source = np.random.default_rng(0), QuantumCircuit(70)
    ones = rng.integers(2, size=70)
    source.x(np.flatnonzero(ones).tolist())
    experiment = ArrayExperiment(reservoir_array(70), qelm.Preparation(source, range(70)))
    for backend in (None, AerSimulator()):
        bits = sample_array(experiment, np.zeros((1, 2, 1, 70), int), 3, rng, backend=backend)
        assert (np.unpackbits(bits, axis=-1)[..., ::-1][..., :70] == ones).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_simulated_copies_are_the_reduced_states(seed):
    source, taps = scrambled(6, 10, seed), [4, 1, 5, 2]
    inputs = qelm.Preparation(source, taps, [[0.9]])
    experiment = ArrayExperiment(reservoir_array(4, injections=2), inputs)
    ((copies,),) = simulated_copies(experiment, reset_error=0.1)
    start = DensityMatrix(np.diag([0.9, 0.1]))
    starts = [DensityMatrix.from_int(0, 64), reduce(DensityMatrix.tensor, [start] * 6)]
    states = [each.evolve(source.assign_parameters([0.9])) for each in starts]
    first, second = (partial_trace(state, [0, 1, 3]).data for state in states)
    assert copies.overlap([0, 2, 3]) == pytest.approx(np.trace(first @ second).real, abs=1e-5)
    assert copies.purity([0, 2, 3], 1) == pytest.approx(np.trace(second @ second).real, abs=1e-5)
    value = states[0].expectation_value(Pauli("XY"), [5, 4]).real
    assert copies.expectation("XY", [2, 0]) == pytest.approx(value, abs=1e-5)


def test_a_wide_run_records_a_truncation_that_is_far_below_its_error_bars():
    inputs, shots = qelm.Preparation(quench(24, 5), range(12)), 1024
    array, backend = reservoir_array(12, injections=2), FakeFez()
    data = qelm.run(array, inputs, shots=shots, backend=backend, seed=1)
    assert 0 < data.provenance.truncation < 1 / shots
    experiment = ArrayExperiment(array, inputs)
    device = {"backend": backend, "placement": place(experiment, backend)}
    ((used,),), ((exact,),) = (
        simulated_copies(experiment, tolerance=share, **device)
        for share in (arrays.tolerance_for(shots), 1e-9)
    )
    for size in range(1, 13):
        assert used.overlap(range(size)) == pytest.approx(
            exact.overlap(range(size)), abs=0.2 / shots**0.5
        )


def test_a_state_that_is_too_entangled_is_refused(monkeypatch):
    monkeypatch.setattr(evolution, "MAX_CHAIN_SECONDS", 1.0)
    inputs = qelm.Preparation(scrambled(40, 400, 0), range(40), [[1.0]])
    with pytest.raises(ValueError, match=r"too entangled to simulate.*shallower circuit"):
        qelm.run(reservoir_array(40), inputs)
