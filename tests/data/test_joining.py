import copy

import numpy as np
import pytest

import qelm_qiskit as qelm
from tests.running.test_calibration import RESERVOIR, own_circuit


def measure(seed, reservoir=RESERVOIR, **options):
    return qelm.run(reservoir, ["0", "r"], seed=seed, **{"calibration": True, **options})


def test_rows_follow_each_other_and_each_calibration_counts_once():
    first, second = measure(1).replace(labels={"x": [1, 2]}), measure(2, shots=100)
    joined = qelm.join_datasets([qelm.join_datasets([first[0], second]), first[1]])
    assert (joined.counts == np.r_[first.counts[:1], second.counts, first.counts[1:]]).all()
    np.testing.assert_array_equal(joined.labels["x"], [1, np.nan, np.nan, 2])
    np.testing.assert_allclose(joined.states, qelm.as_states(["0", "0", "r", "r"]))
    assert (joined.calibration.counts == first.calibration.counts + second.calibration.counts).all()
    record = joined.provenance
    assert record.executions == first.provenance.executions + second.provenance.executions
    assert (record.seed, record.shots) == (None, None)
    with pytest.raises(ValueError, match="count twice"):
        qelm.join_datasets([joined, qelm.join_datasets([second, measure(3)])])


@pytest.mark.parametrize("shots", [(3, 3), (3, 10**5), (100, 10**5), (10**5, 10**5)])
def test_shot_noise_is_not_taken_for_drift(shots):
    runs = [measure(seed, shots=shots[seed % 2]) for seed in range(12)]
    assert all(len(qelm.join_datasets(runs[i : i + 2])) == 4 for i in range(11))


def test_drift_between_calibrations_is_refused():
    noisy = measure(2, backend="aer", reset_error=0.1, shots=10**4)
    first = measure(1, shots=10**4)
    with pytest.raises(ValueError, match="calibrations differ"):
        qelm.join_datasets([first, first.replace(calibration=noisy.calibration)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reservoir": qelm.random_reservoir(1, injections=2, seed=9)}, "another reservoir"),
        ({"calibration": False}, "no calibration"),
        ({"shots": None}, "exact=True"),
        ({"backend": "fake_manila"}, "other physical qubits"),
        ({"backend": "aer", "reset_error": 0.1}, "noisy=True"),
    ],
)
def test_other_measurements_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        qelm.join_datasets([measure(1), measure(2, **options)])


def test_runs_on_a_device_join_only_with_equal_waits():
    settings = {"shots": 100, "backend": "fake_manila"}
    slow = qelm.run(RESERVOIR, own_circuit(5), seed=1, **settings)
    quick = qelm.run(RESERVOIR, own_circuit(1), seed=2, layout=list(slow.layout), **settings)
    with pytest.raises(ValueError, match="another wait"):
        qelm.join_datasets([slow, quick])
    patient = qelm.repeat(quick, layout=slow.layout)
    assert qelm.join_datasets([slow, patient]).layout.preparation_time > 0


def test_a_dataset_and_its_record_are_frozen_and_can_be_copied():
    options = {"execution": {"rep_delay": 3e-4}}
    data = measure(1, backend="fake_manila", options=options).replace(labels={"x": [1, 2]})
    for mapping in (data.labels, data.provenance.versions, data.provenance.options["execution"]):
        with pytest.raises(TypeError, match="frozen"):
            mapping["x"] = [1, 2, 3]
    with pytest.raises(AttributeError, match="frozen"):
        data.layout.purified = True
    data.provenance.details["options"].clear()
    twin = copy.deepcopy(data)
    assert twin.provenance.options == options
    assert repr(twin.layout) == repr(data.layout)
    assert f"preparation_time={data.layout.preparation_time}, purified=False" in repr(data.layout)
