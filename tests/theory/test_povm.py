from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Operator,
    Pauli,
    SparsePauliOp,
    random_hermitian,
    random_quantum_channel,
)

import qelm_qiskit as qelm
from qelm_qiskit import EffectivePOVM
from tests import oracle

STATES = qelm.random_states(20, seed=1)
SIX_PAULI_OUTCOMES = qelm.stabilizer_states(1) / 3
TRINE = [
    (np.eye(2) + np.cos(angle) * Pauli("Z").to_matrix() + np.sin(angle) * Pauli("X").to_matrix())
    / 3
    for angle in (0.3, 0.3 + 2 * np.pi / 3, 0.3 + 4 * np.pi / 3)
]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(1, 2), st.integers(1, 3), st.sampled_from(["all", "nodes"]), st.integers(0, 2**31)
)
def test_elements_are_a_povm_on_the_copies(inputs, injections, measure, seed):
    reservoir = qelm.haar_reservoir(
        2, num_inputs=inputs, injections=injections, measure=measure, seed=seed
    )
    povm, states = (
        qelm.effective_povm(reservoir),
        qelm.random_states(1, num_qubits=inputs, seed=seed),
    )
    elements = povm.elements
    np.testing.assert_allclose(elements.sum(axis=0), np.eye(2 ** (inputs * injections)), atol=1e-12)
    assert np.linalg.eigvalsh(elements).min() > -1e-12
    copies, expected = (
        reduce(np.kron, [states[0]] * injections),
        oracle.probabilities(reservoir, states),
    )
    np.testing.assert_allclose(np.einsum("bij,ji->b", elements, copies), expected[0], atol=1e-12)
    np.testing.assert_allclose(povm.probabilities(states), expected, atol=1e-12)


@pytest.mark.parametrize(("injections", "linear"), [(1, True), (2, False)])
def test_probabilities_are_linear_for_one_injection_only(injections, linear):
    reservoir = qelm.haar_reservoir(3, injections=injections, seed=1)
    a, b, mixture = qelm.run(
        reservoir, [STATES[0], STATES[1], 0.3 * STATES[0] + 0.7 * STATES[1]], shots=None
    ).frequencies
    assert np.allclose(mixture, 0.3 * a + 0.7 * b, rtol=0, atol=1e-12) == linear


@pytest.mark.parametrize(
    ("nodes", "injections", "rank"), [(1, 1, 2), (2, 1, 4), (3, 2, 8), (4, 2, 10)]
)
def test_rank_is_limited_by_outcomes_and_by_eq_28(nodes, injections, rank):
    povm = qelm.effective_povm(
        qelm.haar_reservoir(nodes, injections=injections, measure="nodes", seed=1)
    )
    assert povm.dimension == qelm.polynomial_dimension(1, injections) == {1: 4, 2: 10}[injections]
    assert povm.rank == rank
    assert povm.informationally_complete == (rank == povm.dimension)


@pytest.mark.filterwarnings("ignore:Cannot learn")
@pytest.mark.parametrize("tilt", [0, 1e-4, 0.5])
def test_an_observable_is_learnable_exactly_when_it_is_in_the_span(tilt):
    povm, target = (
        EffectivePOVM.from_elements(TRINE),
        SparsePauliOp(["I", "X", "Z", "Y"], [2, 0.6, -0.8, tilt]),
    )
    data = qelm.Dataset.from_probabilities(np.einsum("bij,nji->nb", TRINE, STATES).real, STATES)
    learned = qelm.train(data, target).held_out_mse < 1e-20
    assert povm.can_learn(target) == learned == (tilt == 0)
    assert povm.can_learn(target, tolerance=1e-3) == (tilt < 1e-3)
    assert povm.out_of_reach(target) == pytest.approx(tilt / np.hypot(1, tilt), rel=0.05, abs=1e-12)


def test_polynomial_targets_need_injections_and_outcomes():
    def povm(nodes, injections):
        return qelm.effective_povm(qelm.haar_reservoir(nodes, injections=injections, seed=1))

    cubic = qelm.power_trace("X", 3)
    assert povm(3, 2).can_learn(["X", qelm.purity])
    assert povm(4, 3).can_learn(cubic)
    assert not povm(4, 2).can_learn(cubic)
    assert not povm(2, 2).can_learn(qelm.purity)
    assert not povm(4, 3).can_learn(lambda states: np.sqrt(1 - qelm.purity(states)))
    assert povm(4, 1).out_of_reach(qelm.purity) == pytest.approx(1, abs=0.01)
    assert povm(4, 1).can_learn(cubic, qelm.random_states(50, kind="pure", seed=1))
    assert qelm.fewest_nodes(qelm.purity) == 3
    assert qelm.fewest_nodes(cubic) == 4
    assert [qelm.fewest_nodes("X", injections=n, measure="nodes") for n in (1, 9, 10)] == [2, 8, 9]
    with pytest.raises(ValueError, match="at least 2, got 1"):
        qelm.fewest_nodes(qelm.purity, injections=1)


def test_errors_are_predicted_for_the_states_given():
    povm = qelm.effective_povm(qelm.random_reservoir(2, injections=2, seed=1))
    real = qelm.random_states(100, seed=1).real
    assert (povm.can_learn(qelm.purity, real), povm.can_learn(qelm.purity)) == (True, False)
    assert povm.predicted_mse(qelm.purity, real, shots=10**12) < 1e-8


def test_a_swap_test_learns_purity_with_two_outcomes_at_its_known_error():
    swap = np.eye(4)[[0, 2, 1, 3]]
    povm = EffectivePOVM.from_elements(
        [(np.eye(4) + swap) / 2, (np.eye(4) - swap) / 2], injections=2
    )
    assert povm.can_learn(qelm.purity)
    np.testing.assert_allclose(povm.weights(qelm.purity), [1, -1])
    limit = np.mean(1 - qelm.purity(STATES) ** 2)
    assert povm.predicted_mse(qelm.purity, STATES, shots=100) == pytest.approx(limit / 100)
    assert povm.shots_needed(qelm.purity, STATES, error=0.01) == np.ceil(limit / 1e-4)


def test_a_channel_and_a_povm():
    channel = random_quantum_channel(2, 3, seed=1)
    rotation = np.linalg.qr(random_hermitian(5, seed=2).data)[0][:, :3]
    elements = [np.outer(row.conj(), row) for row in rotation]
    outputs = [DensityMatrix(state).evolve(channel).data for state in STATES]
    found = EffectivePOVM.from_channel(channel, elements).probabilities(STATES)
    np.testing.assert_allclose(found, np.einsum("bij,nji->nb", elements, outputs), atol=1e-12)
    found = EffectivePOVM.from_channel(channel).probabilities(STATES)
    np.testing.assert_allclose(found, np.einsum("nii->ni", outputs), atol=1e-12)


def test_the_canonical_dual_of_pauli_measurements_is_the_classical_shadow():
    povm = EffectivePOVM.from_elements(SIX_PAULI_OUTCOMES)
    np.testing.assert_allclose(
        povm.dual("canonical"), 9 * SIX_PAULI_OUTCOMES - np.eye(2), atol=1e-12
    )
    np.testing.assert_allclose(
        povm.frame_operator, np.diag([1 / 3, 1 / 9, 1 / 9, 1 / 9]), atol=1e-12
    )
    pure = qelm.random_states(10, kind="pure", seed=1)
    assert povm.predicted_mse(list("XYZ"), pure, shots=1, kind="canonical") == pytest.approx(
        3 - 1 / 3
    )


def test_duals_reconstruct_and_their_predicted_errors_come_true():
    reservoir = qelm.random_reservoir(3, seed=4)
    povm, states = qelm.effective_povm(reservoir), qelm.random_states(5000, seed=2)
    operator = random_hermitian(2, seed=3)
    frequencies, true = (
        qelm.run(reservoir, states, shots=50, seed=1).frequencies,
        qelm.target_values(operator, states),
    )
    predicted = {}
    for kind in ("canonical", "minimum_variance"):
        dual, weights = povm.dual(kind), povm.weights(operator, kind)
        np.testing.assert_allclose(
            np.tensordot(povm.probabilities(STATES), dual, 1), STATES, atol=1e-10
        )
        np.testing.assert_allclose(weights, np.einsum("bij,ji->b", dual, operator.data), atol=1e-10)
        predicted[kind] = povm.predicted_mse(operator, states, shots=50, kind=kind)
        assert np.mean((frequencies @ weights - true) ** 2) == pytest.approx(
            predicted[kind], rel=0.07
        )
    assert predicted["minimum_variance"] < predicted["canonical"]


def test_a_povm_is_estimated_from_counts():
    reservoir = qelm.haar_reservoir(4, injections=2, seed=1)
    true, states = qelm.effective_povm(reservoir), qelm.random_states(300, seed=1)
    for shots, tolerance in [(None, 1e-12), (100_000, 1e-3)]:
        found = EffectivePOVM.from_data(qelm.run(reservoir, states, shots=shots, seed=1))
        np.testing.assert_allclose(found.elements, true.elements, rtol=0, atol=tolerance)
        assert found.can_learn(qelm.purity)
    with pytest.warns(qelm.QELMWarning, match="span only 9 of 10"):
        EffectivePOVM.from_data(
            qelm.run(reservoir, qelm.random_states(50, kind="pure", seed=1), seed=1)
        )


def test_shot_noise_does_not_pass_for_rank():
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 1)
    circuit.cx(0, 1)
    circuit.h(2)
    found = EffectivePOVM.from_data(
        qelm.run(qelm.Reservoir(circuit), qelm.random_states(200, seed=1), seed=1)
    )
    assert (found.rank, found.can_learn("Z"), found.can_learn("X")) == (2, True, False)


def test_bad_requests_are_named():
    trine = EffectivePOVM.from_elements(TRINE)
    for message, call in {
        "add up to the identity": lambda: EffectivePOVM.from_elements(TRINE[:2]),
        "element 1 is not": lambda: EffectivePOVM.from_elements(
            [np.diag([2, 1]), np.diag([-1, 0])]
        ),
        "got dimension 3": lambda: EffectivePOVM.from_elements([np.eye(3)]),
        "keep the trace": lambda: EffectivePOVM.from_channel(Operator(np.eye(2) / 2)),
        "known states": lambda: EffectivePOVM.from_data(qelm.Dataset([[1, 2]])),
        "out of reach at any shots": lambda: trine.shots_needed("Y", error=0.01),
        "kind must be one of": lambda: trine.dual("best"),
        "limit is 4 GiB": lambda: (
            qelm.effective_povm(qelm.random_reservoir(1, injections=15)).elements
        ),
        "Computing the effective POVM": lambda: qelm.effective_povm(
            qelm.random_reservoir(16, injections=12)
        ),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
