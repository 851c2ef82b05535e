import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, pauli_basis

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.quantum.settings import IMAGES, TRANSFERS, TURN_TO_Z
from tests import oracle

ARRAYS = {
    "direct": qelm.reservoir_array(2),
    "bell": qelm.reservoir_array(2, injections=2),
    "own": qelm.reservoir_array(
        2, block=qelm.haar_reservoir(1, num_inputs=2, injections=2, seed=1)
    ),
    "mixed": qelm.ReservoirArray(
        [qelm.haar_reservoir(2, measure="nodes", seed=1), qelm.haar_reservoir(1, seed=2)],
        inputs=[[1], [0]],
    ),
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_a_block_s_record_gives_the_probabilities_of_the_circuit(array):
    source = QuantumCircuit(2)
    source.u(0.7, 0.3, 0, 0)
    source.u(2.1, -1.1, 0, 1)
    experiment = ArrayExperiment(array, qelm.Preparation(source, [0, 1]))
    circuit, settings = experiment.circuit(), array.draw_settings(1, 4, np.random.default_rng(1))
    measured = [circuit.find_bit(e.qubits[0]).index for e in circuit.data if e.name == "measure"]
    vectors = [
        [
            DensityMatrix(oracle.prepared_state(source, [q])).expectation_value(p).real
            for p in pauli_basis(1)
        ]
        for q in (0, 1)
    ]
    for codes, row in zip(settings[0], experiment.values(circuit, settings), strict=True):
        start = DensityMatrix.from_label("0" * circuit.num_qubits)
        expected = oracle.evolve(start, circuit.assign_parameters(row)).probabilities(measured)
        found = np.ones(1)
        for block in array.records:
            strings = np.ones(1)
            for injection in codes:
                for qubit in block.inputs:
                    strings = np.kron(TRANSFERS[injection[qubit]] @ vectors[qubit], strings)
            found = np.kron(block.response @ strings, found)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_bases_turn_their_axes_to_z():
    assert (IMAGES[4 * TURN_TO_Z[1:], [1, 2, 3]] == 3).all()
    codes = qelm.reservoir_array(3, bases=["XYZ", "ZIZ"]).draw_settings(
        1, 60, np.random.default_rng(1)
    )
    seen = (IMAGES[codes[0, :, 0]] == 3).argmax(axis=2)
    assert (seen[::2] == [3, 2, 1]).all() and set(seen[1::2, 1]) == {1, 2, 3}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qelm.reservoir_array(2, injections=3), "from 1 to 2"),
        (lambda: qelm.reservoir_array(2, bases=["X"]), "labels of 2 letters"),
        (lambda: qelm.reservoir_array(3, block=qelm.haar_reservoir(1, num_inputs=2)), "must fit 3"),
        (lambda: qelm.ReservoirArray([qelm.haar_reservoir(1, num_inputs=3)]), "one or two inputs"),
        (
            lambda: qelm.ReservoirArray([qelm.haar_reservoir(1)] * 2, inputs=[[0], [0]]),
            "share 0 to 1",
        ),
    ],
)
def test_bad_arrays_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
