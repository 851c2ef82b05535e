"""How much of a calibration state's Bloch vector survives its preparation.

A flip of chance p leaves 1 - 2p of its length. So does a one-qubit gate whose error rate is p,
on average over directions.
"""

from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Reset

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.instructions import Located, located
from qelm_qiskit.placement.placing import Copy
from qelm_qiskit.support.checks import Array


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

    rotation = np.ones(experiment.reservoir.num_inputs)
    for entry, (wire,) in _first_rotations(copy.unscheduled):
        rotation[wire] *= length(entry.name, wire)
    return Lengths(rotation, np.array([length("reset", wire) for wire in range(len(rotation))]))


def lengths_after_readout(experiment: Experiment, copy: Copy) -> Lengths:
    """Return them for a device that resets by measuring and flipping."""
    measures = [copy.target["measure"].get((w,)) for w in range(experiment.reservoir.num_inputs)]
    errors = np.array([getattr(entry, "error", None) or 0.0 for entry in measures])
    return listed_lengths(experiment, copy)._replace(reset=1 - 2 * errors)


def simulated_lengths(experiment: Experiment, copy: Copy | None, simulator: Any) -> Lengths:
    """Return them by the noise model of an `AerSimulator`."""
    from qelm_qiskit.simulation.aer import to_simulator_basis
    from qelm_qiskit.simulation.noise import NoisySimulator

    wires = range(experiment.reservoir.num_inputs)
    circuit = copy.unscheduled if copy else to_simulator_basis(experiment.circuit(), simulator)
    gates = _first_rotations(circuit)
    resets = [(CircuitInstruction(Reset()), (wire,)) for wire in wires]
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


def _first_rotations(circuit: QuantumCircuit) -> list[Located]:
    return list(takewhile(lambda entry: entry[0].name != "barrier", located(circuit)))
