import numpy as np
import pytest
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

import qelm_qiskit as qelm
from tests.running.test_calibration import RESERVOIR, own_circuit


def through_a_file(data, folder):
    data.save(folder / "data.npz")
    return qelm.Dataset.load(folder / "data.npz")


@pytest.mark.parametrize(
    "options",
    [
        {"seed": np.random.SeedSequence(4)},
        {"seed": np.random.Generator(np.random.MT19937(4)), "calibration": 0.4},
        {"seed": 2**70, "backend": "aer"},
        {"seed": 4, "backend": "fake_manila", "reset_error": 0},
        {"seed": 4, "backend": "fake_guadalupe", "copies": 2},
    ],
)
@pytest.mark.parametrize("own", [True, False])
def test_a_saved_dataset_repeats_its_run_shot_for_shot(own, options, tmp_path):
    inputs = [own_circuit(1, 2), own_circuit(3, 1)] if own else qelm.random_states(3, seed=1)
    data = qelm.run(RESERVOIR, inputs, shots=500, **options).replace(labels={"x": [1, 2, 3]})
    stored = through_a_file(data, tmp_path)
    assert stored.provenance == data.provenance
    again = qelm.repeat(stored)
    assert (again.counts == data.counts).all()
    assert again.labels["x"].tolist() == [1, 2, 3]
    assert data.calibration is None or (again.calibration.counts == data.calibration.counts).all()


def test_slices_and_joins_keep_the_circuit_of_each_row(tmp_path):
    data = qelm.run(RESERVOIR, [own_circuit(1, 3), own_circuit(2, 3)], shots=None)
    mixed = through_a_file(qelm.join_datasets([data[[5, 0, 1, 3]][1:], data[4]]), tmp_path)
    reservoir, circuits = qelm.stored_experiment(mixed)
    assert (reservoir, [len(each) for each in circuits]) == (RESERVOIR, [2, 1, 1])
    np.testing.assert_allclose(qelm.repeat(mixed).frequencies, data.frequencies[[0, 1, 3, 4]])


def test_what_a_dataset_does_not_hold_must_be_given_again():
    with pytest.raises(ValueError, match="backend or sampler must be given"):
        qelm.repeat(qelm.run(RESERVOIR, ["0"], shots=5, sampler=AerSampler()))
    with pytest.raises(ValueError, match="does not hold its circuits"):
        qelm.repeat(qelm.Dataset([[1, 2]]))
    data = qelm.run(RESERVOIR, ["r"], shots=None, backend="aer", reset_error=0.2)
    again = qelm.repeat(data, backend=AerSimulator())
    np.testing.assert_allclose(again.frequencies, data.frequencies)


def test_the_users_choice_of_qubits_is_repeated(tmp_path):
    backend = FakeGuadalupeV2()
    settings = {"shots": 500, "backend": backend, "seed": 1}
    data = qelm.run(RESERVOIR, own_circuit(), initial_layout=np.array([4, 1]), **settings)
    again = qelm.repeat(through_a_file(data, tmp_path))
    assert again.provenance.ancillas == ((4,),)
    assert (again.counts == data.counts).all()
    manager = generate_preset_pass_manager(1, backend, seed_transpiler=1)
    data = qelm.run(RESERVOIR, own_circuit(), pass_manager=manager, **settings)
    with pytest.raises(ValueError, match="pass_manager must be given again"):
        qelm.repeat(data)
    assert (qelm.repeat(data, pass_manager=manager).counts == data.counts).all()
