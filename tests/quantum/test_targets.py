import numpy as np
import pytest
from qiskit import quantum_info
from qiskit.quantum_info import DensityMatrix, Operator, Pauli, SparsePauliOp, random_statevector

import qelm_qiskit as qelm
from qelm_qiskit.quantum.targets import target_degrees

STATES = qelm.random_states(5, num_qubits=2, seed=3)


def test_targets_agree_with_qiskit():
    operator = SparsePauliOp(["XY", "ZI"], [0.3, -1.2])
    ket = random_statevector(4, seed=1)
    targets = [
        "YZ",
        Pauli("-IY"),
        operator,
        Operator(operator),
        qelm.purity,
        qelm.fidelity(ket),
        qelm.power_trace(operator, 3),
        lambda states: states[:, 0, 1].imag,
    ]
    for state, values in zip(STATES, qelm.target_values(targets, STATES), strict=True):
        rho = DensityMatrix(state)
        expected = [
            rho.expectation_value(Pauli("YZ")),
            -rho.expectation_value(Pauli("IY")),
            rho.expectation_value(operator),
            rho.expectation_value(operator),
            rho.purity(),
            ket.data.conj() @ state @ ket.data,
            np.trace(operator.to_matrix() @ state @ state @ state),
            state[0, 1].imag,
        ]
        np.testing.assert_allclose(values, expected, atol=1e-12)


def test_a_list_adds_an_axis():
    assert qelm.target_values("XX", STATES).shape == (5,)
    assert qelm.target_values(["XX"], STATES).shape == (5, 1)
    assert qelm.target_values(qelm.pauli_labels(2), STATES).shape == (5, 15)
    assert qelm.target_values([1, 2, 3, 4, 5], STATES).shape == (5,)


def test_a_witness_is_negative_only_for_entanglement():
    ket = np.array([0.8, 0, 0, 0.6j])
    witness = qelm.witness(ket)
    assert witness([ket]) == pytest.approx(0.64 - 1)
    assert witness(["00"]) == pytest.approx(0)
    assert witness(qelm.random_states(2000, num_qubits=2, kind="product", seed=1)).min() >= 0
    w_state = np.array([0, 1, 1, 0, 1, 0, 0, 0]) / np.sqrt(3)
    assert qelm.witness(w_state)([w_state]) == pytest.approx(2 / 3 - 1)
    with pytest.raises(ValueError, match="entangled"):
        qelm.witness("0+")


def test_degrees_are_found_for_any_function():
    targets = ["X", qelm.purity, qelm.power_trace("Z", 7), qelm.power_trace("I", 3)]
    assert list(target_degrees(targets, 1)) == [1, 2, 7, 2]
    assert target_degrees(lambda s: np.sqrt(1 - qelm.purity(s)), 1) == np.inf


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("X", "acts on 1 qubit"),
        ("purty", "Pauli label"),
        (SparsePauliOp("XY", 1j), "Hermitian"),
        (np.eye(4), "always means labels"),
        (np.full(5, np.nan), "finite"),
        (lambda states: np.ones(3), "one row per state"),
        (lambda states: states[:, 0, 1], "must be real"),
        ([], "at least one"),
        (None, "must be a function"),
    ],
)
def test_bad_targets_are_named(target, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.target_values(target, STATES)


@pytest.mark.parametrize("kind", ["varied", "product"])
def test_measures_of_entanglement_agree_with_qiskit(kind):
    states = qelm.random_states(12, num_qubits=3, kind=kind, seed=1)
    pairs = [quantum_info.partial_trace(state, [1]) for state in states]
    expected = {
        qelm.subsystem(qelm.concurrence, [2, 0]): [*map(quantum_info.concurrence, pairs)],
        qelm.subsystem(quantum_info.concurrence, [0, 2]): [*map(quantum_info.concurrence, pairs)],
        qelm.subsystem(qelm.renyi_entropy, [0, 2]): [-np.log2(p.purity().real) for p in pairs],
        qelm.subsystem("XZ", [2, 0]): [
            p.expectation_value(SparsePauliOp("ZX")).real for p in pairs
        ],
        qelm.negativity: [
            quantum_info.negativity(quantum_info.DensityMatrix(s), [0]) for s in states
        ],
    }
    for target, values in expected.items():
        np.testing.assert_allclose(qelm.target_values(target, states), values, atol=1e-6)


def test_varied_states_have_every_rank_and_purity():
    states = qelm.random_states(1000, num_qubits=3, kind="varied", seed=1)
    assert set(np.linalg.matrix_rank(states, 1e-10)) == set(range(1, 9))
    assert np.histogram(qelm.purity(states).clip(0, 1), 7, (0.125, 1))[0].all()
