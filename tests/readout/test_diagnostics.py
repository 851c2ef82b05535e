import warnings

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qelm_qiskit as qelm

MIXED, PURE = (qelm.random_states(200, kind=kind, seed=1) for kind in ("mixed", "pure"))


@pytest.mark.parametrize("nodes", [4, 8])
def test_singular_values_part_into_signal_and_noise(nodes):
    data = qelm.run(qelm.haar_reservoir(nodes, injections=2, seed=1), MIXED, shots=10**6, seed=1)
    found, expected = qelm.diagnose(data), np.linalg.svd(data.frequencies, compute_uv=False)
    np.testing.assert_allclose(found.singular_values, expected, rtol=1e-6)
    assert found.rank == found.dimension == found.state_rank == 10
    assert found.noise_floor / 2 < expected[10] < found.noise_floor
    assert found.condition_number == pytest.approx(expected[0] / expected[-1], rel=1e-6)
    assert found.truncated_condition_number == pytest.approx(expected[0] / expected[9])


def test_the_span_of_the_states_is_counted():
    reservoir = qelm.haar_reservoir(4, injections=2, seed=1)
    ranks = [
        qelm.diagnose(qelm.run(reservoir, states, seed=1)).state_rank
        for states in (PURE, MIXED[:4], ["+"] * 20)
    ]
    assert ranks == [9, 4, 1]


@pytest.mark.parametrize("shots", [None, 4096])
@pytest.mark.parametrize(
    ("reservoir", "states", "target", "reason"),
    [
        (qelm.haar_reservoir(4, seed=1), MIXED, qelm.purity, "too few injections"),
        (
            qelm.haar_reservoir(4, seed=1),
            MIXED,
            lambda s: s[:, 0, 0].real ** 2,
            "too few injections",
        ),
        (qelm.haar_reservoir(1, measure="nodes", seed=1), MIXED, ["X", "Y"], "too few outcomes"),
        (qelm.haar_reservoir(4, injections=2, seed=1), PURE, qelm.purity, "all pure"),
        (
            qelm.haar_reservoir(3, injections=2, seed=1),
            MIXED[:8].repeat(20, 0),
            "X",
            "repeat a few",
        ),
        (qelm.haar_reservoir(2, seed=1), ["0", "1", "+", "-"] * 5, "Y", "one value"),
        (qelm.haar_reservoir(2, seed=1), MIXED, np.arange(200) % 3, "guessing the mean"),
    ],
)
def test_training_says_why_and_still_trains(reservoir, states, target, reason, shots):
    data = qelm.run(reservoir, states, shots=shots, seed=1)
    with pytest.warns(qelm.QELMWarning, match=reason) as caught:
        readout = qelm.train(data, target)
    assert [warning.filename for warning in caught] == [__file__]
    assert reason in repr(readout)
    assert np.isfinite(readout.predict(data, return_std=True)).all()


@pytest.mark.parametrize("method", ["auto", "bayes", "ridge", "pinv", "truncated", "unbiased"])
def test_counts_that_never_vary_still_train(method):
    data = qelm.run(qelm.Reservoir(QuantumCircuit(3), measure="nodes"), MIXED, seed=1)
    with pytest.warns(qelm.QELMWarning, match="Cannot learn"):
        readout = qelm.train(data, "X", method=method)
    (values, errors), true = readout.predict(data, return_std=True), qelm.target_values("X", MIXED)
    if method in ("auto", "unbiased"):
        assert np.ptp(values) == 0 and (abs(values - true) < errors).all()
    else:
        np.testing.assert_allclose(values, true.mean(), atol=1e-9)


@pytest.mark.parametrize("labels_only", [False, True])
def test_drift_is_noticed_and_other_states_are_not(labels_only):
    reservoir = qelm.random_reservoir(3, seed=1)
    data = qelm.run(reservoir, MIXED, seed=1)
    readout = qelm.train(
        qelm.Dataset(data.counts) if labels_only else data, qelm.target_values("X", MIXED)
    )
    with warnings.catch_warnings(action="error"):
        for shots in (1, 30, 4096, 10**7, None):
            readout.predict(qelm.run(reservoir, PURE, shots=shots, seed=2))
    exact = qelm.run(reservoir, MIXED[:20], shots=None).frequencies
    drifted = 0.9 * exact + 0.1 * exact[:, np.arange(16) ^ 2]
    with pytest.warns(qelm.QELMWarning, match="drifted"):
        readout.predict(qelm.Dataset(np.random.default_rng(1).multinomial(4096, drifted)))


def test_one_drifted_row_among_many_is_noticed():
    reservoir = qelm.random_reservoir(3, seed=1)
    readout = qelm.train(qelm.run(reservoir, MIXED, seed=1), "X")
    counts = qelm.run(reservoir, qelm.random_states(6000, seed=2), seed=2).counts.copy()
    counts[4001] = counts[4001, ::-1]
    with pytest.warns(qelm.QELMWarning, match="drifted"):
        readout.predict(qelm.Dataset(counts))


@pytest.mark.parametrize("method", ["auto", "bayes", "ridge"])
def test_an_ideal_simulator_is_never_said_to_drift(method):
    reservoir, faint = qelm.haar_reservoir(3, seed=1), 0.1 * MIXED + 0.45 * np.eye(2)
    readout = qelm.train(qelm.run(reservoir, faint, shots=10**6, seed=1), "X", method=method)
    data = qelm.run(reservoir, PURE, shots=10**6, seed=2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        values, errors = readout.predict(data, return_std=True)
    if method == "auto":
        assert not caught
        assert np.mean(abs(values - qelm.target_values("X", PURE)) < 1.96 * errors) > 0.9
    else:
        (message,) = [str(warning.message) for warning in caught]
        assert "unlike the training states" in message and "drift" not in message


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("method", ["auto", "bayes", "ridge", "pinv"])
def test_labels_that_are_all_zero_are_not_blamed_on_the_shots(method, known):
    data = qelm.run(qelm.haar_reservoir(2, seed=1), MIXED, seed=1)
    with pytest.warns(qelm.QELMWarning, match="one value") as caught:
        qelm.train(data if known else qelm.Dataset(data.counts), np.zeros(200), method=method)
    assert len(caught) == 1 and "shots" not in str(caught[0].message)


def test_shuffled_labels_and_a_blind_reservoir_are_not_blamed_on_the_shots():
    data = qelm.run(qelm.haar_reservoir(2, seed=1), MIXED, seed=1)
    with pytest.warns(qelm.QELMWarning, match="Check their order"):
        qelm.train(data, qelm.target_values("X", MIXED[::-1]))
    blind = qelm.Reservoir(QuantumCircuit(2))
    with pytest.warns(qelm.QELMWarning, match="even without shot noise"):
        qelm.train(qelm.run(blind, MIXED, shots=None, calibration=True), "X")


@pytest.mark.filterwarnings("ignore:Cannot learn")
@pytest.mark.parametrize("rows", [4, 5, 8])
def test_labels_that_few_rows_fit_by_chance_are_judged_on_held_out_rows(rows):
    reservoir, failures = qelm.random_reservoir(3, seed=1), 0
    for seed in range(10):
        data = qelm.run(reservoir, qelm.random_states(rows, seed=seed), shots=10**4, seed=seed)
        readout = qelm.train(data, qelm.purity(data.states), method="bayes")
        if readout.held_out_mse > readout.baseline_mse:
            failures += 1
            assert "no better than guessing" in readout.warnings[0]
    assert failures


@pytest.mark.filterwarnings("ignore:Cannot learn")
@pytest.mark.parametrize("method", ["auto", "bayes", "ridge"])
def test_too_few_outcomes_are_named_only_where_the_target_lacks_them(method):
    def complaints(reservoir, target):
        states = qelm.random_states(400, num_qubits=reservoir.num_inputs, seed=1)
        whole = qelm.run(reservoir, states, shots=10**5, seed=1)
        runs = [whole[start::10] for start in range(10)]
        warned = [str(qelm.train(data, target, method=method).warnings) for data in runs]
        return sum("too few outcomes" in text for text in warned)

    assert complaints(qelm.haar_reservoir(3, num_inputs=2, measure="nodes", seed=1), "ZZ") == 10
    assert complaints(qelm.bell_reservoir(1), qelm.purity) == 0
