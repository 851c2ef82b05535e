import json
import shutil
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit, qasm3, quantum_info
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error

import qelm_qiskit as qelm
from qelm_qiskit import subsystem
from qelm_qiskit.cli import main
from tests.estimation.circuits import purity, quench, reduced

CHAIN = quench(5, 3)
ENERGY = SparsePauliOp.from_sparse_list(
    [(pair, [q, q + 1], c) for pair, c in [("XX", 1), ("YY", 1), ("ZZ", -0.6)] for q in range(4)]
    + [("Y", [1], 0.5), ("", [], 2)],
    5,
)


def entropy(qubits):
    return -np.log2(purity(CHAIN, qubits))


CASES = [
    (subsystem(qelm.purity, [3, 0]), purity(CHAIN, [0, 3])),
    (ENERGY, Statevector(CHAIN).expectation_value(ENERGY).real),
    (subsystem(qelm.renyi_entropy, range(3)), entropy(range(3))),
    (subsystem("YZ", [2, 1]), Statevector(CHAIN).expectation_value(SparsePauliOp("IIZYI")).real),
    (qelm.mutual_information([0, 1], [2]), entropy([0, 1]) + entropy([2]) - entropy([0, 1, 2])),
    (subsystem(qelm.concurrence, [0, 1]), quantum_info.concurrence(reduced(CHAIN, [0, 1]))),
    (subsystem(quantum_info.entropy, [4]), quantum_info.entropy(reduced(CHAIN, [4]))),
    (subsystem(qelm.negativity, [3, 4]), quantum_info.negativity(reduced(CHAIN, [3, 4]), [0])),
]
TARGETS, TRUE = map(list, zip(*CASES, strict=True))


def pair(angles):
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("theta"), 0)
    circuit.cx(0, 1)
    return qelm.Preparation(circuit, [0, 1], angles)


def test_errors_are_as_large_as_their_bars_say_and_correlated_as_the_covariance_says():
    result = qelm.estimate(qelm.Preparation(CHAIN, range(5), np.empty((150, 0))), TARGETS, seed=1)
    scores = (result.values - TRUE) / result.errors
    assert (np.abs(np.sqrt(np.mean(scores**2, axis=0)) - 1) < 0.25).all()
    stated = result.covariance.mean(axis=0)
    stated /= np.sqrt(np.outer(np.diag(stated), np.diag(stated)))
    assert np.abs(stated - np.eye(len(TRUE))).max() > 0.3
    np.testing.assert_allclose(np.corrcoef(result.values.T), stated, atol=4 / np.sqrt(150))
    assert result.sources == (0, 1, 0, 1, 0, 1, 1, 1)


def test_calibration_undoes_lopsided_noise_of_the_measurement():
    noise = NoiseModel(["u", "rx", "rzz", "cx", "h"])  # The chain's own gates stay perfect.
    damping = amplitude_damping_error(0.08)
    noise.add_all_qubit_quantum_error(
        depolarizing_error(0.04, 2).compose(damping.tensor(damping)), "cx"
    )
    noise.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.12, 0.88]]))
    result = qelm.estimate(
        CHAIN, TARGETS[:5], shots=40_000, backend=AerSimulator(noise_model=noise), seed=1
    )
    assert (abs(result.values[0] - TRUE[:5]) < 4 * result.errors[0]).all()
    assert result.errors[0, 0] < 0.02


def test_product_states_read_unentangled_and_estimates_are_not_clipped():
    inputs = qelm.Preparation(quench(2, 1, coupling=0), [0, 1], np.empty((60, 0)))
    result = qelm.estimate(inputs, [qelm.concurrence, qelm.negativity], seed=1)
    assert np.mean(result.values < 1.96 * result.errors) > 0.9 and result.errors.mean() < 0.08
    noisy = qelm.estimate(
        inputs, subsystem(qelm.purity, [0]), shots=300, backend="fake_manila", seed=1
    )
    assert noisy.values.shape == (60,) and noisy.values.max() > 1


def test_a_purity_that_cannot_be_told_from_zero_gives_a_bound():
    circuit = QuantumCircuit(16)
    circuit.h(range(8))
    circuit.cx(range(8), range(8, 16))
    with pytest.warns(qelm.QELMWarning, match="lower bounds"):
        result = qelm.estimate(
            circuit, [subsystem(qelm.renyi_entropy, range(n)) for n in (1, 8)], shots=2000, seed=1
        )
    assert np.isinf(result.errors).tolist() == [[False, True]]
    assert 3 < result.values[0, 1] < 8 and "> " in repr(result)


def test_a_hamiltonian_of_few_axes_is_as_precise_as_measuring_each_axis():
    groups, state = ENERGY[:12].group_commuting(qubit_wise=True), Statevector(CHAIN)
    variances = [
        state.expectation_value(g @ g).real - state.expectation_value(g).real ** 2 for g in groups
    ]
    result = qelm.estimate(CHAIN, ENERGY[:12], shots=30_000, seed=1)
    assert result.errors[0] ** 2 < 1.3 * 3 * sum(variances) / 30_000


def test_only_touched_qubits_are_tapped_and_new_targets_need_no_run():
    result = qelm.estimate(CHAIN, subsystem(qelm.purity, [1, 3, 4]), shots=20_000, seed=1)
    assert (result.data.tapped, result.data.shots[0]) == ((1, 3, 4), 20_000)
    assert result.executions == 20_000 + result.data.calibration.shots[0]
    value, error = qelm.train(result.data, subsystem(qelm.purity, [4, 1])).predict(
        result.data, return_std=True
    )
    assert abs(value[0] - purity(CHAIN, [1, 4])) < 4 * error[0] < 0.04
    with pytest.raises(ValueError, match=r"these data measured, \[1, 3, 4\]"):
        qelm.train(result.data, subsystem(qelm.purity, [0]))
    with pytest.warns(qelm.QELMWarning, match="sees no Paulis"):
        assert np.isnan(qelm.train(result.data, "IIIZI").predict(result.data)).all()


def test_a_density_matrix_is_physical_and_in_the_order_asked():
    result = qelm.estimate(CHAIN, subsystem(qelm.pauli_labels(3), [0, 1, 3]), shots=50_000, seed=1)
    (found,) = qelm.density_matrices(result.data, [3, 0])
    assert quantum_info.DensityMatrix(found).is_valid()
    np.testing.assert_allclose(found, reduced(CHAIN, [0, 3]).reverse_qargs().data, atol=0.02)


def test_a_list_of_circuits_is_one_run_and_keeps_its_parameters(tmp_path):
    result = qelm.estimate(
        [pair([0.4, 1.2]), quench(2, 2)], [subsystem(qelm.purity, [0]), "ZI"], seed=1
    )
    result.save(tmp_path / "result.npz")
    loaded = qelm.Estimates.load(tmp_path / "result.npz")
    frame = loaded.to_frame()
    assert list(frame) == ["circuit", "theta", "purity[0]", "purity[0]_std", "ZI", "ZI_std"]
    np.testing.assert_array_equal(frame[["circuit", "theta"]].T, [[0, 0, 1], [0.4, 1.2, np.nan]])
    np.testing.assert_allclose(frame["ZI"][:2], np.cos([0.4, 1.2]), atol=0.06)
    np.testing.assert_array_equal(loaded.covariance, result.covariance)
    assert (repr(loaded), len(loaded.datasets)) == (repr(result), 2)
    with pytest.raises(ValueError, match="read-only"):
        result.values[0] = 0


@pytest.mark.parametrize(
    "reservoir",
    [
        qelm.haar_reservoir(3, num_inputs=2, seed=1),
        qelm.reservoir_array(2, block=qelm.haar_reservoir(2, seed=1)),
    ],
    ids=["one", "array"],
)
def test_a_user_s_own_reservoir_is_used(reservoir):
    result = qelm.estimate(CHAIN, TARGETS[3], reservoir=reservoir, shots=200_000, seed=1)
    assert result.data.provenance.reservoir == reservoir.fingerprint
    assert abs(result.values[0] - TRUE[3]) < 4 * result.errors[0] < 0.25


def test_a_folder_gives_the_same_again_and_one_budget_holds_for_all(tmp_path):
    call = partial(
        qelm.estimate,
        pair([0.4]),
        [qelm.purity, "ZI"],
        backend="fake_kolkata",
        folder=tmp_path / "run",
    )
    planned = qelm.plan(pair([0.4]), [qelm.purity, "ZI"], backend="fake_kolkata")
    with pytest.raises(ValueError, match="Nothing was sent"):
        call(max_seconds=0.9 * planned.seconds)
    assert not (tmp_path / "run").exists()
    first = call()
    np.testing.assert_array_equal(call().values, first.values)
    assert first.executions == planned.executions
    # The folder alone knows which qubit was measured.
    data = qelm.collect(tmp_path / "run" / "measurement_2")
    assert qelm.train(data, qelm.subsystem("Z", [1])).predict(data) == first.values[:, 1]


def test_purities_that_do_not_fit_together_are_measured_in_windows():
    targets = [subsystem(qelm.purity, qubits) for qubits in ([0], [2], [0, 1, 2])]
    result = qelm.estimate(quench(4, 1, coupling=0), targets, backend="fake_manila", seed=1)
    assert len(result.datasets) > 1
    assert (abs(result.values - 1) < 4 * result.errors + 0.02).all()


@pytest.mark.parametrize("lost", [None, "measurement_2"])
def test_windows_in_a_folder_are_finished_by_the_same_call(tmp_path, lost):
    targets = [subsystem(qelm.purity, qubits) for qubits in ([0], [3], [0, 1, 2])]
    call = partial(qelm.estimate, quench(4, 1), targets, backend="fake_manila", shots=1024, seed=1)
    first = call(folder=tmp_path)
    assert [data.injections for data in first.datasets] == [2, 2, 1]
    if lost:
        shutil.rmtree(tmp_path / lost)
    np.testing.assert_array_equal(call(folder=tmp_path).values, first.values)


def test_a_plan_finds_the_shots_for_an_error_or_a_time():
    planned = qelm.plan(CHAIN, TARGETS[:3], error=0.01)
    found = qelm.estimate(CHAIN, TARGETS[:3], shots=planned.shots, seed=1).errors
    assert found.max() == pytest.approx(0.01, rel=0.2)
    timed = qelm.plan(pair([0.1, 0.2]), qelm.purity, backend="fake_kolkata", max_seconds=100)
    assert 90 < timed.max_seconds <= 100 and 40 < timed.seconds <= 50
    direct = qelm.plan(pair([0.1, 0.2]), qelm.purity, backend="fake_kolkata", shots=timed.shots)
    assert timed.to_json() == direct.to_json()


def test_a_generator_gives_the_same_with_a_folder_as_without(tmp_path):
    call = partial(
        qelm.estimate, pair([0.4]), [qelm.purity, "ZI"], backend="fake_kolkata", shots=256
    )
    stored = call(seed=np.random.default_rng(1), folder=tmp_path)
    np.testing.assert_array_equal(stored.values, call(seed=np.random.default_rng(1)).values)
    direct = stored.datasets[1]
    readout = qelm.train(again := qelm.repeat(direct), qelm.subsystem("Z", [1]))
    assert readout.predict(again) == stored.values[:, 1]


def test_the_command_reads_a_circuit_that_qiskit_exported(tmp_path):
    circuit = pair([0]).circuit
    circuit.measure_all()
    (tmp_path / "pair.qasm").write_text(qasm3.dumps(circuit))
    arguments = (
        "--values theta=0,pi/2 --target renyi_entropy@1 --target xx --backend fake_kolkata --json"
    )
    result = CliRunner().invoke(main, ["estimate", str(tmp_path / "pair.qasm"), *arguments.split()])
    for row, true in zip(json.loads(result.stdout), (0, 1), strict=True):
        assert (row["renyi_entropy[1]"], row["XX"]) == pytest.approx((true, true), abs=0.15)


@pytest.mark.parametrize(
    ("inputs", "targets", "settings", "message"),
    [
        (["00"], "ZZ", {}, "inputs must be a Preparation"),
        (pair([0]).circuit, "ZZ", {}, "no free parameters"),
        ([CHAIN, quench(2, 1)], "ZZ", {}, "of one size"),
        (CHAIN, "ZZ", {}, "subsystem"),
        (CHAIN, subsystem("Z", [5]), {}, "among the state's 5"),
        (CHAIN, qelm.negativity, {}, "at most 4 qubits"),
        (CHAIN, np.eye(2), {}, "properties of states"),
        (CHAIN, [], {}, "at least one"),
        (CHAIN, SparsePauliOp("ZZZZZ", 1j), {}, "Hermitian"),
        (CHAIN, ENERGY, {"shots": 2}, "Use more shots"),
        (CHAIN, ENERGY, {"calibration": False}, "learns from those rows"),
        (CHAIN, ENERGY, {"shot": 5}, "shot"),
        (CHAIN, ENERGY, {"reservoir": qelm.haar_reservoir(1)}, "must take the 5"),
    ],
)
def test_bad_requests_are_named(inputs, targets, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.estimate(inputs, targets, **settings)


def test_terms_that_share_a_setting_and_their_errors_get_more_settings():
    circuit = QuantumCircuit(6)
    circuit.h(0)
    circuit.cx(range(5), range(1, 6))
    result = qelm.estimate(circuit, qelm.fidelity(Statevector(circuit)), seed=1)
    # Half of the fidelity rests on all-Z, and the rest on 32 other bases.
    bases = qelm.stored_experiment(result.data)[0].bases
    assert 0.2 < bases.count("ZZZZZZ") / len(bases) < 0.6
    assert result.values == pytest.approx(1, abs=0.01)


def test_paulis_that_were_not_asked_for_need_no_new_run():
    circuit = quench(13, 2)
    data = qelm.estimate(circuit, "Z" * 13, shots=50_000, seed=2).data
    later = [("XY", [0, 12]), ("YX", [3, 6]), ("X", [7]), ("XZY", [4, 5, 6]), ("YYX", [10, 11, 12])]
    readout = qelm.train(data, [subsystem(*term) for term in later])
    (values,), (errors,) = readout.predict(data, return_std=True)
    state = Statevector(circuit)
    truth = [state.expectation_value(SparsePauliOp(label), qubits).real for label, qubits in later]
    assert (abs(values - truth) < 4 * errors).all() and errors.max() < 0.15
