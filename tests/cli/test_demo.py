import json

from click.testing import CliRunner

from qelm_qiskit.cli import main


def test_the_demo_beats_the_recipe_and_the_mean(tmp_path):
    plot = tmp_path / "plots" / "purity.png"
    result = CliRunner().invoke(main, ["demo", "--backend", "fake_kolkata", "-o", plot, "--json"])
    figures = json.loads(result.stdout)
    assert 10 * figures["designed"]["test_mse"] < figures["paper"]["test_mse"]
    assert 10 * figures["designed"]["test_mse"] < figures["baseline_mse"] < 0.025
    assert figures["designed"]["two_qubit_gates"] == 14
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_mistake_gives_one_message():
    result = CliRunner().invoke(main, ["demo", "--shots", "0", "--backend", "ideal"])
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: shots must be an integer")
    assert len(result.stderr.splitlines()) == 1
