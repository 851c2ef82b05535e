import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.primitives import BitArray

import qelm_qiskit as qelm


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 17), st.integers(1, 4), st.integers(0, 2**32))
def test_bit_arrays_count_as_qiskit_does(num_bits, rows, seed):
    bits = BitArray.from_bool_array(np.random.default_rng(seed).random((rows, 50, num_bits)) < 0.3)
    counts = qelm.Dataset.from_counts(bits).counts
    assert counts.shape == (rows, 2**num_bits)
    for row in range(rows):
        assert {k: counts[row, k] for k in np.flatnonzero(counts[row])} == bits.get_int_counts(row)


@pytest.mark.parametrize(
    "keys", [("001", "110"), ("0 01", "1 10"), ("0x1", "0X6"), (1, 6), ("0b1", "0b110")]
)
def test_count_dictionaries_with_unequal_shots(keys):
    data = qelm.Dataset.from_counts(
        [dict(zip(keys, (1, 3), strict=True)), {keys[0]: 10}], ["0", "1"]
    )
    assert data.shots.tolist() == [4, 10]
    np.testing.assert_array_equal(data.frequencies, [[0, 0.25, 0, 0, 0, 0, 0.75, 0], np.eye(8)[1]])


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([[0.5, 0.5]], "whole numbers"),
        ([[1, -1]], r"got -1 at index \[0, 1\]"),
        ([[1, 1], [0, 0]], r"at least 1, got 0 at index \[1\]"),
        ([[1, np.nan]], "finite"),
        ([1, 2], r"shape \(states, outcomes\)"),
        ([[1, 2], [3]], "unequal length"),
        ([{"01": 1}, {"1": 1}], "same number of bits"),
        ([{"2": 1}], "bit strings"),
        ([{"01": 1, "0x1": 2}], "each outcome once"),
        ([{"01": "many"}], "row 0 for '01'"),
        ([{"1" * 40: 1}], "measured bits"),
    ],
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises(ValueError, match=message):
        qelm.Dataset(counts)


@pytest.fixture
def data():
    reservoir, states = (
        qelm.random_reservoir(1, injections=2, seed=1),
        qelm.random_states(5, seed=1),
    )
    run = qelm.run(reservoir, states, backend="fake_guadalupe", copies=2, seed=1)
    return run.replace(ids=list("abcde"), labels={"y": np.arange(5)})


@pytest.mark.parametrize("index", [slice(1, 4), [3, 0], np.arange(5) % 2 == 0, -1])
def test_indexing_keeps_rows_together(data, index):
    part, rows = data[index], np.atleast_1d(np.arange(5)[index])
    np.testing.assert_array_equal(part.counts, data.counts[rows])
    np.testing.assert_array_equal(part.states, data.states[rows])
    np.testing.assert_array_equal(part.labels["y"], rows)
    assert (part.injections, part.provenance) == (2, data.provenance)


def test_a_dataset_cannot_be_changed():
    counts = np.array([[1, 2]])
    data = qelm.Dataset(counts)
    counts[0, 0] = 9
    assert data.counts.tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="read-only"):
        data.frequencies[0, 0] = 1
    with pytest.raises(AttributeError):
        data.injections = 2


def test_a_file_keeps_everything(data, tmp_path):
    data.save(tmp_path / "data.npz")
    loaded = qelm.Dataset.load(tmp_path / "data.npz")
    for name in ("counts", "states", "ids", "copy_counts"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(data, name))
    assert (loaded.provenance, loaded.injections) == (data.provenance, 2)
    assert loaded.labels["y"].tolist() == [0, 1, 2, 3, 4]
    qelm.Dataset.from_probabilities([[0.25, 0.75]]).save(tmp_path / "data.npz")
    exact = qelm.Dataset.load(tmp_path / "data.npz")
    assert (exact.counts, exact.shots[0], exact.frequencies[0, 0]) == (None, np.inf, 0.25)


def test_a_failed_save_leaves_the_old_file(data, tmp_path, monkeypatch):
    data.save(tmp_path / "data.npz")

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        data[:2].save(tmp_path / "data.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["data.npz"]
    assert len(qelm.Dataset.load(tmp_path / "data.npz")) == 5


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "file.npz"
    writers = {
        "damaged": lambda: path.write_text("counts"),
        "other arrays": lambda: np.savez(path, counts=[[1]]),
        "allow_pickle": lambda: np.savez(path, header=np.array({}, dtype=object)),
        "holds a Reservoir": lambda: qelm.random_reservoir(1).save(path),
        "Upgrade": lambda: np.savez(path, header='{"kind": "Dataset", "version": 99}'),
    }
    for message, write in writers.items():
        write()
        with pytest.raises(ValueError, match=message):
            qelm.Dataset.load(path)
