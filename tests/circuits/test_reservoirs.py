import dataclasses

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import DensityMatrix, Operator, SparsePauliOp
from qiskit_aer import AerSimulator
from scipy.linalg import expm

import qelm_qiskit as qelm
from tests import oracle

FAMILIES = [qelm.random_reservoir, qelm.haar_reservoir, qelm.hamiltonian_reservoir]


def links(reservoir):
    circuit = reservoir.circuit
    pairs = [gate.qubits for gate in circuit.data if len(gate.qubits) == 2]
    return {tuple(circuit.find_bit(qubit).index for qubit in pair) for pair in pairs}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_fixes_the_reservoir_and_a_file_keeps_it(family, tmp_path):
    reservoir = family(2, injections=2, seed=1)
    assert reservoir == family(2, injections=2, seed=1)
    assert reservoir != family(2, injections=2, seed=2)
    assert reservoir != dataclasses.replace(reservoir, measure="nodes")
    reservoir.save(tmp_path / "reservoir.npz")
    assert qelm.Reservoir.load(tmp_path / "reservoir.npz") == reservoir


def test_topologies():
    def network(topology):
        return links(qelm.hamiltonian_reservoir(3, topology=topology, seed=1))

    assert network("chain") == links(qelm.random_reservoir(3)) == {(0, 1), (1, 2), (2, 3)}
    assert network("single_link") == {(0, 1), (1, 2), (1, 3), (2, 3)}
    assert len(network("complete")) == 6


def test_trotter_steps_converge_on_the_stated_hamiltonian_at_second_order():
    rng = np.random.default_rng(4)
    couplings, fields = rng.uniform(-1, 1, 2), rng.uniform(0, 1, 3)
    terms = [(pair, [i, i + 1], J / 2) for i, J in enumerate(couplings) for pair in ("XX", "YY")]
    terms += [("X", [i], field) for i, field in enumerate(fields)]
    exact = expm(-2j * SparsePauliOp.from_sparse_list(terms, 3).to_matrix())
    coarse, fine = (
        np.abs(
            Operator(qelm.hamiltonian_reservoir(2, time=2, reps=reps, seed=4).circuit).data - exact
        ).max()
        for reps in (10, 40)
    )
    assert coarse / fine == pytest.approx(16, rel=0.1)


@pytest.mark.parametrize("backend", [None, AerSimulator()])
def test_an_evolution_gate_is_trotterised_on_every_route(backend):
    circuit = QuantumCircuit(2)
    circuit.append(
        PauliEvolutionGate(SparsePauliOp(["XX", "ZI", "IY"], [1, 0.7, 0.4]), 1.3), [0, 1]
    )
    trotter = QuantumCircuit(2)
    trotter.rxx(2.6, 0, 1)
    trotter.rz(2.6 * 0.7, 1)
    trotter.ry(2.6 * 0.4, 0)
    states = qelm.random_states(3, seed=1)
    data = qelm.run(qelm.Reservoir(circuit, injections=2), states, shots=None, backend=backend)
    expected = oracle.probabilities(qelm.Reservoir(trotter, injections=2), states)
    np.testing.assert_allclose(data.frequencies, expected, atol=1e-10)


def test_composite_gates_borrow_no_node_as_a_clean_ancilla():
    circuit = QuantumCircuit(6)
    circuit.mcx([0, 1, 2], 3)
    assert Operator(qelm.Reservoir(circuit).circuit).equiv(Operator(circuit))


def test_a_reservoir_is_frozen_and_keeps_its_own_circuit():
    circuit = QuantumCircuit(2)
    reservoir = qelm.Reservoir(circuit)
    circuit.x(0)
    reservoir.circuit.h(1)
    assert not reservoir.circuit.data
    assert reservoir == qelm.Reservoir(QuantumCircuit(2))
    with pytest.raises(dataclasses.FrozenInstanceError):
        reservoir.injections = 2


def test_bad_reservoirs_are_named():
    circuit = QuantumCircuit(2)
    with pytest.raises(ValueError, match="at least one node"):
        qelm.Reservoir(circuit, num_inputs=2, injections=2)
    with pytest.raises(ValueError, match="measure must be one of 'all', 'nodes', got 'node'"):
        qelm.Reservoir(circuit, measure="node")
    with pytest.raises(TypeError, match=r"injections must be an integer .* got 1\.5"):
        qelm.Reservoir(circuit, injections=1.5)
    with pytest.raises(ValueError, match="no measurements"):
        qelm.Reservoir(oracle.measuring_circuit())
    circuit.rx(Parameter("a"), 0)
    with pytest.raises(ValueError, match="no free parameters"):
        qelm.Reservoir(circuit)
    with pytest.raises(ValueError, match="from 2 to 12, got 21"):
        qelm.haar_reservoir(20)


@pytest.mark.parametrize("measure", ["all", "nodes"])
@pytest.mark.parametrize("num_inputs", [1, 2])
def test_the_built_circuit_injects_independent_copies(num_inputs, measure):
    reservoir = qelm.random_reservoir(
        2, num_inputs=num_inputs, injections=3, measure=measure, seed=1
    )
    states = qelm.random_states(2, num_qubits=num_inputs, seed=2)
    circuit, values = qelm.build_circuit(reservoir, states)
    assert circuit.count_ops()["reset"] == 2 * 2 * num_inputs
    measured = {
        circuit.find_bit(gate.clbits[0]).index: circuit.find_bit(gate.qubits[0]).index
        for gate in circuit.get_instructions("measure")
    }
    for row, expected in zip(values, oracle.probabilities(reservoir, states), strict=True):
        final = DensityMatrix(circuit.assign_parameters(row).remove_final_measurements(False))
        found = final.probabilities([measured[bit] for bit in sorted(measured)])
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("num_inputs", [1, 2])
def test_a_reservoir_without_nodes_measures_its_input_directly(num_inputs):
    circuit = QuantumCircuit(num_inputs)
    circuit.u(0.7, 0.2, 1.1, 0)
    reservoir = qelm.Reservoir(circuit, num_inputs=num_inputs)
    states = qelm.random_states(20, num_qubits=num_inputs, seed=1)
    expected = [DensityMatrix(state).evolve(circuit).probabilities() for state in states]
    found = [
        qelm.effective_povm(reservoir).probabilities(states),
        qelm.run(reservoir, states, shots=None).frequencies,
        qelm.run(reservoir, states, shots=None, backend=AerSimulator()).frequencies,
    ]
    np.testing.assert_allclose(found, [expected] * 3, atol=1e-10)
    with pytest.raises(ValueError, match="at least one node"):
        qelm.Reservoir(circuit, num_inputs=num_inputs, measure="nodes")
