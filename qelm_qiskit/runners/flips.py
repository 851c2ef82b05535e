"""How much of a calibration state's Bloch vector survives its preparation.

A flip of chance p leaves 1 - 2p of its length. So does a one-qubit gate whose error rate is p,
on average over directions.
"""

from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Reset
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import Located, located
from qelm_qiskit.circuits.reduced_states import reduced_states
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.placement.assembling import Copy
from qelm_qiskit.simulation.snapshot import readout_errors
from qelm_qiskit.support.checks import Array

# A wider reservoir is taken to scramble its inputs, which leaves them in 1 half of the time.
_FEW_QUBITS = 8


class Lengths(NamedTuple):
    """What the rotation, and what a reset, leaves of each input qubit's Bloch vector."""

    rotation: Array | float = 1.0
    reset: Array | float = 1.0


def listed_lengths(experiment: Experiment, copy: Copy | None) -> Lengths:
    """Return them by a device's error rates. One that is not listed counts as zero."""
    if copy is None:
        return Lengths()

    def length(name: str, wire: int) -> float:
        return 1 - 2 * (getattr(copy.target.get(name, {}).get((wire,)), "error", None) or 0.0)

    rotation = np.ones(copy.num_inputs)
    for entry, (wire,) in _first_rotations(experiment, copy.unscheduled):
        rotation[wire] *= length(entry.name, wire)
    return Lengths(rotation, np.array([length("reset", wire) for wire in copy.outlets]))


def lengths_after_readout(experiment: Any, copy: Copy, backend: BackendV2) -> Lengths:
    """Return them for a device that resets by measuring and flipping.

    That fails with one of two readout errors, by the state in which the step left the input.
    """
    reservoir = experiment.reservoir
    outlets = copy.outlets[: reservoir.num_inputs]
    up, down = readout_errors(backend, [copy.qubits[wire] for wire in outlets]).T
    if isinstance(reservoir, ReservoirArray):
        ones = np.empty(reservoir.num_inputs)
        for block, inputs in zip(reservoir.blocks, reservoir.inputs, strict=True):
            ones[list(inputs)] = _left_in_one(block)[0]
        ones[np.greater_equal(outlets, copy.num_inputs)] = 0  # A move left an untapped qubit there.
    else:
        ones = _left_in_one(reservoir)[np.arange(reservoir.injections - 1).clip(max=1)]
    return listed_lengths(experiment, copy)._replace(reset=1 - 2 * (up + (down - up) * ones))


@lru_cache(maxsize=64)
def _left_in_one(reservoir: Reservoir) -> Array:
    """Return the chance that each input is 1 after the first step and the second, `(2, inputs)`.

    Calibration's states average to the maximally mixed one. Later steps count as the second.
    """
    inputs, ones = range(reservoir.num_inputs), np.full((2, reservoir.num_inputs), 0.5)
    circuit = QuantumCircuit(reservoir.num_qubits, 1)
    for row in ones[: reservoir.injections - 1] if reservoir.num_qubits <= _FEW_QUBITS else ():
        circuit.reset(inputs)
        circuit.h(inputs)
        circuit.measure(inputs, [0] * len(inputs))
        circuit.compose(reservoir.circuit, inplace=True)
        for qubit in inputs:
            if (state := reduced_states(circuit, [qubit], np.empty((1, 0)))) is not None:
                row[qubit] = state[0, 1, 1].real
    return ones


def simulated_lengths(experiment: Experiment, copy: Copy | None, simulator: Any) -> Lengths:
    """Return them by the noise model of an `AerSimulator`."""
    from qelm_qiskit.simulation.aer import to_simulator_basis
    from qelm_qiskit.simulation.noise import NoisySimulator

    wires = range((copy or experiment.reservoir).num_inputs)
    circuit = copy.unscheduled if copy else to_simulator_basis(experiment.circuit(), simulator)
    gates = _first_rotations(experiment, circuit)
    resets = [(CircuitInstruction(Reset()), (wire,)) for wire in (copy.outlets if copy else wires)]
    physical = copy.qubits if copy else wires
    channels = NoisySimulator(simulator).channels(
        [(entry, (physical[wire],)) for entry, (wire,) in [*gates, *resets]]
    )
    if channels is None:
        return Lengths()
    rotation = np.ones(len(wires))
    for (_, (wire,)), channel in zip(gates, channels, strict=False):
        rotation[wire] *= np.trace(channel[1:, 1:]) / 3
    return Lengths(rotation, np.array([channel[3, 0] for channel in channels[len(gates) :]]))


def _first_rotations(experiment: Experiment, circuit: QuantumCircuit) -> list[Located]:
    """Return the gates that make the first calibration state. An array's settings do that."""
    if isinstance(experiment.reservoir, ReservoirArray):
        return []
    return list(takewhile(lambda entry: entry[0].name != "barrier", located(circuit)))
