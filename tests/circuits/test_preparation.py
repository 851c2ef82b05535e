import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate, real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector, partial_trace
from qiskit.synthesis import LieTrotter
from scipy.linalg import expm

import qelm_qiskit as qelm
from qelm_qiskit.circuits.preparation import prepare_states
from tests import oracle


def assert_prepares(states):
    preparation = prepare_states(states)
    ancillas = range(len(preparation.qubits), preparation.circuit.num_qubits)
    for state, row in zip(states, preparation.values, strict=True):
        made = partial_trace(Statevector(preparation.circuit.assign_parameters(row)), ancillas)
        np.testing.assert_allclose(made.data, state, rtol=0, atol=1e-10)
    return preparation.circuit


@pytest.mark.parametrize(
    ("num_qubits", "kind", "cx"),
    [
        (1, "pure", 0),
        (2, "pure", 1),
        (3, "pure", 3),
        (4, "pure", 7),
        (1, "mixed", 1),
        (2, "mixed", 5),
        (3, "mixed", 26),
    ],
)
def test_random_states_take_few_gates(num_qubits, kind, cx):
    circuit = assert_prepares(qelm.random_states(4, num_qubits=num_qubits, kind=kind, seed=2))
    assert circuit.count_ops().get("cx", 0) == cx
    assert circuit.num_qubits == num_qubits * (1 if kind == "pure" else 2)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(1, 8), st.floats(-13, -3), st.integers(0, 2**32))
def test_nearly_sparse_and_rank_deficient_states(num_qubits, rank, exponent, seed):
    rng = np.random.default_rng(seed)
    shape = (3, 2**num_qubits, rank)
    factors = (rng.normal(size=shape) + 1j * rng.normal(size=shape)) * rng.choice(
        [1, 10**exponent], shape
    )
    factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
    assert_prepares(factors @ factors.conj().swapaxes(1, 2))


@pytest.mark.parametrize("num_qubits", [1, 2, 3])
def test_degenerate_states_and_their_close_neighbours(num_qubits):
    rng = np.random.default_rng(0)
    d = 2**num_qubits
    pure = rng.choice(qelm.stabilizer_states(num_qubits), 16)
    states = np.concatenate([pure[:4], (pure[4:10] + pure[10:]) / 2, np.eye(d)[None] / d])
    nudge = rng.normal(size=states.shape) + 1j * rng.normal(size=states.shape)
    nudge *= np.logspace(-10, -3, len(states))[:, None, None]
    turns = expm(nudge - nudge.conj().swapaxes(1, 2))
    assert_prepares(np.concatenate([states, turns @ states @ turns.conj().swapaxes(1, 2)]))


@pytest.mark.parametrize("qubits", [[1], [2, 0], [0, 1, 2]])
def test_a_users_circuit_gives_its_reduced_states(qubits):
    circuit = zz_feature_map(3, reps=1).compose(real_amplitudes(3, reps=1))
    circuit.crx(circuit.parameters[0] / 2, 2, 0)
    circuit.reset(1)
    circuit.cry(0.8, 0, 1)
    values = np.random.default_rng(1).uniform(0, 3, (3, circuit.num_parameters))
    expected = [oracle.prepared_state(circuit.assign_parameters(row), qubits) for row in values]
    np.testing.assert_allclose(
        qelm.Preparation(circuit, qubits, values).states, expected, atol=1e-12
    )


def test_only_the_past_of_the_fed_qubits_is_simulated():
    circuit = QuantumCircuit(60)
    circuit.h(0)
    for qubit in range(59):
        circuit.cx(qubit, qubit + 1)
    assert qelm.purity(qelm.Preparation(circuit, [0]).states) == pytest.approx(0.5)
    assert qelm.purity(qelm.Preparation(circuit, [58, 59]).states) == pytest.approx(0.5)
    assert qelm.Preparation(circuit, range(40, 60)).states is None


def test_values_by_name_ignore_the_order_of_parameters():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("x2"), 0)
    circuit.rz(Parameter("x10"), 0)
    by_name = qelm.Preparation(circuit, [0], {"x2": [0.1, 0.2], "x10": [1.0, 2.0]})
    np.testing.assert_array_equal(by_name.values, [[1.0, 0.1], [2.0, 0.2]])


@pytest.mark.parametrize(
    ("qubits", "values", "message"),
    [
        ([2], [[0] * 4], "from 0 to 1"),
        ([0, 0], [[0] * 4], "different"),
        ([0], None, r"shape \(inputs, 4\)"),
        ([0], np.zeros((0, 4)), "at least one row"),
        ([0], [[np.nan] * 4], "finite"),
    ],
)
def test_bad_preparations_are_named(qubits, values, message):
    with pytest.raises(ValueError, match=message):
        qelm.Preparation(real_amplitudes(2, reps=1), qubits, values)


def test_a_preparations_circuit_cannot_be_changed():
    inputs = qelm.Preparation(real_amplitudes(1, reps=0), [0], [0.0, np.pi])
    inputs.circuit.x(0)
    assert "x" not in inputs.circuit.count_ops()
    assert inputs.states[:, 0, 0].real == pytest.approx([1, 0])
    assert inputs[1].states[:, 0, 0].real == pytest.approx([0])


def test_the_evolution_of_a_chain_joins_only_neighbours():
    links = [(q, q + 1) for q in (0, 2, 4, 6, 1, 3, 5)]
    terms = [(2 * letter, link, 1.0) for link in links for letter in "XYZ"]
    heisenberg, circuit = SparsePauliOp.from_sparse_list(terms, 8), QuantumCircuit(8)
    gate = PauliEvolutionGate(heisenberg, Parameter("t"), synthesis=LieTrotter(reps=2))
    circuit.append(gate, range(8))
    plain = qelm.Preparation(circuit, range(8), [0.3]).circuit
    wires = {tuple(sorted(plain.find_bit(q).index for q in each.qubits)) for each in plain.data}
    assert {each for each in wires if len(each) > 1} == set(links)


@pytest.mark.filterwarnings("error")
def test_only_a_likely_slip_warns_of_idle_qubits():
    neel = QuantumCircuit(6)
    neel.x([0, 2, 4])
    assert qelm.Preparation(neel, range(3)).qubits == (0, 1, 2)
    with pytest.warns(qelm.QELMWarning, match="never touches qubit 1,"):
        qelm.Preparation(neel, [1])
    neel.cx(2, 4)
    with pytest.warns(qelm.QELMWarning, match="never touches qubit 1,"):
        qelm.Preparation(neel, range(3))
