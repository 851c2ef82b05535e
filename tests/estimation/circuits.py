"""Circuits as users bring them, and their true values by Qiskit alone."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, partial_trace


def quench(size, steps, coupling=0.7, field=0.7):
    """A chain with unequal fields, so that no two qubits are alike."""
    circuit = QuantumCircuit(size)
    for _ in range(steps):
        for qubit in [*range(0, size - 1, 2), *range(1, size - 1, 2)]:
            circuit.rzz(coupling, qubit, qubit + 1)
        for qubit in range(size):
            circuit.rx(field * (1 + 0.3 * np.sin(qubit)), qubit)
    return circuit


def reduced(circuit, qubits):
    """The state of some qubits, which must be listed in rising order."""
    return partial_trace(Statevector(circuit), sorted(set(range(circuit.num_qubits)) - set(qubits)))


def purity(circuit, qubits):
    return reduced(circuit, qubits).purity().real
