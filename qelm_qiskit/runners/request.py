"""What a caller asks for."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.experiment import AnyReservoir, Inputs, experiments_for
from qelm_qiskit.circuits.preparation import MAX_SYNTHESISED_QUBITS, Preparation
from qelm_qiskit.data.calibration import MAX_CALIBRATED_QUBITS
from qelm_qiskit.data.counts import check_counts_size
from qelm_qiskit.data.recipe import Recipe, Source
from qelm_qiskit.quantum.states import as_states
from qelm_qiskit.support.checks import (
    Array,
    Seed,
    check_shots,
    check_size,
    describe,
    make_rng,
    warn,
)


@dataclass(frozen=True, eq=False, init=False)
class Request:
    """The checked arguments of a run that do not concern the backend.

    Attributes:
        experiments: One for given states, or one for each of the caller's circuits.
        shots: For each input, or None for exact probabilities.
        calibration: None for the default, whether to calibrate, or calibration's share.
        seed: As given.
    """

    experiments: tuple[Any, ...]
    shots: int | None
    calibration: bool | float | None
    seed: Seed

    def __init__(
        self,
        reservoir: AnyReservoir,
        states: Inputs,
        shots: Any,
        calibration: Any,
        seed: Seed = None,
    ) -> None:
        vars(self).update(
            experiments=experiments_for(reservoir, states),
            shots=None if shots is None else check_shots(shots),
            calibration=_checked_calibration(calibration),
            seed=seed,
        )
        if not self.is_array:
            check_counts_size(self.rows, reservoir.num_bits)
        elif self.shots is None:
            raise ValueError(
                "shots must be an integer for an array, whose dataset holds single shots, got None."
            )
        elif self.calibration is False:
            raise ValueError(
                "calibration must be None, True or a share above 0 for an array, whose blocks are "
                f"read out by it, got {describe(calibration)}."
            )
        else:
            self.check_shots_fit(self.rows * self.shots)

    @property
    def is_array(self) -> bool:
        """Whether the reservoir is a `ReservoirArray`."""
        return isinstance(self.reservoir, ReservoirArray)

    def check_shots_fit(self, shots: int, settings: int = 0) -> None:
        """Refuse more single shots and settings of an array than can be held."""
        array = self.reservoir
        held = shots * -(-array.num_bits // 8) + settings * array.injections * array.num_inputs
        # They are held twice while the circuits' results are joined.
        check_size("Keeping every shot of this run", 2 * held, "Take fewer shots or states.")

    @property
    def reservoir(self) -> AnyReservoir:
        """The reservoir."""
        return self.experiments[0].reservoir

    @property
    def rows(self) -> int:
        """The number of inputs."""
        return sum(map(len, self.experiments))

    @property
    def preparations(self) -> list[Preparation]:
        """The caller's own circuits. There are none for given states."""
        return [each.inputs for each in self.experiments if isinstance(each.inputs, Preparation)]

    @cached_property
    def states(self) -> Array | None:
        """The noiseless inputs, if all of them can be computed."""
        if not self.preparations:
            return self.experiments[0].inputs
        if self.is_array and self.reservoir.num_inputs > MAX_SYNTHESISED_QUBITS:
            return None
        states = []
        for preparation in self.preparations:
            if preparation.states is None:
                return None
            states.append(preparation.states)
        return as_states(np.concatenate(states))

    def recipe(self) -> Recipe:
        """Return the circuits and values, as a dataset keeps them."""
        sources = tuple(Source(own._qpy, own.qubits, own.values) for own in self.preparations)
        if isinstance(self.reservoir, ReservoirArray):
            description, circuits = self.reservoir._encoded
            return Recipe(circuits, sources, array=description)
        return Recipe(self.reservoir._qpy, sources)

    def recorded_seed(self) -> int | Mapping[str, Any] | None:
        """Return an integer seed as it is, and any other as its generator's present state."""
        if self.seed is None:
            return None
        state = make_rng(self.seed).bit_generator.state
        return int(self.seed) if isinstance(self.seed, numbers.Integral) else _plain(state)

    def calibration_share(self, wanted_by_default: bool) -> bool | float:
        """Return False for no calibration, True for the default share, or the share."""
        share = self.calibration
        if self.is_array:
            return share or True
        if share is None:
            share = wanted_by_default and any(
                own.calibrated_by_default for own in self.preparations
            )
        qubits = self.reservoir.num_inputs * self.reservoir.injections
        if not share or qubits <= MAX_CALIBRATED_QUBITS:
            return share
        reason = (
            f"takes a reservoir whose input qubits times injections are at most "
            f"{MAX_CALIBRATED_QUBITS}, got {qubits}"
        )
        if self.calibration is not None:
            raise ValueError(f"calibration {reason}. Use a smaller one, or calibration=False.")
        warn(
            f"This run has no calibration rows, since calibration {reason}. A readout trained on "
            "other circuits may refuse its data. Pass calibration=False to accept that."
        )
        return False


def _checked_calibration(calibration: Any) -> bool | float | None:
    if calibration is None or isinstance(calibration, bool | np.bool_):
        return None if calibration is None else bool(calibration)
    message = (
        "calibration must be None, True, False, or a share of the executions from 0 to below 1, "
        f"got {describe(calibration)}."
    )
    if not isinstance(calibration, numbers.Real):
        raise TypeError(message)
    if not 0 <= float(calibration) < 1:
        raise ValueError(message)
    return float(calibration) or False


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
