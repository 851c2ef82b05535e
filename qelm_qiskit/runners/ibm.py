"""A real IBM device. Its jobs are sent and collected through a folder, by `hardware`."""

from collections.abc import Sequence
from typing import NoReturn

from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.placement.assembling import Copy
from qelm_qiskit.runners.account import plain_errors
from qelm_qiskit.runners.flips import (
    Lengths,
    lengths_after_readout,
)
from qelm_qiskit.runners.kinds import calibration_date, is_ibm
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Seed


class IBMRunner(Runner):
    """Describes an IBM device."""

    kind = "ibm"
    simulated = False
    backend: BackendV2

    def __init__(self, backend: BackendV2, settings: DeviceSettings) -> None:
        if backend.is_mock:
            raise ValueError(
                f"backend must measure or simulate, got {backend.name}, which is for dry runs "
                "and returns random bits."
            )
        with plain_errors(backend.service):
            _ = backend.target  # It is downloaded on first use.
        super().__init__(backend, settings)
        if settings.reset_error is not None:
            self._refuse_reset_error()

    @classmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Accept an `IBMBackend`."""
        return is_ibm(backend)

    @property
    def calibrated_at(self) -> str | None:
        """The date of the error rates that the run was planned with."""
        with plain_errors(self.backend.service):
            return calibration_date(self.backend)

    def measure(self, parts: Sequence[Part], shots: int | None, seed: Seed) -> NoReturn:
        """Refuse, since counts that only this process holds could be lost."""
        refuse_without_folder(self.name)

    def _lengths(self, experiment: Experiment, copy: Copy | None) -> Lengths:
        assert copy is not None
        return lengths_after_readout(experiment, copy, self.backend)


def refuse_without_folder(name: str) -> NoReturn:
    """Explain that an IBM device needs a folder."""
    raise ValueError(
        "folder must name a directory for a run on an IBM device, so that no paid shot can "
        f"be lost, got none for {name}. Pass folder= and no sampler, or use the command "
        "qelm submit."
    )
