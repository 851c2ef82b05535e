"""Files of every released format version must open whole. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

import qelm_qiskit as qelm

FOLDER = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("version", [1])
def test_saved_objects_still_open_and_agree(version):
    reservoir = qelm.Reservoir.load(FOLDER / f"reservoir_v{version}.npz")
    data = qelm.Dataset.load(FOLDER / f"dataset_v{version}.npz")
    readout = qelm.Readout.load(FOLDER / f"readout_v{version}.npz")
    assert reservoir.fingerprint == data.provenance.reservoir == readout.provenance.reservoir
    assert (data.copy_counts.shape, data.states.shape) == ((2, 30, 8), (30, 2, 2))
    assert (data.injections, data.ids[-1], len(data.layout)) == (2, "state 29", 2)
    # The dataset's labels are what the readout predicted when it was saved.
    values, errors = readout.predict(data.frequencies, shots=50, return_std=True)
    np.testing.assert_allclose(values[:, 1], data.labels["value"], rtol=1e-9)
    # The shot noise of a row of few shots is now estimated a little differently.
    np.testing.assert_allclose(errors[:, 1], data.labels["error"], rtol=0.02)
    assert np.isfinite(readout.predict(data)).all()
    assert readout.target_names == ("X", "Z")


@pytest.mark.parametrize("version", [1])
def test_a_saved_readout_still_knows_the_family_of_its_training_states(version):
    readout = qelm.Readout.load(FOLDER / f"pure_readout_v{version}.npz")
    counts = np.full((1, len(readout.weights)), 10**4)
    with pytest.warns(qelm.QELMWarning) as caught:
        readout.predict(qelm.Dataset(counts, [np.eye(2) / 2]))
    assert any("outside the span" in str(warning.message) for warning in caught)
