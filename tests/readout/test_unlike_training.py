"""Test data that are unlike the training data in a way that the records show."""

import numpy as np
import pytest
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qelm_qiskit as qelm

MIXED = qelm.random_states(300, seed=1)
PURE = qelm.random_states(300, kind="pure", seed=2)


@pytest.mark.parametrize("method", ["auto", "bayes", "ridge"])
@pytest.mark.parametrize(
    ("injections", "family"), [(2, PURE), (1, MIXED.real)], ids=["pure", "real"]
)
def test_states_outside_the_trained_family_get_no_number(injections, family, method):
    reservoir = qelm.haar_reservoir(3, injections=injections, seed=1)
    training = qelm.run(reservoir, family[:200], shots=10**5, seed=1)
    readout = qelm.train(training, "X", method=method)
    test = qelm.run(reservoir, [*family[200:], *(0.9 * PURE[:50] + 0.1 * MIXED[:50])], seed=2)
    with pytest.warns(qelm.QELMWarning, match="50 of these rows lie outside the span"):
        values, errors = readout.predict(test, return_std=True)
    assert np.isnan([values[100:], errors[100:]]).all()
    np.testing.assert_allclose(
        readout.predict(test[:100], return_std=True), [values[:100], errors[:100]]
    )
    assert (
        np.mean(abs(values[:100] - qelm.target_values("X", family[200:])) < 1.96 * errors[:100])
        > 0.85
    )


@pytest.mark.parametrize("digits", [4, 16])
@pytest.mark.parametrize(("rows", "reason"), [(60, "so few"), (120, "outside"), (300, "outside")])
def test_a_bell_state_gets_no_number_from_product_states(rows, reason, digits):
    reservoir = qelm.haar_reservoir(6, num_inputs=2, injections=2, seed=1)
    states = qelm.random_states(rows + 50, num_qubits=2, kind="product", seed=3)
    data = qelm.run(reservoir, states, seed=1).replace(states=states.round(digits))
    readout = qelm.train(data[:rows], qelm.witness())
    bell = qelm.run(reservoir, [np.array([1, 0, 0, 1]) / np.sqrt(2)], seed=2)
    with pytest.warns(qelm.QELMWarning, match=reason):
        assert np.isnan(readout.predict(bell)).all()
    if reason == "outside":
        assert np.isfinite(readout.predict(data[rows:])).all()
    else:
        with pytest.warns(qelm.QELMWarning, match=reason):
            assert np.isnan(readout.predict(bell.frequencies)).all()


def test_states_of_another_size_are_refused():
    data = qelm.run(qelm.haar_reservoir(3, injections=2, seed=1), PURE, seed=1)
    other = qelm.Dataset(data.counts, qelm.random_states(300, num_qubits=2, seed=1))
    with pytest.raises(ValueError, match="size of the training states, got states of 2 qubit"):
        qelm.train(data, "X").predict(other)


def test_a_saved_readout_from_pure_states_warns_about_unknown_ones(tmp_path):
    data = qelm.run(qelm.haar_reservoir(3, injections=2, seed=1), PURE, shots=1000, seed=1)
    qelm.train(data.replace(states=PURE.round(4)), "X").save(tmp_path / "readout.npz")
    with pytest.warns(qelm.QELMWarning, match="only for inputs of their kind"):
        qelm.Readout.load(tmp_path / "readout.npz").predict(qelm.Dataset(data.counts))


@pytest.mark.parametrize("through_folder", [False, True])
def test_a_layout_prepares_pure_states_as_it_did_mixed_ones(through_folder, tmp_path):
    reservoir = qelm.random_reservoir(2, seed=1)
    options = {"shots": 10**5, "backend": FakeManilaV2(), "seed": 1}
    both = qelm.run(reservoir, [*PURE[:10], *MIXED[:60]], **options)
    both.save(tmp_path / "both.npz")
    layout = qelm.Dataset.load(tmp_path / "both.npz").layout
    folder = {"folder": tmp_path / "run", "max_seconds": 10**4} if through_folder else {}
    again = qelm.run(reservoir, PURE[:10], layout=layout, **options, **folder)
    assert again.provenance.details["ancillas"] == both.provenance.details["ancillas"] != [[]]
    np.testing.assert_allclose(again.frequencies, both.frequencies[:10], atol=0.01)


def test_pure_states_prepared_without_the_ancillas_need_calibration():
    reservoir, targets = qelm.haar_reservoir(1, seed=1), ["X", "Y", "Z"]
    options = {"shots": 10**6, "backend": FakeManilaV2(), "seed": 1}
    training = qelm.run(reservoir, MIXED, **options)
    readout, true = qelm.train(training, targets), qelm.target_values(targets, PURE)
    options["layout"] = list(training.layout)
    with pytest.raises(ValueError, match=r"other noise.*calibration=True"):
        readout.predict(qelm.run(reservoir, PURE, **options))
    calibrated = qelm.run(reservoir, PURE, calibration=True, **options)
    values, errors = readout.predict(calibrated, return_std=True)
    assert np.mean(abs(values - true) < 1.96 * errors) > 0.9


def test_another_reset_error_is_refused():
    reservoir = qelm.haar_reservoir(3, injections=2, seed=1)
    readout = qelm.train(qelm.run(reservoir, MIXED, seed=1), "Z")
    readout.predict(qelm.run(reservoir, MIXED[:9], backend=AerSimulator(), seed=2))
    other = qelm.run(reservoir, MIXED[:9], backend=AerSimulator(), reset_error=0.02, seed=2)
    with pytest.raises(ValueError, match="another reset_error"):
        readout.predict(other)
