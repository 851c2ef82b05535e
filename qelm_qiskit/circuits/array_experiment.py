"""The experiment of an array: a source, a layer of settings, and the blocks."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.preparation import MAX_SYNTHESISED_QUBITS, Preparation, prepare_states
from qelm_qiskit.circuits.wiring import Block, Wiring
from qelm_qiskit.quantum.settings import UNITARIES
from qelm_qiskit.quantum.states import StatesLike, all_pure, as_states
from qelm_qiskit.support.checks import Array

# Each setting as rz, ry and rz, in the order in which they act.
_TOP, _BOTTOM = (UNITARIES[:, :, 0] / np.sqrt(np.linalg.det(UNITARIES))[:, None]).T
_ANGLES = np.column_stack(
    [
        -np.angle(_BOTTOM) - np.angle(_TOP),
        2 * np.arctan2(np.abs(_BOTTOM), np.abs(_TOP)),
        np.angle(_BOTTOM) - np.angle(_TOP),
    ]
)


class ArrayExperiment:
    """An array with the circuit that makes its inputs. Settings are given when it runs.

    Between barriers, each injection has three stages: any resets and the source, the settings,
    and the blocks' steps. Calibration has a source without gates.

    Attributes:
        reservoir: The array.
        preparation: The source, its tapped qubits and its values.
        preparation_kind: `"own"`, `"pure"`, `"purified"` or `"calibration"`.
        inputs: The states that were given, or else the preparation.
    """

    def __init__(self, array: ReservoirArray, preparation: Preparation, kind: str = "own") -> None:
        if len(preparation.qubits) != array.num_inputs:
            raise ValueError(
                f"states must feed in {array.num_inputs} qubit(s), got a Preparation that feeds "
                f"in {len(preparation.qubits)}."
            )
        self.reservoir, self.preparation, self.preparation_kind = array, preparation, kind
        self.inputs: Array | Preparation = preparation
        self._angles = ParameterVector("qelm_setting", 3 * array.injections * array.num_inputs)

    @classmethod
    def of(cls, array: ReservoirArray, states: StatesLike | Preparation) -> "ArrayExperiment":
        """Return the experiment for a user's circuit, or for given states."""
        if isinstance(states, Preparation):
            return cls(array, states)
        if array.num_inputs > MAX_SYNTHESISED_QUBITS:
            raise ValueError(
                f"states must be a Preparation for an array of over {MAX_SYNTHESISED_QUBITS} "
                f"inputs, got given states for {array.num_inputs}."
            )
        given = as_states(states, num_qubits=array.num_inputs)
        experiment = cls(array, prepare_states(given), "pure" if all_pure(given) else "purified")
        experiment.inputs = given
        return experiment

    @classmethod
    def calibration(cls, array: ReservoirArray) -> "ArrayExperiment":
        """Return the experiment in which the settings act on zeros."""
        size = array.num_inputs
        return cls(array, Preparation(QuantumCircuit(size), range(size)), "calibration")

    def __len__(self) -> int:
        return len(self.preparation)

    def wires_for(self, width: int) -> list[int]:
        """Return the wire of each qubit of the source. Untapped ones come after the nodes."""
        fed, others = self.preparation.qubits, iter(range(self.reservoir.num_qubits, 2**31))
        return [fed.index(qubit) if qubit in fed else next(others) for qubit in range(width)]

    def wiring(self, width: int) -> Wiring:
        """Return the wiring for a source of this width."""
        array, fed = self.reservoir, self.preparation.qubits
        blocks = [
            Block(block, [fed[qubit] for qubit in inputs], nodes)
            for block, inputs, nodes in zip(array.blocks, array.inputs, array.nodes, strict=True)
        ]
        sizes = {"input": len(fed), "node": array.num_nodes, "ancilla": width - len(fed)}
        return Wiring(blocks, [self.wires_for(width)] * array.injections, sizes)

    def rotation(self, injection: int) -> QuantumCircuit:
        """Return one injection's settings, as a gate with three parameters on each input."""
        size = self.reservoir.num_inputs
        layer = QuantumCircuit(size)
        for qubit in range(size):
            first, polar, last = self._angles[3 * (injection * size + qubit) :][:3]
            layer.u(polar, last, first, qubit)
        return layer

    def circuit(self) -> QuantumCircuit:
        """Return the logical circuit."""
        array = self.reservoir
        steps = [[block.circuit for block in each] for each in (array.blocks, array.last_blocks)]
        rotations = [self.rotation(injection) for injection in range(array.injections)]
        return self.assemble(self.preparation.circuit, rotations, steps[-array.injections :])

    def assemble(
        self,
        prepare: QuantumCircuit,
        rotations: Sequence[QuantumCircuit],
        steps: Sequence[Sequence[QuantumCircuit]],
        pause: int = 0,
    ) -> QuantumCircuit:
        """Join a source with each injection's settings and steps, which may all be transpiled."""
        sources = [prepare] * self.reservoir.injections
        return self.wiring(prepare.num_qubits).assemble(sources, steps, pause, rotations)

    def values(self, circuit: QuantumCircuit, settings: Array) -> Array:
        """Return `(rows * count, parameters)` for settings `(rows, count, injections, inputs)`."""
        angles = _ANGLES[settings].reshape(settings.shape[0] * settings.shape[1], -1)
        table = np.hstack([self.preparation.values.repeat(settings.shape[1], axis=0), angles])
        column = {p: i for i, p in enumerate([*self.preparation.circuit.parameters, *self._angles])}
        return table[:, [column[parameter] for parameter in circuit.parameters]]
