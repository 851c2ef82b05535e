import copy

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Pauli
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

import qelm_qiskit as qelm

METHODS = ["auto", "bayes", "unbiased", "ridge", "truncated", "pinv"]
RESERVOIR = qelm.haar_reservoir(4, injections=2, seed=1)
STATES = qelm.random_states(160, seed=2)
TARGETS = ["X", "Y", qelm.purity]
TRUE = qelm.target_values(TARGETS, STATES)


@pytest.fixture(scope="module")
def data():
    return qelm.run(RESERVOIR, STATES, shots=20_000, seed=3)


@pytest.mark.parametrize("method", ["auto", "bayes", "unbiased", "truncated", "pinv"])
@pytest.mark.parametrize("target", [TARGETS, TRUE[:30]], ids=["targets", "labels"])
def test_exact_probabilities_give_exact_values(method, target):
    exact = qelm.run(RESERVOIR, STATES, shots=None)
    readout = qelm.train(exact[:30], target, method=method)
    np.testing.assert_allclose(readout.predict(exact[30:]), TRUE[30:], atol=1e-9)


def test_as_few_states_as_directions_suffice():
    reservoir = qelm.haar_reservoir(2, seed=1)
    readout = qelm.train(qelm.run(reservoir, ["0", "1", "+", "r"], shots=None), ["X", "Y"])
    predicted = readout.predict(qelm.run(reservoir, STATES, shots=None))
    np.testing.assert_allclose(predicted, TRUE[:, :2], atol=1e-10)


def test_pinv_and_truncation_follow_their_formulas(data):
    left, values, right = np.linalg.svd(data.frequencies, full_matrices=False)
    for method, rank in [("pinv", 32), ("truncated", 10)]:
        expected = right[:rank].T / values[:rank] @ left[:, :rank].T @ TRUE
        np.testing.assert_allclose(
            qelm.train(data, TARGETS, method=method).weights, expected, atol=1e-8
        )


@pytest.mark.parametrize("rows", [25, 80])
def test_ridge_and_its_held_out_errors_match_scikit_learn(data, rows):
    part, labels = data[:rows], TRUE[:rows, 0]
    readout, peer = qelm.train(part, "X", method="ridge", alpha=1e-4), Ridge(1e-4)
    expected = peer.fit(part.frequencies, labels).predict(data.frequencies)
    np.testing.assert_allclose(readout.predict(data), expected, atol=1e-9)
    np.testing.assert_allclose(data.frequencies @ readout.weights, expected, atol=1e-9)
    held_out = cross_val_predict(peer, part.frequencies, labels, cv=LeaveOneOut())
    np.testing.assert_allclose(readout.held_out_predictions, held_out, atol=1e-8)
    searched = RidgeCV(np.logspace(-9, 2, 200)).fit(part.frequencies, labels)
    assert qelm.train(part, "X", method="ridge").held_out_mse == pytest.approx(
        -searched.best_score_, rel=0.02
    )


@pytest.mark.parametrize("rows", [20, 80])
def test_the_pseudoinverse_is_validated_by_leaving_rows_out(data, rows):
    table, labels = data.frequencies[:rows], TRUE[:rows, 0]
    expected = [
        table[i] @ np.linalg.pinv(np.delete(table, i, 0)) @ np.delete(labels, i)
        for i in range(rows)
    ]
    np.testing.assert_allclose(
        qelm.train(data[:rows], "X", method="pinv").held_out_predictions, expected, atol=1e-7
    )


def test_shapes_and_names_follow_the_target(data):
    named = data.replace(labels={"x": TRUE[:, 0]})
    for target, shape, names in [
        ("X", (160,), ("X",)),
        ([qelm.purity], (160, 1), ("purity",)),
        (["x", "Y"], (160, 2), ("x", "Y")),
        (TRUE[:, :2], (160, 2), ("target_0", "target_1")),
        (pd.DataFrame({"a": TRUE[:, 0]}), (160, 1), ("a",)),
    ]:
        readout = qelm.train(named, target)
        values, errors = readout.predict(data, return_std=True)
        assert values.shape == errors.shape == shape
        assert readout.weights.shape == (32, *shape[1:])
        assert readout.target_names == names


@pytest.mark.parametrize("shots", [20_000, None])
@pytest.mark.parametrize("method", METHODS)
def test_a_saved_readout_predicts_the_same(method, shots, tmp_path):
    readout = qelm.train(qelm.run(RESERVOIR, STATES, shots=shots, seed=1), TARGETS, method=method)
    readout.save(tmp_path / "readout.npz")
    loaded, fresh = (
        qelm.Readout.load(tmp_path / "readout.npz"),
        qelm.run(RESERVOIR, STATES, shots=50, seed=2),
    )
    np.testing.assert_array_equal(
        loaded.predict(fresh, return_std=True), readout.predict(fresh, return_std=True)
    )
    assert (repr(loaded), loaded.provenance) == (repr(readout), readout.provenance)


def test_data_from_another_measurement_are_refused():
    reservoir = qelm.random_reservoir(2, seed=1)
    options = {"backend": FakeManilaV2(), "seed": 1}
    data = qelm.run(reservoir, STATES, **options)
    readout = qelm.train(data, "Z")
    same = qelm.run(reservoir, ["0"], layout=data.layout, **options)
    assert readout.predict(same) == pytest.approx(1, abs=0.2)
    for message, other in [
        ("another reservoir", qelm.run(qelm.random_reservoir(2, seed=2), ["0"], **options)),
        ("other physical qubits", qelm.run(reservoir, ["0"], layout=data.layout[::-1], **options)),
        ("no device", qelm.run(reservoir, ["0"])),
    ]:
        with pytest.raises(ValueError, match=message):
            readout.predict(other)
        assert readout.predict(other.frequencies).shape == (1,)


def slow_pair(seconds):
    circuit, (mixing, turn) = QuantumCircuit(2), ParameterVector("angle", 2)
    circuit.delay(seconds, unit="s")
    circuit.ry(mixing, 0)
    circuit.cx(0, 1)
    circuit.rx(turn, 0)
    return qelm.Preparation(circuit, [0], np.random.default_rng(4).uniform(0.3, 2.8, (200, 2)))


def test_a_saved_layout_repeats_the_wait_exactly(tmp_path):
    reservoir = qelm.random_reservoir(1, injections=2, seed=1)
    options = {"shots": None, "backend": FakeManilaV2()}
    slow = qelm.run(reservoir, slow_pair(1e-5), **options)
    slow.save(tmp_path / "slow.npz")
    layout = qelm.Dataset.load(tmp_path / "slow.npz").layout
    for inputs in (slow_pair(1e-5), slow_pair(0)):
        again = qelm.run(reservoir, inputs, layout=layout, **options)
        np.testing.assert_allclose(again.frequencies, slow.frequencies, atol=2e-3)
    hasty = qelm.run(reservoir, slow_pair(0), layout=list(layout), **options)
    assert np.abs(hasty.frequencies - slow.frequencies).max() > 0.02


@pytest.mark.parametrize("known_states", [True, False])
@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"method": "ridge", "alpha": 1e-3}, Ridge(1e-3)),
        ({"method": "pinv"}, LinearRegression(fit_intercept=False)),
    ],
)
def test_repeats_of_a_state_are_held_out_together(known_states, options, peer):
    groups = np.random.default_rng(1).permutation(np.arange(150) % 25)
    data = qelm.run(RESERVOIR, STATES[groups], shots=2000, seed=2)
    labels = TRUE[groups]
    options = options if known_states else {**options, "groups": groups}
    readout = qelm.train(data if known_states else data.replace(states=None), labels, **options)
    expected = cross_val_predict(
        peer, data.frequencies, labels, groups=groups, cv=LeaveOneGroupOut()
    )
    np.testing.assert_allclose(readout.held_out_predictions, expected, atol=1e-7)


def test_equal_labels_make_no_groups(data):
    unknown, labels = data.replace(states=None), TRUE[:, 0].round(1)
    readout = qelm.train(unknown, labels, method="ridge", alpha=1e-4)
    expected = cross_val_predict(Ridge(1e-4), data.frequencies, labels, cv=LeaveOneOut())
    np.testing.assert_allclose(readout.held_out_predictions, expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore:Cannot learn")
@pytest.mark.parametrize("method", ["auto", "bayes", "unbiased", "ridge"])
def test_error_bars_hold_on_new_states_after_training_on_repeats(method):
    def measure(count, repeats, rng):
        nominal = qelm.random_states(count, seed=rng)
        made = 0.9 * nominal + 0.1 * qelm.random_states(count, kind="pure", seed=rng)
        data = qelm.run(RESERVOIR, made.repeat(repeats, axis=0), shots=10**5, seed=rng)
        return data.replace(states=nominal.repeat(repeats, axis=0))

    covered = []
    for rng in np.random.default_rng(1).spawn(9):
        readout, test = (
            qelm.train(measure(25, 10, rng), TARGETS, method=method),
            measure(300, 1, rng),
        )
        values, errors = readout.predict(test.frequencies, shots=10**5, return_std=True)
        covered.append(
            np.mean(abs(values - qelm.target_values(TARGETS, test.states)) < 1.96 * errors)
        )
    assert np.median(covered) > 0.92
    if method in ("bayes", "ridge"):  # The others' bars are made for the worst state.
        assert np.median(covered) < 0.99


@pytest.mark.parametrize("known_states", [True, False])
def test_a_minimal_set_of_repeated_states_still_trains(known_states):
    reservoir = qelm.haar_reservoir(3, num_inputs=2, seed=1)
    data = qelm.run(reservoir, [a + b for a in "01+r" for b in "01+r"] * 5, shots=10**6, seed=2)
    labels = qelm.target_values(qelm.pauli_labels(2), data.states)
    readout = qelm.train(data if known_states else data.replace(states=None), labels)
    assert readout.held_out_mse.mean() < 0.01 * readout.baseline_mse.mean()


def test_named_outcomes_are_matched_by_name(data):
    names = [f"d{i}" for i in range(32)]
    readout = qelm.train(qelm.Dataset(data.counts, outcomes=names), TRUE[:, 0])
    reordered = qelm.Dataset(data.counts[:, ::-1], outcomes=names[::-1])
    np.testing.assert_allclose(readout.predict(reordered), readout.predict(data.frequencies))
    with pytest.raises(ValueError, match=r"lacks \['d0'\] and adds \['e'\]"):
        readout.predict(qelm.Dataset(data.counts, outcomes=["e", *names[1:]]))


def test_bad_requests_are_named(data):
    unknown, readout = qelm.Dataset(data.counts), qelm.train(data, "X")
    for message, call in {
        "method must be one of": lambda: qelm.train(data, "X", method="lasso"),
        "alpha applies only": lambda: qelm.train(data, "X", alpha=1),
        "alpha must be a finite": lambda: qelm.train(data, "X", method="ridge", alpha=-1),
        "must be a Dataset": lambda: qelm.train(data.counts, "X"),
        "states of these rows are unknown": lambda: qelm.train(unknown, "X"),
        "rank must be given": lambda: qelm.train(unknown, TRUE, method="truncated"),
        "needs known training states": lambda: qelm.train(unknown, TRUE, method="unbiased"),
        "training rows": lambda: qelm.train(data[0], "X"),
        "Dataset of counts": lambda: readout.predict(data.counts),
        "the 2 injections": lambda: readout.predict(unknown.replace(injections=3)),
        "32 outcomes": lambda: readout.predict(np.full((1, 4), 0.25)),
        "shots must be given": lambda: readout.predict(data.frequencies, return_std=True),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_mixed_targets_keep_their_order():
    states = qelm.random_states(80, num_qubits=2, seed=1)
    data = qelm.run(qelm.haar_reservoir(3, num_inputs=2, seed=1), states, shots=None)
    matrices = [*map(DensityMatrix, states)]

    def pauli(label):
        return np.array([state.expectation_value(Pauli(label)).real for state in matrices])

    targets = ["IY", "XZ", pauli("ZZ"), "-ZI", qelm.subsystem("YX", [1, 0]), "IX", Pauli("YY")]
    expected = np.transpose([pauli(label) for label in ("IY", "XZ", "ZZ", "-ZI", "XY", "IX", "YY")])
    readout = qelm.train(data, targets)
    assert readout.target_names == ("IY", "XZ", "target", "-ZI", "YX[1,0]", "IX", "YY")
    np.testing.assert_allclose(readout.training_labels, expected, atol=1e-12)
    np.testing.assert_allclose(readout.predict(data), expected, atol=1e-8)


@pytest.mark.parametrize("method", ["auto", "bayes", "unbiased"])
def test_held_out_predictions_do_not_depend_on_when_they_are_asked_for(method):
    data = qelm.run(qelm.haar_reservoir(3, seed=1), qelm.random_states(60, seed=1), seed=1)
    labels, groups = qelm.target_values("Y", data.states), np.arange(60) // 2
    at_once = qelm.train(data, labels, method=method, groups=groups).held_out_predictions
    readout = qelm.train(data, labels, method=method, groups=groups)
    labels[:], groups[:] = 0, 0
    readout.predict(data.frequencies, shots=7)
    np.testing.assert_allclose(copy.deepcopy(readout).held_out_predictions, at_once, atol=1e-12)
    assert not np.allclose(at_once, readout.predict(data), atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "ridge"])
def test_numpy_alone_can_apply_a_saved_readout(method, tmp_path):
    data = qelm.run(qelm.haar_reservoir(3, seed=1), qelm.random_states(60, seed=1), seed=1)
    readout = qelm.train(data, "Y", method=method)
    readout.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        found = data.frequencies @ file["estimator.weights"]
    np.testing.assert_allclose(found, readout.predict(data)[:, None], atol=1e-12)
