"""Outcome probabilities from Qiskit's DensityMatrix alone, sharing no code with the package."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, partial_trace
from scipy import stats

DEPHASE = Kraus([np.diag([1, 0]), np.diag([0, 1])])


def evolve(state, circuit):
    """Apply a circuit, treating each measurement as dephasing."""
    for instruction in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if instruction.name == "measure":
            state = state.evolve(DEPHASE, qubits)
        elif instruction.name not in ("barrier", "delay"):
            state = state.evolve(instruction.operation, qubits)
    return state


def probabilities(reservoir, states):
    inputs = list(range(reservoir.num_inputs))
    nodes = list(range(reservoir.num_inputs, reservoir.circuit.num_qubits))
    rows = []
    for state in states:
        memory = DensityMatrix.from_label("0" * len(nodes))
        for _ in range(reservoir.injections):
            joint = evolve(memory.tensor(DensityMatrix(state)), reservoir.circuit)
            memory = partial_trace(joint, inputs)
        rows.append(joint.probabilities(nodes + (inputs if reservoir.measure == "all" else [])))
    return np.array(rows)


def prepared_state(circuit, qubits):
    """The state of some qubits of a bound circuit, the first of them lowest."""
    state = evolve(DensityMatrix.from_label("0" * circuit.num_qubits), circuit)
    others = [qubit for qubit in range(circuit.num_qubits) if qubit not in qubits]
    reduced = partial_trace(state, others) if others else state
    size = len(qubits)
    axes = [size - 1 - sorted(qubits).index(qubit) for qubit in reversed(qubits)]
    tensor = reduced.data.reshape((2,) * 2 * size).transpose(axes + [a + size for a in axes])
    return tensor.reshape(2**size, 2**size)


def chi_squared_p(counts, expected):
    """The p-value of counts against exact probabilities, over all rows."""
    mean = expected * counts.sum(axis=1, keepdims=True)
    used = mean > 1e-9
    assert not counts[~used].any()
    statistic = ((counts - mean)[used] ** 2 / mean[used]).sum()
    return stats.chi2.sf(statistic, used.sum() - len(counts))


def resetting_step():
    """A step on three qubits that is not unitary."""
    circuit = QuantumCircuit(3)
    circuit.ry(0.9, 1)
    circuit.cx(0, 1)
    circuit.cry(0.7, 1, 2)
    circuit.reset(1)
    circuit.cry(1.1, 2, 1)
    circuit.rx(0.4, 2)
    circuit.ry(0.8, 0)
    return circuit


def measuring_circuit(feedforward=False):
    """A circuit on three qubits that measures one of them midway."""
    circuit = QuantumCircuit(3, 1)
    circuit.ry(0.9, 1)
    circuit.cx(0, 1)
    circuit.rx(0.7, 1)
    circuit.measure(1, 0)
    if feedforward:
        with circuit.if_test((circuit.clbits[0], 1)):
            circuit.x(2)
    else:
        circuit.cx(1, 2)
    circuit.ry(1.1, 1)
    circuit.ry(0.4, 2)
    circuit.ry(0.8, 0)
    return circuit


def branching_state(circuit, qubits):
    """The state of some qubits of a bound circuit, following each record of its measurements."""

    def follow(branches, block, wires, bits):
        for instruction in block.data:
            on = [wires[block.find_bit(qubit).index] for qubit in instruction.qubits]
            into = [bits[block.find_bit(bit).index] for bit in instruction.clbits]
            operation, after = instruction.operation, []
            for record, state in branches:
                if operation.name == "measure":
                    for value in (0, 1):
                        kept = state.evolve(Operator(np.diag([1 - value, value])), on)
                        after.append(({**record, into[0]: value}, kept))
                elif operation.name == "if_else":
                    tested, value = operation.condition
                    tested = tested if isinstance(tested, ClassicalRegister) else [tested]
                    read = [record.get(bits[block.find_bit(bit).index], 0) for bit in tested]
                    taken = operation.params[sum(b << i for i, b in enumerate(read)) != value]
                    branch = [(record, state)]
                    after += branch if taken is None else follow(branch, taken, on, into)
                else:
                    after.append((record, state.evolve(operation, on)))
            branches = after
        return branches

    start = [({}, DensityMatrix.from_label("0" * circuit.num_qubits))]
    ends = follow(start, circuit, range(circuit.num_qubits), range(circuit.num_clbits))
    others = [qubit for qubit in range(circuit.num_qubits) if qubit not in qubits]
    return partial_trace(DensityMatrix(sum(state.data for _, state in ends)), others).data


def with_mean_readout_errors(backend):
    """Aer's own model knows only the mean of the two."""
    assert backend.target  # It is built from the properties, on first use.
    backend.properties = lambda: None
    return backend
