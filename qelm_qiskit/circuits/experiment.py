"""An experiment: a source of inputs with its rows of values, and the reservoir that taps it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.arrays import ReservoirArray, check_single
from qelm_qiskit.circuits.preparation import Preparation, prepare_states, select_columns
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.circuits.wiring import Block, Wiring
from qelm_qiskit.quantum.states import StatesLike, all_pure, as_states
from qelm_qiskit.support.checks import Array, check_type

Inputs: TypeAlias = StatesLike | Preparation | Sequence[Preparation]
AnyReservoir: TypeAlias = Reservoir | ReservoirArray


class Experiment:
    """A reservoir with checked inputs. Circuits and states are each made only if a route asks."""

    def __init__(self, reservoir: Reservoir, states: Inputs, *, purify: bool = False) -> None:
        self.reservoir = check_single("reservoir", reservoir)
        self._purify = purify
        self.inputs: Array | Preparation
        if not isinstance(states, Preparation):
            self.inputs = as_states(states, num_qubits=reservoir.num_inputs)
        elif len(states.qubits) == reservoir.num_inputs:
            self.inputs = states
        else:
            raise ValueError(
                f"states must feed in {reservoir.num_inputs} qubit(s), got a Preparation that "
                f"feeds in {len(states.qubits)}."
            )

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def states(self) -> Array | None:
        """The noiseless input states, where they can be computed."""
        return self.inputs.states if isinstance(self.inputs, Preparation) else self.inputs

    @cached_property
    def preparation(self) -> Preparation:
        """The circuit that makes the inputs."""
        if isinstance(self.inputs, Preparation):
            return self.inputs
        return prepare_states(self.inputs, purify=self._purify)

    @property
    def preparation_kind(self) -> str:
        """`"own"` for a user's circuit, and `"purified"` or `"pure"` with or without ancillas."""
        if isinstance(self.inputs, Preparation):
            return "own"
        return "pure" if all_pure(self.inputs) and not self._purify else "purified"

    def wires_for(self, width: int) -> list[int]:
        """Return the wire of each qubit of the preparation, which routing may have widened.

        Ancillas come after the reservoir's qubits.
        """
        fed = self.preparation.qubits
        ancillas = iter(range(self.reservoir.num_qubits, self.reservoir.num_qubits + width))
        return [fed.index(qubit) if qubit in fed else next(ancillas) for qubit in range(width)]

    def wiring(self, width: int) -> Wiring:
        """Return the wiring for a source of this width: one block, and the same wires each time."""
        reservoir, inputs = self.reservoir, self.reservoir.num_inputs
        return Wiring(
            [Block(reservoir, self.preparation.qubits, range(inputs, reservoir.num_qubits))],
            [self.wires_for(width)] * reservoir.injections,
            {"input": inputs, "node": reservoir.num_nodes, "ancilla": width - inputs},
        )

    def circuit(self) -> QuantumCircuit:
        """Return the logical circuit."""
        return self.assemble(self.preparation.circuit, self.reservoir.circuit)

    def values(self, circuit: QuantumCircuit) -> Array:
        """Return one row per input for the parameters of a circuit made from this experiment."""
        return select_columns(self.preparation.values, self.preparation.circuit, circuit)

    def source_at(self, injection: int, prepare: QuantumCircuit) -> QuantumCircuit:
        """Return the preparation as one injection runs it. For inputs, all run the same."""
        return prepare

    def assemble(
        self, prepare: QuantumCircuit, step: QuantumCircuit, pause: int = 0
    ) -> QuantumCircuit:
        """Join a preparation and a step, which may both be transpiled.

        `pause` adds that many ticks of a device's clock between injections.
        """
        sources = [self.source_at(i, prepare) for i in range(self.reservoir.injections)]
        return self.wiring(prepare.num_qubits).assemble(sources, [[step]] * len(sources), pause)


def experiments_for(reservoir: AnyReservoir, states: Inputs) -> tuple[Any, ...]:
    """Return one experiment for each of a list of `Preparation`s, or one for any other inputs."""
    make: Any = ArrayExperiment.of if isinstance(reservoir, ReservoirArray) else Experiment
    if isinstance(states, list | tuple) and any(isinstance(each, Preparation) for each in states):
        name = "Beside a Preparation, each of states"
        return tuple(make(reservoir, check_type(name, each, Preparation)) for each in states)
    return (make(reservoir, states),)


def build_circuit(reservoir: AnyReservoir, states: Inputs) -> tuple[QuantumCircuit, Array]:
    """Return the experiment as a Sampler PUB, for drawing or for running by other means.

    The circuit's qubits are the inputs, the nodes, and then any ancillas that prepare the inputs.
    Outcomes go to the classical register `"meas"`.

    Args:
        reservoir: The reservoir. An array's settings are left at the identity, which serves for
            drawing. To run one by other means, use `build_pubs`.
        states: Input states, or a `Preparation`.

    Returns:
        One parametrised circuit, and one row of values per state in the order of
        `circuit.parameters`.
    """
    if isinstance(reservoir, ReservoirArray):
        wide = ArrayExperiment.of(reservoir, states)
        circuit, shape = wide.circuit(), (len(wide), 1, reservoir.injections, reservoir.num_inputs)
        return circuit, wide.values(circuit, np.zeros(shape, dtype=np.uint8))
    experiment = Experiment(reservoir, states)
    circuit = experiment.circuit()
    return circuit, experiment.values(circuit)
