"""Simulations on Aer: with the caller's noise model, or with that of a device's snapshot."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.placement.assembling import Copy
from qelm_qiskit.runners.array_parts import sampled_bits
from qelm_qiskit.runners.flips import (
    Lengths,
    lengths_after_readout,
    listed_lengths,
    simulated_lengths,
)
from qelm_qiskit.runners.kinds import calibration_date, has_noise, is_aer, is_snapshot
from qelm_qiskit.runners.options import warn_if_not_simulated
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.support.checks import Seed, make_rng


class AerRunner(Runner):
    """Simulates on an `AerSimulator`, whose resets are perfect unless `reset_error` is set."""

    kind = "aer"
    exact = True
    backend: BackendV2

    @classmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Accept an `AerSimulator`."""
        return is_aer(backend)

    @cached_property
    def noisy(self) -> bool:
        """Whether there is a noise model or a reset error."""
        return has_noise(self.backend) or bool(self.settings.reset_error)

    @property
    def reset_error(self) -> float | str:
        """The error that was asked for."""
        return self.settings.reset_error or 0.0

    @property
    def own_seed(self) -> Seed:
        """The option `seed_simulator`."""
        return self.backend.options.get("seed_simulator")

    def measure(self, parts: Sequence[Part], shots: int | None, seed: Seed) -> Tables:
        """Draw all the repeats of a row at once. Without a seed, the simulator's own counts."""
        from qelm_qiskit.simulation.aer import run_on_aer
        from qelm_qiskit.simulation.device_noise import run_on_device_model

        warn_if_not_simulated(self.settings.options)
        backend, error = self.backend, self.settings.reset_error
        noise = (error, self.settings.coherent_noise)
        rng = make_rng(self.own_seed if seed is None else seed)
        tables: list[Any] = []
        for part in parts:
            total = shots and shots * part.repeats
            if part.settings is not None:
                tables.append(sampled_bits(part, shots, rng, self))
            elif part.placement is None:
                tables.append([run_on_aer(part.experiment, backend, total, rng, error)])
            else:
                total = total and total * len(part.placement.copies)
                tables.append(run_on_device_model(part.placement, backend, total, rng, *noise))
        return tables

    def _lengths(self, experiment: Experiment, copy: Copy | None) -> Lengths:
        rotation, reset = simulated_lengths(experiment, copy, self.backend)
        return Lengths(rotation, reset * (1 - 2 * (self.settings.reset_error or 0)))


class SnapshotRunner(AerRunner):
    """Simulates a device from its error rates. A reset fails as often as a readout by default."""

    kind = "snapshot"

    @classmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Accept a fake backend."""
        return is_snapshot(backend)

    @property
    def reset_error(self) -> float | str:
        """The error that was asked for, or else `"readout error"`."""
        return "readout error" if self.settings.reset_error is None else self.settings.reset_error

    @property
    def calibrated_at(self) -> str | None:
        """The snapshot's date."""
        return calibration_date(self.backend)

    def _lengths(self, experiment: Experiment, copy: Copy | None) -> Lengths:
        error = self.settings.reset_error
        if copy is not None and error is None:
            return lengths_after_readout(experiment, copy, self.backend)
        return listed_lengths(experiment, copy)._replace(reset=1 - 2 * (error or 0))
