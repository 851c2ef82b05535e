"""The inputs and targets of an estimate, checked, and the way from datasets to the answer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.preparation import Preparation, preparation_in_order
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.estimation.choosing import Choice, choose, given_choice
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.estimation.measuring import Placer, Run, stored_windows
from qelm_qiskit.estimation.reading import read_out
from qelm_qiskit.placement import BlocksDoNotFitError
from qelm_qiskit.quantum.locality import flatten, is_list, localise
from qelm_qiskit.quantum.targets import is_labels
from qelm_qiskit.readout.arrays.terms import Expansion, names_of
from qelm_qiskit.support.checks import Array, check_shots, describe

_T = TypeVar("_T")


class Question:
    """What `estimate` and its plan are asked.

    Attributes:
        preparations: The circuits of the inputs.
        labels: Each row's parameter values, with NaN where its circuit lacks a parameter.
    """

    def __init__(self, inputs: Any, targets: Any, reservoir: Any) -> None:
        self.preparations = _preparations(inputs)
        self.labels, width = _parameters(self.preparations), len(self.preparations[0].qubits)
        if not isinstance(reservoir, Reservoir | ReservoirArray | None):
            raise TypeError(
                f"reservoir must be a Reservoir or an array, got {describe(reservoir)}."
            )
        if any(map(is_labels, flatten(targets))):
            raise TypeError(
                f"targets must be properties of states, got {describe(targets)}. An array always "
                "means labels: for a matrix, pass observable(matrix)."
            )
        self._parts = [localise(part, width) for part in flatten(targets)]
        self._given = reservoir and given_choice(self._parts, width, reservoir)
        # This tries each target, so that a faulty one cannot waste the run.
        names = [names_of(part) for part in self._parts]
        if isinstance(reservoir, ReservoirArray):
            Expansion.of(self._parts, reservoir.injections > 1)
        self._single = sum(map(len, names)) == 1 and not is_list(targets)

    def attempt(
        self, work: Callable[[list[Run]], _T], options: dict[str, Any], placer: Placer | None = None
    ) -> tuple[list[Choice], _T]:
        """Do the work on the fewest measurements, or on several windows if those find no room."""
        if self._given:
            return [self._given], work([self._run(self._given)])
        shots, stored = check_shots(options["shots"]), stored_windows(options["folder"])
        fits = (placer or Placer(options)).fits

        def has_room(choice: Choice, index: int) -> bool:
            if index < len(stored):  # What was paid for counts, whatever the device is like today.
                return stored[index].issuperset(choice.qubits)
            return fits(self._run(choice), shots)

        if not stored:
            with suppress(BlocksDoNotFitError):
                choices = choose(self._parts, shots)
                return choices, work([*map(self._run, choices)])
        choices = choose(self._parts, shots, has_room)
        return choices, work([*map(self._run, choices)])

    def answer(self, choices: Sequence[Choice], datasets: Sequence[Dataset]) -> Estimates:
        """Read every target out of its measurement."""
        pairs = zip(choices, datasets, strict=True)
        sources = [(data.replace(tapped=choice.qubits), choice.targets) for choice, data in pairs]
        return read_out(sources, single=self._single)

    def _run(self, choice: Choice) -> Run:
        inputs = [
            preparation_in_order(each.circuit, [each.qubits[q] for q in choice.qubits], each.values)
            for each in self.preparations
        ]
        return Run(choice.reservoir, inputs, choice.qubits)


def _preparations(inputs: Any) -> list[Preparation]:
    listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not listed or not all(isinstance(each, Preparation | QuantumCircuit) for each in listed):
        raise TypeError(
            f"inputs must be a Preparation, a QuantumCircuit or a list of either, got "
            f"{describe(inputs)}. For given states, use run and train."
        )
    for index, each in enumerate(listed):
        if isinstance(each, QuantumCircuit):
            if each.num_parameters:
                raise ValueError(
                    f"inputs must have no free parameters, got {each.num_parameters}. "
                    "Give their values with Preparation(circuit, qubits, values)."
                )
            listed[index] = Preparation(each, range(each.num_qubits))
    if len(widths := {len(each.qubits) for each in listed}) > 1:
        raise ValueError(f"inputs must all be states of one size, got {sorted(widths)} qubits.")
    return listed


def _parameters(preparations: list[Preparation]) -> dict[str, Array]:
    owners = np.repeat(range(len(preparations)), [len(each) for each in preparations])
    columns: dict[str, Array] = {}
    for index, each in enumerate(preparations):
        for parameter, values in zip(each.circuit.parameters, each.values.T, strict=True):
            columns.setdefault(parameter.name, np.full(len(owners), np.nan))[owners == index] = (
                values
            )
    return columns if len(preparations) == 1 else {"circuit": owners, **columns}
