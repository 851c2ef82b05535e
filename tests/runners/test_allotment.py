import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from qelm_qiskit.runners.allotment import allot, calibration_shots


def test_inputs_keep_their_shots_and_calibration_gets_about_its_own():
    rng = np.random.default_rng(1)
    for shots, wanted in 10 ** rng.uniform([0, 1], [9, 9], (200, 2)):
        found = allot(int(shots), wanted)
        assert 0 <= found.shots * found.input_repeats - int(shots) < found.input_repeats
        assert found.shots * found.calibration_repeats == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("shots", [100, 1000, 4096, 20_000, 100_000])
@pytest.mark.parametrize("calibration_rows", [4, 16, 256, 4096])
def test_usual_shots_are_not_rounded_up(shots, calibration_rows):
    for rows in (1, 2, 3, 7, 20, 300):
        found = allot(shots, calibration_shots(shots, rows, calibration_rows, True))
        assert found.shots * found.input_repeats == shots


def test_a_job_that_rounds_its_shots_up_is_not_asked_for_fewer():
    found = allot(4096, 16, lambda shots: -(-shots // 64) * 64)
    assert (found.shots, found.input_repeats, found.calibration_repeats) == (64, 64, 1)


@pytest.mark.parametrize(("rows", "calibration_rows"), [(1, 256), (50, 16)])
def test_the_default_share_gives_the_least_variance_at_its_cost(rows, calibration_rows):
    total = calibration_rows * calibration_shots(1000, rows, calibration_rows, True)
    cost = 1000 * rows + total
    best = minimize_scalar(lambda m: rows / (cost - m) + calibration_rows / m, bounds=(1, cost - 1))
    assert total == pytest.approx(best.x, rel=1e-4)
