from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import PauliList
from scipy.linalg import expm
from sklearn.linear_model import RidgeCV

import qelm_qiskit as qelm

PAULIS = ["X", "Y", "Z"]


def bayes(data, target):
    return qelm.train(data, target, method="bayes")


def mse(readout, data, target):
    return np.mean((readout.predict(data) - qelm.target_values(target, data.states)) ** 2)


def coverage(readout, data, target):
    values, errors = readout.predict(data, return_std=True)
    return np.mean(np.abs(values - qelm.target_values(target, data.states)) < 1.96 * errors)


def ratio_to_ridge(train, test, target):
    ridge = RidgeCV(np.logspace(-9, 2, 50)).fit(
        train.frequencies, qelm.target_values(target, train.states)
    )
    peer = np.mean((ridge.predict(test.frequencies) - qelm.target_values(target, test.states)) ** 2)
    return mse(bayes(train, target), test, target) / peer


def experiments(nodes, rows, shots, test_shots, **settings):
    for rng in map(np.random.default_rng, range(5)):
        reservoir = qelm.haar_reservoir(nodes, seed=rng, **settings)
        states = qelm.random_states(rows + 1000, num_qubits=reservoir.num_inputs, seed=rng)
        yield (
            qelm.run(reservoir, states[:rows], shots=shots, seed=rng),
            qelm.run(reservoir, states[rows:], shots=test_shots, seed=rng),
        )


@pytest.mark.parametrize(
    ("nodes", "rows", "shots", "test_shots", "bound"),
    [
        (2, 200, 10, 10, 1.03),
        (3, 200, 100_000, 100_000, 1.03),
        (6, 120, 1000, 1000, 0.92),
        (9, 60, 1000, 1000, 1.0),
        (4, 8000, 1, 1000, 0.1),
        (3, 200, 100_000, 5, 0.7),
    ],
)
def test_bayes_against_ridge(nodes, rows, shots, test_shots, bound):
    pairs = list(experiments(nodes, rows, shots, test_shots))
    assert np.median([ratio_to_ridge(*pair, PAULIS) for pair in pairs]) < bound
    assert 0.92 < np.median([coverage(bayes(a, PAULIS), b, PAULIS) for a, b in pairs]) < 0.98


@pytest.mark.filterwarnings("ignore:Cannot learn")
def test_bayes_copes_with_more_features_than_states():
    pairs = experiments(5, 100, 100_000, 100_000, num_inputs=2, injections=2)
    assert np.median([ratio_to_ridge(*pair, qelm.purity) for pair in pairs]) < 1.03


def test_bayes_approaches_the_predicted_error():
    reservoir, states = qelm.random_reservoir(3, seed=1), qelm.random_states(8000, seed=1)
    data = qelm.run(reservoir, states, shots=20, seed=1)
    predicted = qelm.predicted_mse(reservoir, PAULIS, states, shots=20)
    assert mse(bayes(data[:4000], PAULIS), data[4000:], PAULIS) == pytest.approx(
        predicted, rel=0.05
    )


def test_exact_training_serves_few_shots():
    reservoir, states = qelm.random_reservoir(3, seed=1), qelm.random_states(3000, seed=1)
    readout = bayes(qelm.run(reservoir, states[:200], shots=None), PAULIS)
    test = qelm.run(reservoir, states[200:], shots=10, seed=1)
    assert mse(readout, test, PAULIS) < 1.1 * qelm.predicted_mse(
        reservoir, PAULIS, states, shots=10
    )
    assert 0.92 < coverage(readout, test, PAULIS) < 0.98


def resampled(states, actual, shots, rng):
    exact = qelm.run(qelm.haar_reservoir(4, seed=1), actual, shots=None).frequencies
    return qelm.Dataset(rng.multinomial(shots, exact), states)


def test_unequal_shots():
    rng, states = np.random.default_rng(1), qelm.random_states(3300, seed=1)
    data = resampled(states, states, rng.choice([3, 100, 10_000], len(states)), rng)
    train, test = data[:300], data[300:]
    assert ratio_to_ridge(train, test, PAULIS) < 0.7
    for shots in (3, 100, 10_000):
        assert 0.92 < coverage(bayes(train, PAULIS), test[test.shots == shots], PAULIS) < 0.98


@pytest.mark.parametrize("method", ["auto", "bayes", "unbiased", "ridge", "truncated", "pinv"])
@pytest.mark.parametrize("slip", [0, 0.15])
def test_error_bars_cover_systematic_error(method, slip):
    rng, states = np.random.default_rng(1), qelm.random_states(2400, seed=1)
    # Each preparation is off by its own small, Gaussian rotation.
    jitter = rng.normal(0, slip, (len(states), 3))
    turns = expm(-0.5j * np.tensordot(jitter, PauliList(PAULIS).to_matrix(array=True), 1))
    actual = turns @ states @ turns.conj().swapaxes(1, 2)
    data = resampled(states, actual, 20_000, rng)
    assert 0.92 < coverage(qelm.train(data[:400], PAULIS, method=method), data[400:], PAULIS) < 0.98
    assert ratio_to_ridge(data[:400], data[400:], PAULIS) < 1.05


def test_states_that_do_not_explain_the_counts_are_ignored():
    train, test = next(experiments(4, 300, 100_000, 100_000, injections=2))
    labels = qelm.purity(train.states)
    readout = bayes(train.replace(injections=1), labels)
    assert readout.description == "cross-validated ridge"
    assert mse(readout, test, qelm.purity) < 0.1 * labels.var()


@pytest.mark.filterwarnings("ignore:Cannot learn")
def test_unbiased_is_not_pulled_towards_the_mean():
    reservoir = qelm.haar_reservoir(3, num_inputs=2, seed=1)
    products = qelm.random_states(5000, num_qubits=2, kind="product", seed=1)
    train, bell = (
        qelm.run(reservoir, products, shots=100, seed=1),
        np.array([1, 0, 0, 1]) / np.sqrt(2),
    )
    test = qelm.run(reservoir, [bell] * 4000, shots=100, seed=2)
    unbiased, pulled = (qelm.train(train, qelm.witness(), method=m) for m in ("unbiased", "bayes"))
    assert unbiased.predict(test).mean() == pytest.approx(-0.5, abs=0.03)
    assert pulled.predict(test).mean() > -0.35
    limit = qelm.effective_povm(reservoir).predicted_mse(qelm.witness(), products, shots=100)
    assert unbiased.held_out_mse == pytest.approx(limit, rel=0.1)


def test_unbiased_ignores_the_dark_directions_of_a_designed_reservoir():
    circuit = qelm.load_circuit(Path(__file__).parents[2] / "circuits/purity_reservoir.qasm")
    reservoir = qelm.Reservoir(circuit, injections=2)
    for seed in range(10):
        data = qelm.run(reservoir, qelm.random_states(2000, seed=seed), shots=10**5, seed=seed)
        least, unbiased = (qelm.train(data, qelm.purity, method=m) for m in ("bayes", "unbiased"))
        assert unbiased.held_out_mse < 1.1 * least.held_out_mse


def test_unbiased_error_bars_grow_far_from_the_training_states():
    bell, scores = np.array([1, 0, 0, 1]) / np.sqrt(2), []
    for seed in range(200):
        reservoir = qelm.haar_reservoir(3, num_inputs=2, seed=seed)
        products = qelm.random_states(200, num_qubits=2, kind="product", seed=seed)
        training = qelm.run(reservoir, products, shots=1000, seed=seed)
        test = qelm.run(reservoir, [bell], shots=10**6, seed=seed)
        readout = qelm.train(training, qelm.witness(), method="unbiased")
        value, error = readout.predict(test, return_std=True)
        scores.append((value + 0.5) / error)
    assert np.mean(np.square(scores)) == pytest.approx(1, abs=0.25)


def test_the_summary_gives_the_figures():
    readout = qelm.train(next(experiments(2, 100, 1000, 1))[0], "X")
    figures = [readout.held_out_mse, readout.baseline_mse, readout.diagnostics.condition_number]
    assert all(f"{figure:.3g}" in str(readout) for figure in figures)
    assert "method: auto" in str(readout)
