"""The paper's claims, through the functions behind its figures."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import qelm_qiskit as qelm
from qelm_qiskit.cli import main


@pytest.fixture(scope="module")
def figure2():
    return qelm.paper.figure2(shots=[10**4, 10**5, 10**6, 10**7])


@pytest.fixture(scope="module")
def figure3():
    return qelm.paper.figure3()


@pytest.fixture(scope="module")
def figure5():
    return qelm.paper.figure5()


def slopes_against_shots(table, column):
    logs = np.log10(table.pivot_table(column, "shots", "num_outcomes", aggfunc="median"))
    return np.polyfit(np.log10(logs.index), logs, 1)[0]


def test_the_mse_falls_as_one_over_the_shots(figure2):
    for _, rows in figure2.query("num_outcomes > 4").groupby("method"):
        assert slopes_against_shots(rows, "mse") == pytest.approx(-1, abs=0.1)


def test_only_the_untruncated_condition_number_grows_as_the_root_of_the_shots(figure2):
    rows = figure2.query("num_outcomes > 4")
    assert slopes_against_shots(rows, "condition_number") == pytest.approx(0.5, abs=0.05)
    assert slopes_against_shots(rows, "truncated_condition_number") == pytest.approx(0, abs=0.01)


def test_truncation_helps_where_outcomes_are_many(figure2):
    errors = figure2.query("num_outcomes == 64").pivot_table("mse", ["shots", "seed"], "method")
    assert (errors["truncated"] < errors["pinv"]).all()


def test_two_outcomes_fail_at_any_shots(figure2):
    rows = figure2.query("num_outcomes == 2")
    assert (rows["mse"] > 0.5 * rows["baseline_mse"]).all()


def test_every_network_learns_and_a_chain_does_worst(figure3):
    rows = figure3.query("num_outcomes >= 16")
    errors = rows.groupby("family")["mse"].median()
    assert (errors < 1e-3 * rows["baseline_mse"].min()).all()
    assert (errors.idxmin(), errors.idxmax()) == ("Haar", "chain")


def test_a_power_is_recovered_exactly_if_and_only_if_injections_and_outcomes_suffice(figure5):
    rows = figure5.query("panel == 'a'")
    monomials = rows["injections"].map(lambda n: qelm.polynomial_dimension(1, n))
    enough_injections = rows["power"] <= rows["injections"]
    enough_outcomes = monomials <= rows["num_outcomes"]
    exact = rows[enough_injections & enough_outcomes]
    assert exact["mse"].max() < 1e-22 and set(exact["warning"]) == {""}
    for failing, reason in (
        (rows[~enough_injections], "too few injections"),
        (rows[~enough_outcomes], "too few outcomes"),
    ):
        assert failing["mse"].min() > 1e-10
        assert failing["warning"].str.contains(reason).all()


@pytest.mark.parametrize("target", ["Tr exp(rho)", "sqrt(1 - Tr rho^2)"])
def test_the_error_of_fig_5b_falls_only_at_even_injections(figure5, target):
    errors = figure5[figure5["target"] == target].groupby("injections")["mse"].median()
    for even in (2, 4):
        assert errors[even] < errors[even - 1] / 3
        assert errors[even + 1] == pytest.approx(errors[even], rel=0.5)


def test_plots_draw_on_the_callers_axes(figure2, figure3, figure5):
    axes = Figure().subplots(8)
    qelm.paper.plot_figure2(figure2, axes[:4])
    qelm.paper.plot_figure3(figure3, axes[4:6])
    assert qelm.paper.plot_figure5a(figure5, ax=axes[6]) is axes[6]
    assert qelm.paper.plot_figure5b(figure5, ax=axes[7]) is axes[7]
    assert all(ax.get_lines() and ax.get_xlabel() and ax.get_ylabel() for ax in axes)
    medians = figure5.query("power == 1").groupby("injections")["mse"].median()
    assert np.allclose(axes[6].get_lines()[0].get_ydata(), medians, atol=0)
    with pytest.raises(ValueError, match="axes must hold 4"):
        qelm.paper.plot_figure2(figure2, axes[:2])


def test_the_command_writes_each_plot_and_table(tmp_path, figure5):
    arguments = [
        "paper",
        "3",
        "5b",
        "--seeds",
        "1",
        "--format",
        "svg",
        "--json",
        "-o",
        str(tmp_path),
    ]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    written = json.loads(result.stdout)
    assert list(written) == ["3", "5b"] and len(list(tmp_path.iterdir())) == 4
    assert "our own" in (tmp_path / "figure3_quick.svg").read_text()
    saved = pd.read_csv(written["5b"]["table"])
    assert np.allclose(saved["mse"], figure5.query("panel == 'b' and seed == 0")["mse"], atol=0)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ValueError, match="size must be one of 'quick', 'full'"):
        qelm.paper.figure5("huge")
    with pytest.raises(ValueError, match="Each of figures must be one of"):
        qelm.paper.write_figures(tmp_path, ["2", "4"])
    assert not list(tmp_path.iterdir())


def test_the_command_replaces_files_only_with_force(tmp_path):
    table = tmp_path / "figure3_quick.csv"
    table.write_text("mine")
    arguments = ["paper", "5b", "3", "--seeds", "1", "-o", str(tmp_path)]
    assert "pass --force" in CliRunner().invoke(main, arguments).stderr
    assert (list(tmp_path.iterdir()), table.read_text()) == ([table], "mine")
    assert CliRunner().invoke(main, [*arguments, "--force"]).exit_code == 0
    assert table.read_text() != "mine"
