import numpy as np
import pytest

import qelm_qiskit as qelm
from qelm_qiskit.readout.denoising import denoise
from qelm_qiskit.readout.linear import Weights
from qelm_qiskit.readout.measurement import Measurement
from qelm_qiskit.readout.responses import Responses


@pytest.mark.parametrize("points", [1, 2, 17])
def test_floors_are_interpolated_within_the_grid_and_level_beyond_it(points):
    rng = np.random.default_rng(points)
    grid = np.linspace([-1, 0.5, 3], [1, 0.6, 40], points)
    floors, values = rng.random(grid.shape), rng.normal([0, 0.55, 20], [1, 0.05, 20], (200, 3))
    expected = [np.interp(*column) for column in zip(values.T, grid.T, floors.T, strict=True)]
    found = Weights(np.eye(3), grid, floors, np.eye(3)).floor(values)
    np.testing.assert_allclose(found.T, expected, atol=1e-12)


@pytest.mark.parametrize(("signals", "features"), [(9, 9), (4, 20), (12, 6)])
@pytest.mark.parametrize(("targets", "priors"), [(1, 1), (8, 1), (8, 8)])
def test_best_slopes_are_a_ridge_regression_over_the_probes(signals, features, targets, priors):
    rng, shots = np.random.default_rng(1), 50
    noise, systematic = rng.uniform(1e-4, 1e-3, (2, signals))
    response = rng.normal(0, 0.2, (signals, features))
    fits = [denoise(response + rng.normal(0, 0.01, response.shape), noise, signals) for _ in "ab"]
    fit = Measurement(np.ones(1), np.ones(1), response, systematic, noise)
    probes, labels = rng.normal(0.3, 1, (60, features)), rng.normal(2, 1, (targets, 60))
    shares = rng.dirichlet(np.ones(60), priors)
    found = Responses(fits, probes).best(fit, labels, shares, shots)
    for version, target in np.ndindex(2, targets):
        prior, scores = shares[target % priors], probes @ fits[version].axes
        seen = (scores - prior @ scores) @ fits[version].response.T
        penalty = 1 / shots + systematic + noise * (1 + prior @ (scores**2).sum(axis=1))
        gram = (1 - 1 / shots) * seen.T * prior @ seen + np.diag(penalty)
        expected = np.linalg.solve(gram, seen.T * prior @ labels[target])
        np.testing.assert_allclose(found[version, target], expected, atol=1e-9)


@pytest.mark.parametrize("levels", [[500], [20, 500, 90_000]])
def test_a_row_of_a_long_table_is_read_as_it_is_alone(levels):
    rng, reservoir = np.random.default_rng(1), qelm.haar_reservoir(3, num_inputs=2, seed=1)
    states = qelm.random_states(4000, num_qubits=2, seed=rng)
    readout = qelm.train(qelm.run(reservoir, states[:200], seed=rng), qelm.pauli_labels(2))
    exact = qelm.run(reservoir, states, shots=None).frequencies
    data = qelm.Dataset(rng.multinomial(rng.choice(levels, len(exact)), exact))
    together = np.array(readout.predict(data, return_std=True))
    for row in (0, 1, 2, 1500, 3999):
        alone = readout.predict(data[row : row + 1], return_std=True)
        np.testing.assert_allclose(together[:, [row]], alone, atol=1e-12)
