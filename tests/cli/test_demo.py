import json

import numpy as np
from click.testing import CliRunner

from qelm_qiskit.cli import main


def test_the_demo_finds_the_state_that_the_device_made(tmp_path):
    plot = tmp_path / "plots" / "entropy.png"
    result = CliRunner().invoke(main, ["demo", "--backend", "fake_kolkata", "-o", plot, "--json"])
    found = {name: np.array(column) for name, column in json.loads(result.stdout).items()}
    from_true, from_ideal = (
        np.mean(((found["estimate"] - found[name]) / found["error"]) ** 2)
        for name in ("true", "ideal")
    )
    assert from_true < 4 < 25 < from_ideal
    assert abs(found["ideal"][0]) < 1e-9  # No angle, no entanglement.
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_without_noise_the_true_state_is_the_ideal_one(tmp_path):
    result = CliRunner().invoke(main, ["demo", "--backend", "ideal", "-o", tmp_path / "plot.svg"])
    rows = np.loadtxt(result.stdout.splitlines()[4:17])
    _, estimate, error, true, ideal = rows.T
    assert (true == ideal).all()
    assert (abs(estimate - true) < 5 * error + 1e-3).all()


def test_a_mistake_gives_one_message():
    result = CliRunner().invoke(main, ["demo", "--shots", "0", "--backend", "ideal"])
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: shots must be an integer")
    assert len(result.stderr.splitlines()) == 1
