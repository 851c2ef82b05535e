import warnings

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qelm_qiskit as qelm
from qelm_qiskit.circuits.digest import circuit_digest
from tests import oracle

READ_INPUT = qelm.Reservoir(QuantumCircuit(2))
STATES = qelm.random_states(3, seed=1)


@pytest.mark.parametrize("backend", [None, AerSimulator()])
@pytest.mark.parametrize("family", [qelm.hamiltonian_reservoir, qelm.haar_reservoir])
def test_a_reservoir_survives_openqasm(family, backend):
    reservoir = family(2, injections=2, seed=1)
    loaded = qelm.Reservoir(qasm3.loads(qasm3.dumps(reservoir.circuit)), injections=2)
    found = qelm.run(loaded, STATES, shots=None, backend=backend).frequencies
    np.testing.assert_allclose(found, oracle.probabilities(reservoir, STATES), atol=1e-8)


def test_a_gate_is_its_definition_and_not_its_name():
    inner, outer, circuit = QuantumCircuit(2, name="swap"), QuantumCircuit(2), QuantumCircuit(2)
    inner.cry(0.7, 0, 1)
    outer.append(inner.to_gate(), [0, 1])
    circuit.append(outer.to_gate(), [0, 1])
    found = qelm.run(qelm.Reservoir(circuit), STATES, shots=None, backend=AerSimulator())
    expected = oracle.probabilities(qelm.Reservoir(inner), STATES)
    np.testing.assert_allclose(found.frequencies, expected, atol=1e-12)


def test_circuits_that_would_mislead_are_refused():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, 2)
    with pytest.raises(ValueError, match="transpiled onto"):
        qelm.Preparation(transpile(circuit, FakeManilaV2(), seed_transpiler=1), [0])
    nested = QuantumCircuit(2, 1)
    with nested.while_loop((0, 1)), nested.if_test((0, 1)):
        nested.x(0)
    with pytest.raises(ValueError, match="nest control flow"):
        qelm.Preparation(nested, [0])
    circuit.ry((Parameter("a") - 1).log(), 0)
    with pytest.raises(ValueError, match=r"real and finite for all values, .* index \[1\]"):
        qelm.run(qelm.random_reservoir(1), qelm.Preparation(circuit, [0], [2, 0.5]))


def test_initialize_is_right_or_refused():
    rng, made = np.random.default_rng(1), 0
    for _ in range(20):
        ket = (rng.normal(size=16) + 1j * rng.normal(size=16)) * rng.choice([1, 1e-8], 16)
        ket /= np.linalg.norm(ket)
        circuit = QuantumCircuit(4)
        circuit.initialize(ket)
        try:
            states = qelm.Preparation(circuit, range(4)).states
        except ValueError:
            continue
        made += 1
        assert qelm.fidelity(Statevector(ket))(states) == pytest.approx(1, abs=1e-8)
    assert made


def branching(condition, repeats=1):
    circuit = QuantumCircuit(2, 2)
    circuit.x(1)
    circuit.measure(1, 0)
    with circuit.for_loop(range(repeats)):
        circuit.h(0)
    with circuit.if_test(condition(circuit.clbits)):
        circuit.reset(1)
    return qelm.Preparation(circuit, [1])


def test_digests_tell_branches_apart():
    conditions = [
        lambda bits: (bits[0], 1),
        lambda bits: (bits[0], 0),
        lambda bits: (bits[1], 1),
        lambda bits: expr.lift(bits[0]),
        lambda bits: expr.logic_not(bits[0]),
    ]
    circuits = [branching(condition, n).circuit for condition in conditions * 2 for n in (1, 5)]
    assert len(set(map(circuit_digest, circuits))) == 10


def test_while_loops_and_switches_run():
    circuit = QuantumCircuit(2, 1)
    circuit.h(1)
    circuit.measure(1, 0)
    with circuit.while_loop((circuit.clbits[0], 1)):
        circuit.h(1)
        circuit.measure(1, 0)
    with circuit.switch(circuit.cregs[0]) as case, case(0):
        circuit.x(1)
    data = qelm.run(READ_INPUT, qelm.Preparation(circuit, [1]), shots=50)
    assert data.counts.tolist() == [[0, 0, 50, 0]]


def test_a_reset_in_a_branch_has_its_error():
    inputs = branching(lambda bits: (bits[0], 1))
    data = qelm.run(READ_INPUT, inputs, backend=AerSimulator(), reset_error=0.3, seed=1)
    assert data.frequencies[0, 2] == pytest.approx(0.3, abs=0.03)


def test_parameters_that_sort_against_their_numbers_are_pointed_out():
    circuit = QuantumCircuit(1)
    for index in range(11):
        circuit.ry(Parameter(f"x{index}"), 0)
    with pytest.warns(qelm.QELMWarning, match="x10 comes before x2"):
        inputs = qelm.Preparation(circuit, [0], np.eye(11))
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(inputs[:2].values, np.eye(11)[:2])


def test_each_injection_starts_with_fresh_classical_bits():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((circuit.clbits[0], 0)):  # Repeat until the qubit is in 1.
        circuit.h(0)
        circuit.measure(0, 0)
    reservoir = qelm.Reservoir(QuantumCircuit(2), injections=3)
    data = qelm.run(reservoir, qelm.Preparation(circuit, [0]), shots=50, seed=1)
    assert data.counts.tolist() == [[0, 0, 50, 0]]
