from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import DensityMatrix, Pauli
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error, pauli_error
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2

import qelm_qiskit as qelm
from tests import oracle
from tests.running.test_run import OwnBackend, noiseless_device

RESERVOIR = qelm.random_reservoir(1, injections=2, reps=2, seed=1)
PAULIS = np.array([Pauli(name).to_matrix() for name in "XYZ"])


def own_circuit(reps=1, rows=3):
    circuit = real_amplitudes(2, reps=reps)
    circuit.s(1)
    values = np.random.default_rng(reps).uniform(0, 3, (rows, circuit.num_parameters))
    return qelm.Preparation(circuit, [1], values)


def product_probabilities(reservoir, vectors):
    """Feed in product states with these Bloch vectors, `(rows, injections, qubits, 3)`."""
    inputs, table = list(range(reservoir.num_inputs)), []
    for row in (np.eye(2) + np.tensordot(vectors, PAULIS, 1)) / 2:
        nodes = DensityMatrix.from_int(0, 2**reservoir.num_nodes)
        for qubits in row:
            joint = nodes.tensor(reduce(np.kron, qubits[::-1])).evolve(reservoir.circuit)
            nodes = oracle.partial_trace(joint, inputs)
        table.append(joint.probabilities(reservoir.measured_qubits))
    return np.array(table)


@pytest.mark.parametrize("backend", [lambda: None, AerSimulator, noiseless_device])
@pytest.mark.parametrize(("inputs", "injections"), [(1, 1), (2, 1), (1, 3), (2, 2)])
def test_rows_are_the_product_states_in_their_order(inputs, injections, backend):
    reservoir = qelm.random_reservoir(2, num_inputs=inputs, injections=injections, reps=2, seed=3)
    data = qelm.run(reservoir, ["0" * inputs], shots=None, backend=backend(), calibration=True)
    rows = slice(None, None, 7 if len(data.calibration) > 16 else 1)
    expected = product_probabilities(reservoir, data.calibration.bloch_vectors[rows])
    np.testing.assert_allclose(data.calibration.table[rows], expected, atol=1e-9)
    assert not data.calibration.flips.any()
    assert not data.provenance.noisy


def test_a_step_that_resets_is_calibrated_without_noise():
    step = qelm.random_reservoir(1, reps=1, seed=1).circuit.copy()
    step.reset(0)
    step.cry(0.8, 1, 0)
    reservoir = qelm.Reservoir(step, injections=3)
    found = qelm.run(reservoir, ["0"], shots=None, calibration=True).calibration
    np.testing.assert_allclose(
        found.table, product_probabilities(reservoir, found.bloch_vectors), atol=1e-9
    )


def test_flips_describe_what_a_failed_reset_does():
    data = qelm.run(RESERVOIR, own_circuit(), shots=None, backend="aer", reset_error=0.1)
    found = data.calibration
    np.testing.assert_allclose(found.flips, [[0], [0.1]])
    shrunk = found.bloch_vectors * (1 - 2 * found.flips)[..., None]
    np.testing.assert_allclose(found.table, product_probabilities(RESERVOIR, shrunk), atol=1e-9)


@pytest.mark.parametrize("route", ["backend", "sampler"])
def test_flips_include_what_a_noise_model_does_to_rotations_and_resets(route):
    noise = NoiseModel(["ry", "rz", "u", "cz"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.04, 1), "ry")
    noise.add_all_qubit_quantum_error(pauli_error([("X", 0.1), ("I", 0.9)]), "reset")
    simulator = AerSimulator(noise_model=noise, basis_gates=["ry", "rz", "u", "cz"])
    chosen = simulator if route == "backend" else AerSampler.from_backend(simulator)
    found = qelm.run(RESERVOIR, own_circuit(), shots=10, **{route: chosen}).calibration
    np.testing.assert_allclose(1 - 2 * found.flips, [[0.96], [0.96 * 0.8]])


def test_flips_follow_the_devices_error_rates_over_all_copies():
    backend = FakeGuadalupeV2()
    step = QuantumCircuit(2)
    step.swap(0, 1)
    step.ry(1.0, 0)
    reservoir = qelm.Reservoir(step, injections=2)
    data = qelm.run(reservoir, own_circuit(), shots=100, backend=backend, copies=2, seed=1)
    sx = np.array([backend.target["sx"][copy[:1]].error for copy in data.layout])
    up, down = (
        np.array([backend.properties().qubit_property(copy[0], name)[0] for copy in data.layout])
        for name in ("prob_meas1_prep0", "prob_meas0_prep1")
    )
    reset = up * np.cos(0.5) ** 2 + down * np.sin(0.5) ** 2
    lengths = np.array([(1 - 2 * sx) ** 2, (1 - 2 * sx) ** 2 * (1 - 2 * reset)])
    np.testing.assert_allclose(data.calibration.flips[:, 0], (1 - lengths.mean(axis=1)) / 2)
    assert (data.calibration.copy_counts.sum(axis=0) == data.calibration.counts).all()


@pytest.mark.parametrize(
    ("options", "calibrated", "noisy"),
    [
        ({}, False, False),
        ({"backend": "aer"}, False, False),
        ({"backend": "aer", "reset_error": 0.01}, True, True),
        ({"backend": "fake_manila"}, True, True),
        ({"backend": "fake_manila", "calibration": 0}, False, True),
        ({"sampler": StatevectorSampler()}, True, False),
        ({"sampler": AerSampler()}, True, False),
        ({"backend": OwnBackend(5, seed=1)}, True, True),
    ],
)
def test_only_own_circuits_with_noise_get_it_by_default(options, calibrated, noisy):
    reservoir = qelm.random_reservoir(1, seed=1)
    own, given = (qelm.run(reservoir, x, shots=8, **options) for x in (own_circuit(), ["0"]))
    assert (own.calibration is not None, given.calibration) == (calibrated, None)
    assert own.provenance.noisy == given.provenance.noisy == noisy
    assert (own.provenance.preparation.kind, given.provenance.preparation.kind) == ("own", "pure")


@pytest.mark.parametrize(("rows", "share"), [(1, True), (40, True), (3, 0.3), (3, 0.95)])
def test_simulation_spends_what_the_plan_says(rows, share):
    settings = {"shots": 1000, "backend": FakeManilaV2(), "calibration": share}
    planned = qelm.plan(RESERVOIR, own_circuit(rows=rows), **settings)
    data = qelm.run(RESERVOIR, own_circuit(rows=rows), seed=1, **settings)
    spent = data.calibration.shots.sum()
    wanted = 1000 * (np.sqrt(16 * rows) if share is True else rows * share / (1 - share))
    assert spent == planned.calibration_executions == pytest.approx(wanted, rel=0.1)
    assert set(data.shots) == {planned.shots} == {1000}
    assert data.provenance.executions == planned.executions == spent + 1000 * rows
    assert planned.seconds == pytest.approx(2 + 0.00035 * planned.executions, rel=0.05)
    assert f"{planned.calibration_shots:,} shots for each of 16 rows" in repr(planned)
    assert planned.to_json()["calibration_executions"] == spent


@pytest.mark.parametrize("options", [{"sampler": AerSampler(seed=1)}, {"backend": OwnBackend(5)}])
def test_a_sampler_measures_the_same_rows(options):
    fixed = QuantumCircuit(1)
    fixed.rx(0.7, 0)
    circuits = [own_circuit(), qelm.Preparation(fixed, [0])]
    data = qelm.run(RESERVOIR, circuits, shots=3000, seed=1, **options)
    exact = product_probabilities(RESERVOIR, data.calibration.bloch_vectors)
    assert oracle.chi_squared_p(data.calibration.counts, exact) > 1e-5
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(RESERVOIR, data.states)) > 1e-5
    assert data.shots.tolist() == [3000] * 4


def test_a_list_of_circuits_is_one_measurement():
    circuits, backend = [own_circuit(1, 2), own_circuit(12, 3)], FakeManilaV2()
    data = qelm.run(RESERVOIR, circuits, shots=None, backend=backend)
    np.testing.assert_allclose(data.states, np.concatenate([each.states for each in circuits]))
    for circuit, rows in zip(circuits, (slice(2), slice(2, 5)), strict=True):
        alone = qelm.run(RESERVOIR, circuit, shots=None, backend=backend, layout=data.layout)
        np.testing.assert_allclose(alone.frequencies, data.frequencies[rows], atol=1e-5)
        np.testing.assert_allclose(alone.calibration.table, data.calibration.table, atol=1e-5)
    quick = qelm.run(RESERVOIR, circuits[0], shots=None, backend=backend, layout=list(data.layout))
    assert np.abs(quick.calibration.table - data.calibration.table).max() > 1e-3


def test_encoded_classical_data_get_it_only_on_request():
    X = np.arange(6.0).reshape(3, 2)
    features = qelm.ReservoirFeatures(encoding="angle", num_nodes=1, injections=1).fit(X)
    run = (features.reservoir_, features.encode(X)[1:])
    settings = {"shots": 10, "backend": FakeManilaV2()}
    assert qelm.plan(*run, **settings).calibration_rows == 0
    assert qelm.plan(*run, calibration=True, **settings).calibration_rows == 4


def test_the_digest_is_of_the_circuit_and_not_of_its_values():
    runs = [own_circuit(1, 2), own_circuit(1, 3)[1:], own_circuit(2, 2), ["0"]]
    first, same, other, none = (qelm.run(RESERVOIR, x).provenance.preparation.digest for x in runs)
    assert first == same != other
    assert none is None


def test_a_reservoir_too_large_to_calibrate():
    reservoir = qelm.random_reservoir(1, injections=7, reps=1, seed=1)
    settings = {"shots": 10, "backend": FakeManilaV2()}
    with pytest.raises(ValueError, match="at most 6, got 7"):
        qelm.plan(reservoir, own_circuit(), calibration=True, **settings)
    with pytest.warns(qelm.QELMWarning, match="no calibration rows"):
        assert qelm.plan(reservoir, own_circuit(), **settings).calibration_rows == 0


def test_gate_twirling_is_refused_where_the_waits_would_differ():
    options = {"twirling": {"enable_gates": True}}
    settings = {"shots": 1024, "backend": FakeManilaV2(), "options": options}
    with pytest.raises(ValueError, match="must not twirl gates"):
        qelm.plan(RESERVOIR, own_circuit(), **settings)
    assert qelm.plan(RESERVOIR, own_circuit(), calibration=False, **settings).shots == 1024
    assert qelm.plan(qelm.random_reservoir(1), own_circuit(), **settings).shots == 1024


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"calibration": bad}, "calibration must be") for bad in (1, -0.1, np.nan, "on")),
        ({"states": [own_circuit(), "0"]}, "must be a Preparation"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.run(RESERVOIR, **{"states": ["0"], **options})
