import pickle

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix
from qiskit_ibm_runtime import IBMBackend
from sklearn import config_context, datasets
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import qelm_qiskit as qelm
from qelm_qiskit import QELMClassifier, QELMRegressor, ReservoirFeatures

TINY = {"num_nodes": 1, "injections": 1, "random_state": 0}


def rows(count, features, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


@parametrize_with_checks([QELMRegressor(), QELMClassifier(), ReservoirFeatures()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("random_state", range(3))
@pytest.mark.parametrize("encoding", ["amplitude", "angle"])
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_breast_cancer])
def test_defaults_classify_after_pca(load, encoding, random_state):
    model = QELMClassifier(encoding=encoding, random_state=random_state)
    pipeline = make_pipeline(StandardScaler(), PCA(4), model)
    assert cross_val_score(pipeline, *load(return_X_y=True)).mean() >= 0.9


@pytest.mark.parametrize(
    ("kind", "data", "least"),
    [
        (QELMClassifier, datasets.load_wine(return_X_y=True), 0.9),
        (QELMClassifier, datasets.load_breast_cancer(return_X_y=True), 0.9),
        (QELMClassifier, datasets.make_moons(300, noise=0.2, random_state=0), 0.9),
        (QELMRegressor, datasets.load_diabetes(return_X_y=True), 0.45),  # Linear ridge has 0.48.
        (QELMRegressor, datasets.make_friedman1(400, 5, noise=1, random_state=0), 0.9),
        (QELMRegressor, (rows(200, 1), np.sin(3 * rows(200, 1)[:, 0])), 0.9),
    ],
    ids=["wine", "cancer", "moons", "diabetes", "friedman", "sine"],
)
def test_defaults_work_on_unscaled_data(kind, data, least):
    assert all(cross_val_score(kind(random_state=s), *data, cv=3).mean() >= least for s in (0, 1))


def test_injections_raise_the_degree_and_a_grid_search_finds_that():
    X = rows(80, 1)
    search = GridSearchCV(QELMRegressor(random_state=0), {"injections": [1, 4]}, cv=3)
    low, high = search.fit(X, np.cos(3 * X[:, 0])).cv_results_["mean_test_score"]
    assert low < 0.6 and high > 0.9 and search.best_estimator_.reservoir_.injections == 4


def test_the_regressor_is_ridge_on_the_features():
    X, y, settings = rows(60, 3), rows(60, 2, seed=1), {"shots": 200, "random_state": 0}
    ours = QELMRegressor(alpha=0.01, **settings).fit(X, y)
    theirs = make_pipeline(ReservoirFeatures(**settings), Ridge(alpha=0.01)).fit(X, y)
    assert ours.predict(rows(9, 3, seed=2)) == pytest.approx(theirs.predict(rows(9, 3, seed=2)))


@pytest.mark.parametrize("injections", [1, 2])
@pytest.mark.parametrize("encoding", ["amplitude", "angle", zz_feature_map(3)])
def test_features_are_the_probabilities_of_running_the_encoded_rows(encoding, injections):
    X = rows(4, 3)
    features = ReservoirFeatures(encoding=encoding, **TINY | {"injections": injections}).fit(X)
    data = qelm.run(features.reservoir_, features.encode(X), shots=None, backend="aer")
    assert features.transform(X) == pytest.approx(data.frequencies, abs=1e-9)


def test_without_a_scale_a_circuit_gets_the_features_unchanged():
    X, circuit = 5 * rows(3, 2), zz_feature_map(2)
    states = ReservoirFeatures(encoding=circuit, scale=None).fit(X[:1]).encode(X).states
    assert np.allclose(states, [DensityMatrix(circuit.assign_parameters(x)).data for x in X])


def test_units_do_not_matter_and_far_values_get_the_prediction_of_the_edge():
    X = np.column_stack([np.linspace(0, 1, 50), np.full(50, 0.1)])
    test = np.array([[0.5, 0.1], [3, 0.1], [1e300, 7], [-50, 0.1]])
    predicted = QELMRegressor(random_state=0).fit(X, X[:, 0]).predict(test)
    assert predicted == pytest.approx([0.5, 1.05, 1.05, -0.05], abs=0.01)
    rescaled = QELMRegressor(random_state=0).fit(1e6 * X - 7, X[:, 0]).predict(1e6 * test - 7)
    assert rescaled == pytest.approx(predicted, abs=1e-6)


def test_identical_rows_give_the_mean():
    model = QELMRegressor(random_state=0).fit(np.ones((7, 2)), np.arange(7))
    assert model.predict(rows(3, 2)) == pytest.approx(3)


@pytest.mark.parametrize("injections", [1, 2])
def test_shot_noise_is_independent_between_rows_and_batches_and_repeatable(injections):
    X, settings = np.zeros((2001, 2)), TINY | {"injections": injections}
    exact = ReservoirFeatures(**settings).fit_transform(X)[0]
    features = ReservoirFeatures(shots=100, **settings).fit(X)
    first, second = features.transform(X)[:2000], features.transform(X[:2000])
    assert first.var(axis=0).sum() == pytest.approx(exact @ (1 - exact) / 100, rel=0.1)
    assert abs(np.corrcoef((first - exact).ravel(), (second - exact).ravel())[0, 1]) < 0.05
    for copy in (pickle.loads(pickle.dumps(features)), clone(features).fit(X)):
        assert np.array_equal(copy.transform(X[:2000]), second)


def test_a_new_calibration_does_not_move_a_fitted_model():
    X, line = rows(6, 1), [[q, q + 1] for q in range(5)]
    backend = GenericBackendV2(6, coupling_map=line + [pair[::-1] for pair in line], seed=0)
    model = ReservoirFeatures(backend=backend, **TINY).fit(X)
    for qubit in model.layout_:
        measure = backend.target["measure"][qubit,]
        worse = type(measure)(duration=measure.duration, error=0.1)
        backend.target.update_instruction_properties("measure", (qubit,), worse)
    assert clone(model).fit(X).layout_ != model.layout_
    expected = qelm.run(
        model.reservoir_, model.encode(X), shots=None, backend=backend, layout=model.layout_
    )
    found = pickle.loads(pickle.dumps(model)).transform(X)
    np.testing.assert_allclose(found, expected.frequencies, atol=1e-12)


def test_nothing_that_may_charge_runs_unasked():
    class Paid(GenericBackendV2):
        jobs = 0

        def run(self, circuits, **options):
            Paid.jobs += 1
            return BasicSimulator().run(circuits, shots=options["shots"])

    X = rows(4, 1)
    model = QELMRegressor(backend=Paid(2, seed=0), shots=10, **TINY)
    with pytest.raises(ValueError, match="allow_hardware must be True"):
        model.fit(X, X[:, 0])
    assert Paid.jobs == 0
    model.set_params(allow_hardware=True).fit(X, X[:, 0])
    assert Paid.jobs == 1
    device = IBMBackend.__new__(IBMBackend)
    device.name = "ibm_somewhere"
    with pytest.raises(ValueError, match=r"encode\(X\) to submit"):
        model.set_params(backend=device).fit(X, X[:, 0])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_data_frames_keep_their_names():
    X = pd.DataFrame(rows(20, 2), columns=["mass", "length"])
    with config_context(transform_output="pandas"):
        table = ReservoirFeatures(**TINY).fit_transform(X)
        model = QELMClassifier(**TINY).fit(X, np.where(X["mass"] > 0, "heavy", "light"))
    assert list(table.columns) == [f"reservoirfeatures{k}" for k in range(8)]
    assert set(model.predict(X)) == {"heavy", "light"}
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[["length", "mass"]])


def test_a_given_reservoir_is_used():
    reservoir = qelm.haar_reservoir(2, num_inputs=2, seed=0)
    assert ReservoirFeatures(reservoir=reservoir).fit(rows(5, 3)).reservoir_ == reservoir


@pytest.mark.parametrize(
    ("features", "settings", "message"),
    [
        (64, {"reservoir": qelm.reservoir_array(2)}, "single Reservoir here"),
        (3, {"encoding": zz_feature_map(2)}, "one parameter for each of the 3"),
        (3, {"encoding": "basis"}, "encoding must be 'amplitude', 'angle' or"),
        (3, {"scale": None}, "scale must be a finite number"),
        (3, {"scale": 0}, "scale must be above 0"),
        (3, {"alpha": -1}, "alpha must be"),
        (3, {"shots": 0}, "shots must be an integer"),
        (3, {"reservoir": qelm.haar_reservoir(1, seed=0)}, "must have num_inputs=2"),
        (1, {"reservoir": qelm.haar_reservoir(1, seed=0), "reps": 2}, "reps must be None"),
    ],
)
def test_mistakes_are_named(features, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        QELMRegressor(**settings).fit(rows(5, features), np.arange(5))


def test_repeated_rows_do_not_flatter_the_choice_of_penalty():
    X, y = datasets.load_diabetes(return_X_y=True)
    once = QELMRegressor(random_state=0).fit(X[:200], y[:200])
    twice = clone(once).fit(X[:200].repeat(2, axis=0), y[:200].repeat(2))
    assert twice.score(X[200:], y[200:]) > once.score(X[200:], y[200:]) - 0.05
    assert twice.held_out_mse_ == pytest.approx(once.held_out_mse_, rel=0.2)


def test_repeats_of_a_full_grid_are_still_learned():
    X = np.tile(list(np.ndindex(2, 2, 2)), (10, 1))
    parity = X.sum(axis=1) % 2
    assert QELMClassifier(random_state=0).fit(X, parity).score(X, parity) == 1


@pytest.mark.parametrize(("encoding", "features"), [("amplitude", 70), ("angle", 17)])
def test_many_features_are_spread_over_blocks(encoding, features):
    X, settings = rows(12, features), TINY | {"encoding": encoding}
    fitted = ReservoirFeatures(**settings).fit(X)
    tables = [
        qelm.run(block.reservoir_, block.encode(X[:, columns]), shots=None).frequencies
        for block, columns in fitted.blocks_
    ]
    assert fitted.transform(X) == pytest.approx(np.hstack(tables))
    assert len(fitted.get_feature_names_out()) == np.hstack(tables).shape[1]
    assert {*np.r_[tuple(columns for _, columns in fitted.blocks_)]} == {*range(features)}
    assert len({block.reservoir_ for block, _ in fitted.blocks_}) == len(tables)
    y, test = 5 + X[:, -1], rows(4, features, seed=1)
    ours = QELMRegressor(alpha=1e-4, shots=500, **settings).fit(X, y)
    theirs = make_pipeline(ReservoirFeatures(shots=500, **settings), Ridge(alpha=1e-4)).fit(X, y)
    assert ours.predict(test) == pytest.approx(theirs.predict(test))
    with pytest.raises(ValueError, match="blocks_"):
        fitted.encode(X)
    assert not fitted.fit(X[:, :3]).blocks_


@pytest.mark.parametrize("centres", [[0, 1.5], [0, 0], [-2, 0, 2]], ids=str)
def test_probabilities_are_nearly_those_of_bayes_rule(centres):
    rng = np.random.default_rng(1)
    y = rng.integers(len(centres), size=4000)
    X = rng.normal(np.array(centres)[y])[:, None]
    model = QELMClassifier(random_state=0).fit(X[:2000], y[:2000])
    found = model.predict_proba(X[2000:])
    likelihood = np.exp(-((X[2000:] - centres) ** 2) / 2)
    assert np.abs(found - likelihood / likelihood.sum(axis=1, keepdims=True)).mean() < 0.05
    assert (found.argmax(axis=1) == model.predict(X[2000:])).all()


def test_a_memorised_training_set_gives_no_confidence():
    X, y = rows(60, 20), np.arange(60) % 2
    model = QELMClassifier(alpha=1e-12, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict_proba(rows(200, 20, seed=1)).max(axis=1).mean() < 0.7
