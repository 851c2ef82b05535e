"""Users' circuits for the tests of placement."""

from functools import cache
from itertools import pairwise, takewhile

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


def own_nodes(inputs, with_node, injections=2):
    """A reservoir in which some inputs have a node each, and the others only a rotation."""
    step = QuantumCircuit(inputs + len(with_node))
    for node, qubit in enumerate(with_node, inputs):
        step.cx(qubit, node)
        step.ry(0.3 + qubit, node)
        step.cz(qubit, node)
    step.rx(0.7, range(inputs))
    return qelm.Reservoir(step, num_inputs=inputs, injections=injections)


def two_qubit_gates(circuit):
    return sum(len(entry.qubits) == 2 and entry.name != "barrier" for entry in circuit.data)


def first_preparation(copy):
    """Return the gates of a placed experiment that come before its first step."""
    part = QuantumCircuit(copy.unscheduled.qubits)
    for entry in takewhile(lambda entry: entry.name != "barrier", copy.unscheduled.data):
        part.append(entry)
    return part


def feeding(reservoir, circuit, fed):
    values = np.linspace(0.7, 1.9, circuit.num_parameters)[None]
    return Experiment(reservoir, qelm.Preparation(circuit, fed, values))
