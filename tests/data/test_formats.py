"""Files of every released format version must open whole. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

import qelm_qiskit as qelm
from qelm_qiskit.data.archive import read_archive, write_archive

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


def test_a_readout_of_version_2_opens_whole():
    readout = qelm.Readout.load(FOLDER / "readout_v2.npz")
    assert (readout.method, readout.target_names) == ("auto", ("purity", "renyi_entropy"))
    assert readout.provenance.reservoir == qelm.bell_reservoir(1).fingerprint
    assert (readout.diagnostics.state_rank, readout.training_labels.shape) == (10, (40, 2))
    # It was trained on a swap test, whose last outcome is the singlet.
    np.testing.assert_allclose(readout.weights[:, 0], [1.03, 0.96, 0.96, -0.89], atol=0.02)
    values, errors = readout.predict(qelm.Dataset([[99, 141, 170, 90]]), return_std=True)
    np.testing.assert_allclose(values, [[0.639, 0.647]], rtol=0.01)
    np.testing.assert_allclose(errors, [[0.034, 0.077]], rtol=0.1)


def test_an_array_s_dataset_and_readout_of_version_2_open_whole_and_agree():
    data = qelm.Dataset.load(FOLDER / "array_dataset_v2.npz")
    readout = qelm.Readout.load(FOLDER / "array_readout_v2.npz")
    assert (data.shots.tolist(), data.provenance.executions) == ([200, 200], 544)
    assert (data.layout, data.single_shots.bits.sum()) == ((24, 23, 25, 21), 2910)
    assert readout.target_names == ("purity", "renyi_entropy[0]")
    values, errors = readout.predict(data, return_std=True)
    np.testing.assert_allclose(values, [[1.054, 0.078], [1.081, 0.815]], atol=0.02)
    np.testing.assert_allclose(errors, [[0.062, 0.087], [0.054, 0.165]], rtol=0.2)
    reservoir, (inputs,) = qelm.stored_experiment(data)
    assert (reservoir.num_inputs, inputs.values.tolist()) == (2, [[0.4], [1.2]])


def test_estimates_of_version_2_open_whole():
    result = qelm.Estimates.load(FOLDER / "estimates_v2.npz")
    assert (result.names, result.executions) == (("renyi_entropy[0]", "XX"), 1002)
    assert result.parameters["theta"].tolist() == [0.4, 1.2]
    np.testing.assert_allclose(result.values, [[0.1047, 0.39], [0.9159, 0.92]], atol=1e-4)
    np.testing.assert_allclose(result.errors, [[0.0513, 0.069], [0.1669, 0.0538]], atol=1e-4)
    assert result.covariance.shape == (2, 2, 2)
    again = qelm.train(result.datasets[1], "XX").predict(result.datasets[1])
    np.testing.assert_allclose(again, result.values[:, 1], atol=0.01)


def test_a_readout_that_lacks_an_entry_is_refused_on_loading(tmp_path):
    with read_archive(FOLDER / "readout_v2.npz", "Readout") as (header, arrays):
        del arrays["inversion.shares"]
        write_archive(tmp_path / "model.npz", "Readout", header, arrays)
    with pytest.raises(ValueError, match=r"damaged.*inversion\.shares"):
        qelm.Readout.load(tmp_path / "model.npz")
