from dataclasses import fields
from pathlib import Path

import numpy as np

import qelm_qiskit as qelm

FOLDER = Path(__file__).parents[1] / "formats"


def test_a_record_of_version_1_gains_todays_fields():
    record = qelm.Dataset.load(FOLDER / "dataset_v1.npz").provenance
    assert (record.num_inputs, record.noisy, record.reset_error) == (1, True, "readout error")
    assert (record.ancillas, record.details["ancillas"]) == (((14,), (0,)), [[14], [0]])
    assert record.executions == qelm.Dataset.load(FOLDER / "dataset_v1.npz").shots.sum() / 2
    assert qelm.Provenance.from_json(record.to_json()) == record


def test_a_dataset_of_version_2_opens_whole():
    data = qelm.Dataset.load(FOLDER / "dataset_v2.npz")
    assert data.counts.tolist() == [[91, 208, 95, 206], [39, 242, 103, 216]]
    assert data.calibration.copy_counts.shape == (2, 16, 4)
    np.testing.assert_allclose(data.calibration.flips, [[0.00064866], [0.02042268]], atol=1e-8)
    record = data.provenance
    assert (record.seed, record.executions, record.preparation.kind) == (3, 2820, "own")
    assert data.layout.preparation_time == record.preparation.seconds > 0
    reservoir, circuits = qelm.stored_experiment(data)
    assert reservoir.fingerprint == record.reservoir
    np.testing.assert_allclose([each.states[0] for each in circuits], data.states, atol=1e-12)


def test_the_format_has_an_entry_for_every_field():
    stored = qelm.Provenance("fingerprint", "ideal").to_json()
    assert {field.name for field in fields(qelm.Provenance)} <= set(stored)
