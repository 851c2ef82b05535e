import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import qelm_qiskit as qelm
from tests.estimation.circuits import purity, quench


def own_array(injections, seed):
    """A block of two inputs that are not neighbours, and one of one."""
    blocks = [
        qelm.haar_reservoir(2, num_inputs=n, injections=injections, seed=seed) for n in (2, 1)
    ]
    return qelm.ReservoirArray(blocks, inputs=[[2, 0], [1]])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), label=st.text("XYZ", min_size=3, max_size=3), own=st.booleans())
def test_any_blocks_give_any_pauli_without_bias(seed, label, own):
    circuit, operator = (
        random_circuit(3, 3, seed=seed),
        SparsePauliOp([label, f"I{label[0]}I"], [1, -2]),
    )
    array = own_array(1, seed) if own else qelm.reservoir_array(3)
    data = qelm.run(array, qelm.Preparation(circuit, range(3)), shots=100_000, seed=seed)
    value, error = qelm.train(data, operator).predict(data, return_std=True)
    assert (
        abs(value[0] - Statevector(circuit).expectation_value(operator).real) < 4.5 * error[0] < 1
    )


@pytest.mark.parametrize("qubits", [[0], [1], [2], [0, 2]])
def test_random_blocks_give_purities(qubits):
    circuit = quench(4, 3)
    data = qelm.run(own_array(2, 1), qelm.Preparation(circuit, range(3)), shots=200_000, seed=1)
    value, error = qelm.train(data, qelm.subsystem(qelm.purity, qubits)).predict(
        data, return_std=True
    )
    assert abs(value[0] - purity(circuit, qubits)) < 4 * error[0] < 0.3


def test_error_bars_allow_for_repeated_settings():
    """With a weak block, most of the error comes from which settings were drawn."""
    array = qelm.reservoir_array(2, block=qelm.haar_reservoir(1, seed=1), settings=32)
    circuit = quench(2, 2)
    data = qelm.run(
        array, qelm.Preparation(circuit, [0, 1], np.empty((200, 0))), shots=3200, seed=1
    )
    values, errors = qelm.train(data, "ZZ").predict(data, return_std=True)
    assert values.std() / np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=0.2)


def test_error_bars_include_the_calibration():
    circuit, scores = quench(3, 3), []
    inputs, array = (
        qelm.Preparation(circuit, range(3)),
        qelm.reservoir_array(3, block=qelm.haar_reservoir(2, injections=2, seed=3)),
    )
    for seed in range(60):
        data = qelm.run(array, inputs, shots=40_000, calibration=0.1, seed=seed)
        value, error = qelm.train(data, qelm.subsystem(qelm.purity, [0, 1])).predict(
            data, return_std=True
        )
        scores.append((value[0] - purity(circuit, [0, 1])) / error[0])
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.3)


def test_a_row_depends_on_no_other_and_a_saved_readout_agrees(tmp_path):
    inputs = [qelm.Preparation(quench(3, steps), range(3)) for steps in (1, 2, 3)]
    data = qelm.run(qelm.reservoir_array(3, injections=2), inputs, seed=1)
    readout = qelm.train(data, [qelm.mutual_information([0], [2]), qelm.purity])
    readout.save(tmp_path / "model.npz")
    values, errors = qelm.Readout.load(tmp_path / "model.npz").predict(data[1], return_std=True)
    np.testing.assert_allclose(
        [values[0], errors[0]], np.array(readout.predict(data, return_std=True))[:, 1]
    )


def test_labels_are_learned_from_the_local_features_of_a_wide_state():
    circuit, field = quench(30, 0), Parameter("field")
    circuit.ry(field, range(30))
    for qubit in range(0, 29, 2):
        circuit.cz(qubit, qubit + 1)
    fields = np.random.default_rng(1).uniform(0.2, 1.4, 50)
    data = qelm.run(
        qelm.reservoir_array(30), qelm.Preparation(circuit, range(30), fields), shots=512, seed=1
    )
    readout = qelm.train(data[:35], fields[:35])
    values, errors = readout.predict(data[35:], return_std=True)
    assert np.mean((values - fields[35:]) ** 2) < 0.01 * fields.var()
    assert (abs(values - fields[35:]) < 4 * errors).all()


@pytest.mark.parametrize("qubits", [[1], [0, 3], [0, 1, 2]])
def test_one_copy_gives_purities_without_bias(qubits):
    circuit = quench(4, 2)
    inputs = qelm.Preparation(circuit, range(4), np.empty((100, 0)))
    data = qelm.run(qelm.reservoir_array(4), inputs, shots=1024, seed=3)
    readout = qelm.train(data, [qelm.subsystem(qelm.purity, qubits), "IXZI"])
    values, bars = (part[:, 0] for part in readout.predict(data, return_std=True))
    errors = values - purity(circuit, qubits)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))
    # The scatter of 100 rows is known to 7%, and the bars of small Paulis err on the safe side.
    assert 0.75 < np.sqrt(np.mean(bars**2)) / errors.std() < 1.6


def test_error_bars_cover_what_a_poor_reset_does_to_an_entangled_qubit():
    circuit = quench(2, 3)
    inputs, array = qelm.Preparation(circuit, [0]), qelm.reservoir_array(1, injections=2)
    data = qelm.run(array, inputs, shots=400_000, backend="aer", reset_error=0.08, seed=1)
    value, error = qelm.train(data, qelm.purity).predict(data, return_std=True)
    assert 0.5 < abs(value[0] - purity(circuit, [0])) / error[0] < 1.5


def test_error_bars_include_the_resets_that_leave_a_mixed_subsystem_as_it_is():
    circuit = QuantumCircuit(4)
    circuit.h([0, 1])
    circuit.cx([0, 1], [2, 3])
    inputs = qelm.Preparation(circuit, [0, 1])
    result = qelm.estimate(
        inputs, qelm.purity, shots=500_000, backend="aer", reset_error=0.03, seed=1
    )
    assert abs(result.values[0] - 0.25) < 1.96 * result.errors[0] < 0.05


def test_data_for_purities_say_that_they_hold_no_paulis():
    data = qelm.estimate(quench(2, 1), qelm.purity, shots=256, seed=1).data
    with pytest.warns(qelm.QELMWarning, match="sees no Paulis"):
        assert np.isnan(qelm.train(data, "ZI").predict(data))
