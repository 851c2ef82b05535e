import tracemalloc

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Statevector, pauli_basis

import qelm_qiskit as qelm


@pytest.mark.parametrize("num_qubits", [1, 2])
def test_mixed_states_have_the_hilbert_schmidt_mean_purity(num_qubits):
    d = 2**num_qubits
    states = qelm.random_states(20_000, num_qubits=num_qubits, seed=1)
    assert qelm.purity(states).mean() == pytest.approx(2 * d / (d**2 + 1), abs=0.004)


def test_pure_states_are_haar_and_product_states_are_not_entangled():
    pure = qelm.random_states(20_000, num_qubits=2, kind="pure", seed=1)
    np.testing.assert_allclose(qelm.purity(pure), 1)
    assert (pure[:, 0, 0].real ** 2).mean() == pytest.approx(2 / 20, abs=0.004)
    product = qelm.random_states(20, num_qubits=2, kind="product", seed=1)
    np.testing.assert_allclose(
        qelm.purity(np.einsum("nijkj->nik", product.reshape(-1, 2, 2, 2, 2))), 1
    )


@pytest.mark.parametrize("kind", ["pure", "mixed", "product"])
def test_a_seed_fixes_the_states_whatever_their_number(kind):
    few, many = (qelm.random_states(n, num_qubits=2, kind=kind, seed=5) for n in (3, 9))
    np.testing.assert_array_equal(few, many[:3])


@pytest.mark.parametrize(("num_qubits", "count"), [(1, 6), (2, 60), (3, 1080)])
def test_stabilizer_states_are_each_fixed_by_d_paulis(num_qubits, count):
    states = qelm.stabilizer_states(num_qubits)
    values = np.abs(qelm.target_values(pauli_basis(num_qubits), states))
    assert len(np.unique(states, axis=0)) == count
    assert set(np.isclose(values, 1).sum(axis=1)) == {2**num_qubits}


def test_every_form_of_a_state_converts_alike():
    ket = Statevector.from_label("r1")
    forms = ["r1", ket, DensityMatrix(ket), ket.data, DensityMatrix(ket).data]
    for batch in [forms, ket, "r1", ket.data, np.array([ket.data] * 3), [ket.data] * 4]:
        for state in qelm.as_states(batch):
            np.testing.assert_allclose(state, DensityMatrix(ket).data, atol=1e-15)


def test_rounded_amplitudes_are_normalised():
    np.testing.assert_allclose(qelm.as_states([[0.7071, 0.7071]]), np.full((1, 2, 2), 0.5))


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (np.eye(2) / 2, "ambiguous"),
        ([], "at least one state"),
        (np.ones((2, 3)), "power of two"),
        ([[1, 1]], "normalised, but row 0"),
        ([np.eye(2) / 2, np.diag([1.5, -0.5])], "positive semidefinite, but row 1"),
        ([np.array([[0.5, 0.5], [0, 0.5]])], "Hermitian"),
        ([[np.nan, 1]], "finite"),
        (["0", "01"], "one size"),
        (["0x"], "characters"),
        ({"a": 1}, "must be an array"),
    ],
)
def test_bad_states_are_named(states, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qelm.as_states(states)


def test_an_oversized_batch_is_refused():
    with pytest.raises(ValueError, match="limit is 4 GiB"):
        qelm.random_states(10**12)


@pytest.mark.parametrize("kind", ["pure", "mixed", "product", "varied"])
def test_drawing_takes_little_more_memory_than_the_states(kind):
    tracemalloc.start()
    states = qelm.random_states(30_000, num_qubits=3, kind=kind, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * states.nbytes
    np.testing.assert_allclose(np.einsum("nii->n", states), 1)


def test_a_long_batch_is_one_stream_of_gaussian_factors():
    factors = np.random.default_rng(2).standard_normal((3000, 8, 8, 2)) @ [1, 1j]
    expected = factors @ factors.conj().swapaxes(1, 2)
    expected /= np.einsum("nii->n", expected)[:, None, None]
    np.testing.assert_allclose(qelm.random_states(3000, num_qubits=3, seed=2), expected, atol=1e-14)


def test_a_bad_state_is_found_at_the_end_of_a_long_batch():
    states = qelm.random_states(40_000, seed=1)
    states[-1] = np.diag([1.1, -0.1])
    with pytest.raises(ValueError, match="row 39999 has a negative eigenvalue"):
        qelm.purity(states)
