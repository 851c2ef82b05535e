"""Reservoirs whose best form for all states is known, so that no search is needed."""

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.support.checks import Array

_ROUNDS = 30


def purity_reservoir(num_inputs: int) -> Reservoir:
    """Return the reservoir that measures each qubit of two copies in the Bell basis.

    The first injection teleports a qubit into its node. On the second, the same CX and H are a
    Bell measurement, which the CZ cannot change. This reaches the limit of a swap test.
    """
    circuit = QuantumCircuit(2 * num_inputs)
    for qubit in range(num_inputs):
        circuit.cx(qubit, num_inputs + qubit)
        circuit.h(qubit)
        circuit.cz(qubit, num_inputs + qubit)
    return Reservoir(circuit, num_inputs=num_inputs, injections=2)


def pauli_reservoir(shares: Array) -> Reservoir:
    """Return the reservoir that gives each qubit's X, Y and Z these shares of every shot.

    A qubit that needs one axis is turned to it. Any other is measured in the Bell basis together
    with a node, whose Bloch vector is the root of the shares.
    """
    split = np.flatnonzero(np.count_nonzero(shares, axis=1) > 1).tolist()
    circuit = QuantumCircuit(len(shares) + len(split))
    for qubit, (x, y, z) in enumerate(np.sqrt(shares)):
        if qubit in split:
            node = len(shares) + split.index(qubit)
            circuit.u(np.arctan2(np.hypot(x, y), z), np.arctan2(y, x), 0, node)
            circuit.cx(qubit, node)
        elif y:
            circuit.sdg(qubit)
        if x or y:
            circuit.h(qubit)
    return Reservoir(circuit, num_inputs=len(shares))


def best_shares(letters: Array, weights: Array) -> Array:
    """Return the shares `(qubits, 3)` of X, Y and Z that minimise the variance of Pauli terms.

    A term's variance is its weight over the product of its letters' shares (Hadfield et al.,
    2022). With the other qubits fixed, a letter's best share goes as the root of its cost.

    Args:
        letters: `(terms, qubits)`, with 0 to 3 for I, X, Y and Z.
        weights: The square of each term's coefficient.
    """
    qubits = np.arange(letters.shape[1])
    shares = np.ones((len(qubits), 4))
    for qubit in np.tile(qubits, _ROUNDS):
        costs = weights / shares[qubits, letters].prod(axis=1) * shares[qubit, letters[:, qubit]]
        roots = np.sqrt(np.bincount(letters[:, qubit], costs, 4)[1:])
        shares[qubit, 1:] = roots / roots.sum() if roots.any() else [0, 0, 1]
    return shares[:, 1:].astype(np.float32).astype(float)  # Rounded, so that all machines agree.
