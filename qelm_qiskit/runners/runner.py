"""What a run needs of any backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.placement.chip import quickest_reset
from qelm_qiskit.placement.placing import Copy, Placement, is_device, place_together
from qelm_qiskit.runners.flips import Lengths, listed_lengths
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Array, Seed


@dataclass(frozen=True, eq=False)
class Part:
    """One circuit of a run.

    Attributes:
        experiment: Its rows.
        placement: Its place on the device, if there is one.
        repeats: How often each row is run.
        settings: For an array, `(inputs, count, injections, qubits)`. Each makes a row.
    """

    experiment: Any
    placement: Placement | None
    repeats: int = 1
    settings: Array | None = None

    @property
    def rows(self) -> int:
        """The rows of its PUB, without their repeats."""
        return len(self.experiment) * (1 if self.settings is None else self.settings.shape[1])

    def values(self, circuit: QuantumCircuit) -> Array:
        """Return those rows, for the parameters of a circuit made from its experiment."""
        if self.settings is None:
            return self.experiment.values(circuit)
        return self.experiment.values(circuit, self.settings)

    @property
    def resets(self) -> bool:
        """Whether the inputs' qubits are reset between injections."""
        shape = self.placement.footprint if self.placement else self.experiment.reservoir
        return shape.injections > 1


class Runner(ABC):
    """A backend or a sampler, with the settings for it.

    Attributes:
        kind: Its name in the record of a run.
        exact: Whether we simulate it ourselves, so that it can give exact probabilities.
        simulated: Whether it is a simulation, or None if that is not known.
        backend: The backend, if there is one.
        settings: How to use it.
        truncation: The largest share of a state that its simulations have dropped, if any could.
    """

    kind: ClassVar[str]
    exact: ClassVar[bool] = False
    simulated: bool | None = True
    truncation: float | None = None

    def __init__(self, backend: BackendV2 | None, settings: DeviceSettings) -> None:
        self.backend, self.settings = backend, settings
        if settings.names_qubits and not self.has_qubits:
            raise ValueError(
                "initial_layout, pass_manager, layout, copies and reset need a backend with "
                "physical qubits, such as a fake backend, "
                f"got {'none' if backend is None else backend.name}."
            )
        if settings.coherent_noise is not None and self.kind != "snapshot":
            raise ValueError(
                "coherent_noise needs a fake backend and no sampler, "
                f"got {'none' if backend is None else backend.name}."
            )

    @classmethod
    @abstractmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Return whether this kind of runner is the one for a backend."""

    @abstractmethod
    def measure(self, parts: Sequence[Part], shots: int | None, seed: Seed) -> Tables:
        """Give every row of every copy `shots` for each of its repeats, or None for exact ones."""

    @property
    def name(self) -> str:
        """The name that a dataset records."""
        return self.kind if self.backend is None else self.backend.name

    @cached_property
    def has_qubits(self) -> bool:
        """Whether it has particular physical qubits, on which a run must be placed."""
        return self.backend is not None and is_device(self.backend)

    @property
    def noisy(self) -> bool:
        """Whether there may be noise other than that of the shots."""
        return True

    @property
    def needs_calibration(self) -> bool:
        """Whether a user's own circuit gets calibration rows by default."""
        return self.has_qubits or self.noisy

    @property
    def reset_error(self) -> float | str | None:
        """The simulated error of a reset, as a dataset records it."""
        return None

    @property
    def calibrated_at(self) -> str | None:
        """When the device's error rates were measured, if it says."""
        return None

    @property
    def own_seed(self) -> Seed:
        """The seed that the caller gave the simulator or sampler itself."""
        return None

    def note_truncation(self, share: float) -> None:
        """Remember the share of a simulated state that was dropped."""
        self.truncation = max(self.truncation or 0.0, share)

    def place(self, experiments: Sequence[Experiment]) -> Sequence[Placement | None]:
        """Put experiments on the same qubits, with the same waits."""
        if not self.has_qubits:
            return [None] * len(experiments)
        use = self.settings
        return place_together(
            experiments,
            self.backend,
            use.layout,
            use.copies,
            use.reset or self._default_reset(experiments[0].reservoir.injections),
            use.pass_manager,
            use.initial_layout,
        )

    def probabilities(self, experiment: Experiment) -> Array:
        """Return the exact probabilities of an experiment's rows, without calibration."""
        (placement,) = self.place([experiment])
        part = Part(placement.experiment if placement else experiment, placement)
        return np.mean(self.measure([part], None, 0)[0], axis=0)

    def flips(self, calibration: Part) -> Array:
        """Return the chance that each calibration qubit is reversed, `(injections, num_inputs)`."""
        experiment, placement = calibration.experiment, calibration.placement
        copies: Sequence[Copy | None] = placement.copies if placement else [None]
        reservoir = experiment.reservoir
        lengths = np.ones((len(copies), reservoir.injections, reservoir.num_inputs))
        for length, copy in zip(lengths, copies, strict=True):
            rotation, reset = self._lengths(experiment, copy) if self.noisy else Lengths()
            length *= np.resize(rotation, length.shape)
            if calibration.resets:
                length[1:] *= reset
        return ((1 - lengths.mean(axis=0)) / 2).clip(0)

    def reset_errors(self, calibration: Part) -> Array:
        """Return the chance that each input's reset leaves it in 1, `(copies, num_inputs)`."""
        experiment, placement = calibration.experiment, calibration.placement
        copies: Sequence[Copy | None] = placement.copies if placement else [None]
        errors = np.zeros((len(copies), experiment.reservoir.num_inputs))
        if self.noisy and calibration.resets:
            for row, copy in zip(errors, copies, strict=True):
                row[:] = (1 - self._lengths(experiment, copy).reset) / 2
        return errors.clip(0, 1)

    def _default_reset(self, injections: int) -> str:
        """Return the reset that the layout was used with, or else the device's faster one."""
        if known := getattr(self.settings.layout, "reset", None):
            return known
        assert self.backend is not None
        return quickest_reset(self.backend.target) if injections > 1 else "reset"

    def _lengths(self, experiment: Experiment, copy: Copy | None) -> Lengths:
        return listed_lengths(experiment, copy)

    def _refuse_options(self) -> None:
        if self.settings.options:
            raise ValueError("options needs an IBM device or a simulator of one, and no sampler.")

    def _refuse_reset_error(self) -> None:
        raise ValueError(
            "reset_error needs a simulator: an AerSimulator or a fake backend, and no sampler. "
            f"Got reset_error={self.settings.reset_error} for {self.name}."
        )
