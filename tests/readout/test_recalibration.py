import numpy as np
import pytest

import qelm_qiskit as qelm

RESERVOIR = qelm.random_reservoir(2, seed=3)
STATES = qelm.random_states(400, kind="varied", seed=1)
EXACT = qelm.run(RESERVOIR, STATES, shots=None, calibration=True)


def two_copies(noise, shots, rng):
    """The second copy gives a random outcome with this chance."""

    def counts(chances, each):
        spoiled = (1 - noise) * chances + noise / chances.shape[1]
        return np.array([rng.multinomial(each, table) for table in (chances, spoiled)])

    own, known = (
        counts(EXACT.frequencies, shots),
        counts(EXACT.calibration.frequencies, 100 * shots),
    )
    calibration = qelm.Calibration(known.sum(axis=0), EXACT.calibration.flips, known)
    return qelm.Dataset(own.sum(axis=0), states=STATES, copy_counts=own, calibration=calibration)


@pytest.mark.parametrize(("noise", "most"), [(0, 1.1), (0.95, 0.75)])
def test_each_copy_is_weighed_by_its_own_calibration(noise, most):
    # A blind copy halves the signal of the sum, so weighing it out about halves the variance.
    data, truth = two_copies(noise, 4000, np.random.default_rng(2)), qelm.observable("Y")(STATES)
    values, errors = qelm.train(data, "Y").predict(data, return_std=True)
    summed = data.replace(copy_counts=None)
    plain = qelm.train(summed, "Y").predict(summed)
    assert np.mean((values - truth) ** 2) < most * np.mean((plain - truth) ** 2)
    assert 0.9 < np.mean(abs(values - truth) < 1.96 * errors) < 1
