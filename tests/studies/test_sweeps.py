import json
import os
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from qiskit.providers.basic_provider import BasicSimulator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qelm_qiskit as qelm
from qelm_qiskit.studies import probabilities
from tests import oracle

HAAR = partial(qelm.haar_reservoir, 3)
COORDINATES = ["reservoir", "injections", "shots", "train_size", "method", "target", "seed"]
SMALL = {"shots": [1000, None], "train_size": 40, "test_size": 30, "seeds": 2}
STUDY = {**SMALL, "injections": [1, 2], "seeds": 6}

assert_same = partial(pd.testing.assert_frame_equal, check_exact=True)


@pytest.fixture(scope="module")
def table():
    return qelm.sweep(HAAR, qelm.purity, **STUDY)


def mark_cells(folder):
    """Negate every error on file, so that a table shows which of its cells were read from there."""
    for path in folder.iterdir():
        stored = json.loads(path.read_bytes())["cells"]
        marked = {key: {**cell, "mse": -abs(cell["mse"])} for key, cell in stored.items()}
        path.write_text(json.dumps({"digest": probabilities.digest(marked), "cells": marked}))


def unmarked(table):
    return table.assign(mse=table["mse"].abs()).reset_index(drop=True)


def noisy(error):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(error, 2), "cz")
    return AerSimulator(noise_model=model)


def test_each_cell_is_a_row_with_its_baseline_and_warning(table):
    assert len(table) == 24 and not table.duplicated(COORDINATES).any()
    assert set(table["shots"]) == {1000, np.inf} and set(table["num_outcomes"]) == {16}
    assert table["baseline_mse"].mean() == pytest.approx(3 / 175, rel=0.25)  # Purity's variance
    assert table.query("injections == 1")["warning"].str.contains("too few injections").all()
    exact = table.query("injections == 2 and shots > 1000")
    assert exact["mse"].max() < 1e-20 and set(exact["warning"]) == {""}


def test_errors_agree_with_running_by_hand():
    reservoir = HAAR(seed=0)
    swept = qelm.sweep(reservoir, "Z", shots=500, test_size=1000, seeds=4)["mse"].mean()
    states = qelm.random_states(4200, seed=0)
    data = qelm.run(reservoir, states, shots=500, seed=0)
    errors = qelm.train(data[:200], "Z").predict(data[200:]) - qelm.target_values("Z", states[200:])
    assert swept == pytest.approx(np.mean(errors**2), rel=0.15)


def test_a_cell_does_not_depend_on_the_rest_of_the_grid():
    whole = qelm.sweep(
        {"a": partial(qelm.random_reservoir, 1), "b": HAAR},
        {"X": "X", "Z": "Z"},
        injections=[9, 2, 8],
        shots=[None, 1000],
        train_size=[130, 40],
        test_size=30,
        method=["pinv", "bayes"],
        seeds=[1],
    )
    for injections in (2, 8):
        alone = qelm.sweep({"b": HAAR}, "Z", **SMALL | {"seeds": [1]}, injections=injections)
        assert_same(alone[COORDINATES].merge(whole)[alone.columns], alone)


def test_every_route_gives_the_probabilities_of_run():
    states = qelm.random_states(200, seed=0)
    reservoirs = [HAAR(injections=n, seed=0) for n in (1, 3, 8, 10, 60)]
    found = probabilities.Simulator(None, None, None).probabilities(reservoirs, states)
    for reservoir, rows in zip(reservoirs, found, strict=True):
        assert rows == pytest.approx(qelm.run(reservoir, states, shots=None).frequencies, abs=1e-10)


def test_many_injections_that_share_one_pass_each_get_their_own_probabilities():
    reservoirs = [HAAR(injections=injections, seed=1) for injections in (2, 8, 9)]
    states = qelm.random_states(100, seed=2)
    tables = probabilities.Simulator(None, None, None).probabilities(reservoirs, states)
    for reservoir, rows in zip(reservoirs, tables, strict=True):
        np.testing.assert_allclose(
            rows[:2], oracle.probabilities(reservoir, states[:2]), atol=1e-10
        )


def test_an_interrupted_sweep_resumes_and_a_finished_one_extends(table, tmp_path):
    def failing(seed):
        if len(list(tmp_path.iterdir())) == 2:
            raise KeyboardInterrupt
        return HAAR(seed=seed)

    with pytest.raises(KeyboardInterrupt):
        qelm.sweep(failing, qelm.purity, **STUDY, checkpoint=tmp_path)
    mark_cells(tmp_path)
    resumed = qelm.sweep(HAAR, qelm.purity, **STUDY, checkpoint=tmp_path)
    assert (resumed["mse"] < 0).equals(resumed["seed"] < 2)
    assert_same(unmarked(resumed), table)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_same(qelm.sweep(HAAR, qelm.purity, **STUDY, checkpoint=tmp_path), resumed)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}
    mark_cells(tmp_path)
    wider = qelm.sweep(HAAR, qelm.purity, **STUDY | {"train_size": [40, 150]}, checkpoint=tmp_path)
    assert (wider["mse"] < 0).equals(wider["train_size"] == 40)
    assert_same(unmarked(wider.query("train_size == 40")), table)


@pytest.mark.parametrize(
    ("change", "impossible", "reason"),
    [
        ({"target": {"purity": qelm.purity, "wide": "XX"}}, "target == 'wide'", "qubit"),
        (
            {"reservoirs": {"reservoir": HAAR, "huge": partial(qelm.haar_reservoir, 20)}},
            "reservoir == 'huge'",
            "num_nodes",
        ),
        ({"train_size": [40, 10**9]}, "train_size > 40", "limit is 4 GiB"),
    ],
)
def test_an_impossible_cell_gets_its_reason_and_the_rest_is_kept(
    change, impossible, reason, table, tmp_path
):
    study = {"reservoirs": HAAR, "target": qelm.purity, **STUDY, "seeds": 1, **change}
    with pytest.warns(qelm.QELMWarning, match="4 of 8 cells could not be computed"):
        found = qelm.sweep(**study, checkpoint=tmp_path)
    failed = found.eval(impossible)
    assert found["mse"].isna().equals(failed)
    assert found.loc[failed, "warning"].str.contains(reason).all()
    kept = found[~failed].reset_index(drop=True)
    assert_same(kept, table.query("seed == 0"), check_dtype=False)
    lines = qelm.plot_sweep(found, "injections", ax=Figure().subplots()).get_lines()
    assert lines[0].get_ydata() == pytest.approx(kept.query("shots == 1000")["mse"].to_numpy())


def test_a_method_or_a_device_that_refuses_spoils_only_its_own_cells():
    reservoirs = {n: partial(qelm.random_reservoir, n, num_inputs=2) for n in (1, 5)}
    options = {"shots": 100, "train_size": 40, "seeds": 1}
    with pytest.warns(qelm.QELMWarning, match="1 of 2 cells"):
        found = qelm.sweep(reservoirs, "ZZ", backend="fake_manila", **options)
    assert found["mse"].isna().tolist() == [False, True]
    with pytest.warns(qelm.QELMWarning, match="1 of 2 cells.*method='unbiased'"):
        found = qelm.sweep(
            reservoirs[1], "ZZ", injections=5, method=["pinv", "unbiased"], **options
        )
    assert found["mse"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "change",
    [
        {"target": {"t": "X"}},
        {"reservoirs": partial(qelm.random_reservoir, 1, reps=2)},
        {"reservoirs": partial(qelm.random_reservoir, 1, measure="nodes")},
        {"backend": noisy(0.02)},
        {"backend": None},
        {"reset_error": 0.1},
        {"states": "pure"},
        {"test_size": 31},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_study_never_reads_a_checkpoint(change, tmp_path):
    study = {
        "reservoirs": partial(qelm.random_reservoir, 1),
        "target": {"t": "Z"},
        "backend": noisy(0.01),
        **SMALL,
        **{"injections": 2, "seeds": 1, "checkpoint": tmp_path},
    }
    first = qelm.sweep(**study)
    mark_cells(tmp_path)
    assert qelm.sweep(**{**study, "backend": noisy(0.01)})["mse"].equals(-first["mse"])
    other = qelm.sweep(**{**study, **change})["mse"]
    assert (other > 0).all() and not other.equals(first["mse"])


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda text: text.replace("0.0", "0.1")]
)
def test_a_damaged_checkpoint_is_reported_and_recomputed(damage, tmp_path):
    first = qelm.sweep(HAAR, "Z", **SMALL, checkpoint=tmp_path)
    path = min(tmp_path.iterdir())
    path.write_text(damage(path.read_text()))
    with pytest.warns(qelm.QELMWarning, match="damaged"):
        assert_same(qelm.sweep(HAAR, "Z", **SMALL, checkpoint=tmp_path), first)


def test_a_device_snapshot_adds_its_noise():
    study = partial(qelm.sweep, partial(qelm.random_reservoir, 1), "Z", **SMALL | {"seeds": 1})
    device, ideal = study(backend="fake_manila"), study()
    # A noisy preparation is not linear in the intended state, so even exact probabilities err.
    assert ideal["mse"].iloc[1] < 1e-20 and 1e-12 < device["mse"].iloc[1] < device["mse"].iloc[0]
    assert device["condition_number"].iloc[1] != pytest.approx(ideal["condition_number"].iloc[1])


def test_states_may_come_from_a_function():
    def diagonal(count, seed):
        return [np.diag([p, 1 - p]) for p in seed.random(count)]

    found = qelm.sweep(HAAR, "Z", **SMALL | {"test_size": 1000}, states=diagonal)
    assert found["baseline_mse"].mean() == pytest.approx(1 / 3, rel=0.15)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_two_workers_give_the_same_table(backend, table):
    with joblib.parallel_config(backend):
        assert_same(qelm.sweep(HAAR, qelm.purity, **STUDY, n_jobs=2), table)


def test_a_dask_cluster_gives_the_same_table_though_a_worker_dies(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    parent = os.getpid()

    def dying(seed):
        (tmp_path / f"call-{os.urandom(8).hex()}").touch()
        if os.getpid() != parent and len(list(tmp_path.glob("call-*"))) >= 3:
            try:
                (tmp_path / "died").mkdir()
                os._exit(1)
            except FileExistsError:
                pass
        return qelm.haar_reservoir(3, seed=seed)

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config("dask"),
    ):
        found = qelm.sweep(dying, qelm.purity, **STUDY, checkpoint=tmp_path / "cells")
    assert (tmp_path / "died").exists() and len(list(tmp_path.glob("call-*"))) > 6
    assert_same(found, table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reservoirs": [HAAR]}, "reservoirs must be a Reservoir"),
        ({"reservoirs": {}}, "reservoirs must be a Reservoir"),
        ({"reservoirs": lambda seed: 3}, "must be a Reservoir, got 3"),
        ({"target": np.zeros(40)}, "property of states"),
        ({"shots": [10, 10]}, "shots must list one or more different"),
        ({"shots": 10.5}, "shots must be an integer"),
        ({"train_size": []}, "train_size must list"),
        ({"method": "lasso"}, "method must be one of"),
        ({"seeds": [-1]}, "Each of seeds"),
        ({"states": lambda count, seed: ["0", "1"]}, "states must return"),
        ({"backend": BasicSimulator()}, "needs exact probabilities"),
        ({"layout": [0, 1, 2, 3]}, "need a backend with physical qubits"),
        ({"checkpoint": __file__}, "checkpoint must be a folder"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        qelm.sweep(**{"reservoirs": HAAR, "target": "Z", **SMALL, **change})


def test_the_plot_shows_medians_bands_and_the_baseline(table):
    ax = Figure().subplots()
    assert qelm.plot_sweep(table, "injections", quantiles=(0, 1), ax=ax) is ax
    lines = {line.get_label(): line for line in ax.get_lines()}
    assert list(lines) == ["1,000 shots", "exact", "guessing the mean"]
    errors = table.query("shots == 1000").groupby("injections")["mse"]
    assert lines["1,000 shots"].get_ydata() == pytest.approx(errors.median().to_numpy())
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*errors.min(), *errors.max()}


def test_the_plot_shows_exact_cells_as_a_level_and_names_on_an_axis(table):
    rows = table.query("injections == 1")
    level = qelm.plot_sweep(rows, "shots", ax=Figure().subplots()).get_lines()[1]
    assert level.get_ydata()[0] == pytest.approx(rows.query("shots > 1000")["mse"].median())
    ax = qelm.plot_sweep(rows, "reservoir", ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["reservoir"]


def test_the_plot_never_pools_different_cells(table):
    with pytest.raises(ValueError, match="still differ in 'shots'"):
        qelm.plot_sweep(table, "injections", by="method", ax=Figure().subplots())
