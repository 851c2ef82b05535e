import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from qelm_qiskit.runners.allotment import allot, calibration_shots, split_over_settings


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


def test_settings_are_near_the_wanted_number_and_waste_few_shots():
    rng = np.random.default_rng(1)
    for shots, wanted, bases in np.exp(rng.random((300, 3)) * [12, 7, 5]).astype(int).tolist():
        wanted, fewest = wanted + 1, min(shots, max(2, bases))
        count, size = split_over_settings(shots, wanted, range(fewest, 10**9), bases)
        near = max(fewest, min(wanted, shots))
        assert max(fewest, near / 2) <= count <= 2 * near
        assert shots <= count * size < shots + count + bases * size


@pytest.mark.parametrize(
    ("shots", "most", "bases", "expected"),
    [
        (4096, 10**6, 1, (256, 16)),
        (20_000, 10**6, 1, (250, 80)),
        (4096, 10**6, 3, (256, 16)),
        (3000, 10**6, 3, (300, 10)),
        (4000, 10**6, 200, (200, 20)),
        (4096, 40, 1, (32, 128)),
        (7, 10**6, 1, (7, 1)),
    ],
)
def test_settings_divide_the_shots_where_they_can(shots, most, bases, expected):
    assert split_over_settings(shots, 256, range(max(2, bases), most + 1), bases) == expected
