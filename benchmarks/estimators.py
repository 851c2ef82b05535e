"""How fitting and predicting scale with rows and features, beside a classical kernel method.

The peer is ridge on as many Nystroem features as the reservoir has outcomes. Pass --scores for
cross-validated scores on standard data sets instead, beside classical baselines.
"""

import sys
import tracemalloc

import numpy as np
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from timing import best_time, print_table

import qelm_qiskit as qelm

CASES = [
    *((rows, 4, {}) for rows in (100, 1000, 10_000, 100_000)),
    (10_000, 4, {"encoding": "angle"}),
    (10_000, 4, {"shots": 4096}),
    (10_000, 10, {}),
    (10_000, 30, {}),
    (1000, 63, {}),
    (1000, 16, {"encoding": "angle"}),
]


def make_data(rows, features, seed):
    X = np.random.default_rng(seed).normal(size=(rows, features))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3]


def measure(rows, features, settings):
    (X, y), test = make_data(rows, features, 0), make_data(1000, features, 1)
    model = qelm.QELMRegressor(random_state=0, **settings)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    fit, _ = best_time(lambda: model.fit(X, y), budget=0.5)
    predict, _ = best_time(lambda: model.predict(X), budget=0.5)
    size = min(model.reservoir_.num_outcomes, rows)
    kernel = Nystroem(gamma=0.2 / features, n_components=size, random_state=0)
    peer = make_pipeline(kernel, RidgeCV(np.logspace(-8, 1, 10)))
    peer_fit, _ = best_time(lambda: peer.fit(X, y), budget=0.5)
    scores = model.score(*test), peer.score(*test)
    return [rows, features, settings or "", fit, predict, peak, peer_fit, *scores]


def scores(name, data, components):
    X, y = data
    if np.issubdtype(y.dtype, np.integer):
        kind, peers = qelm.QELMClassifier, [LogisticRegression(), SVC()]
    else:
        kind, peers, y = qelm.QELMRegressor, [RidgeCV(), SVR()], y / y.std()
    steps = [StandardScaler(), *([PCA(components)] if components else [])]

    def score(model):
        return cross_val_score(make_pipeline(*steps, model), X, y).mean()

    cells = []
    for settings in ({}, {"encoding": "angle"}, {"shots": 4096}):
        found = [score(kind(random_state=seed, **settings)) for seed in range(5)]
        cells.append(f"{min(found):.2f} to {max(found):.2f}")
    return [name, *cells, *(f"{score(peer):.2f}" for peer in peers)]


if __name__ == "__main__" and "--scores" in sys.argv:
    sets = [
        ("Iris, PCA to 4", datasets.load_iris(return_X_y=True), 4),
        ("Breast cancer, PCA to 4", datasets.load_breast_cancer(return_X_y=True), 4),
        ("Wine, 13 features", datasets.load_wine(return_X_y=True), None),
        ("Two moons", datasets.make_moons(300, noise=0.2, random_state=0), None),
        ("Diabetes, R^2", datasets.load_diabetes(return_X_y=True), None),
        ("Friedman 1, R^2", datasets.make_friedman1(400, 5, noise=1, random_state=0), None),
    ]
    header = ["data", "defaults", "angle", "4096 shots", "linear", "RBF SVM"]
    print_table(header, [scores(*case) for case in sets])
elif __name__ == "__main__":
    header = ["rows", "features", "settings", "fit, s", "predict, s", "peak, MiB", "peer fit, s"]
    print_table([*header, "R^2", "peer R^2"], [measure(*case) for case in CASES])
