"""Users' circuits for the tests of placement."""

from functools import cache
from itertools import pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_ibm_runtime import fake_provider

import qelm_qiskit as qelm
from qelm_qiskit.circuits.experiment import Experiment


@cache
def snapshot(name):
    return getattr(fake_provider, f"Fake{name}")()


def trotter(width, steps=4, links=None):
    """Ising steps in a field that differs from site to site, so that no two qubits are alike."""
    links = list(pairwise(range(width))) if links is None else links
    circuit, time = QuantumCircuit(width), Parameter("t")
    for _ in range(steps):
        for qubit in range(width):
            circuit.rx(0.3 + 0.2 * qubit, qubit)
        for link in links[::2] + links[1::2]:
            circuit.rzz(time, *link)
    circuit.ry(0.4, range(width))
    return circuit


def feeding(reservoir, circuit, fed):
    values = np.linspace(0.7, 1.9, circuit.num_parameters)[None]
    return Experiment(reservoir, qelm.Preparation(circuit, fed, values))
