"""From the arguments `backend` and `sampler` to a runner."""

from typing import Any

from qiskit.providers import BackendV2

from qelm_qiskit.runners.account import open_device, open_service
from qelm_qiskit.runners.aer import AerRunner, SnapshotRunner
from qelm_qiskit.runners.ibm import IBMRunner, refuse_without_folder
from qelm_qiskit.runners.ideal import IdealRunner
from qelm_qiskit.runners.kinds import is_ibm, is_ibm_name, named_backend
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.runners.sampler import SamplerRunner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import check_type, describe

# The first that accepts a backend runs it.
_RUNNERS: tuple[type[Runner], ...] = (
    IdealRunner,
    AerRunner,
    SnapshotRunner,
    IBMRunner,
    SamplerRunner,
)


def runner_kind(backend: BackendV2 | None) -> type[Runner]:
    """Return the kind of runner for a backend."""
    return next(kind for kind in _RUNNERS if kind.accepts(backend))


def resolve_runner(
    backend: Any = None, sampler: Any = None, settings: DeviceSettings | None = None
) -> Runner:
    """Return the runner for a backend or its name, or for a sampler. No account is opened."""
    settings = settings or DeviceSettings()
    if isinstance(backend, str):
        backend = named_backend(backend)
    if backend is not None:
        check_type("backend", backend, BackendV2)
    if sampler is not None:
        return SamplerRunner(backend, settings, sampler)
    return runner_kind(backend)(backend, settings)


def resolve_local(backend: Any, sampler: Any, settings: DeviceSettings) -> Runner:
    """Return a runner for a run without a folder."""
    if is_ibm(backend) or is_ibm_name(backend):
        refuse_without_folder(getattr(backend, "name", backend))
    return resolve_runner(backend, sampler, settings)


def resolve_model(backend: Any, settings: DeviceSettings) -> Runner:
    """Return a runner that gives exact probabilities, from a backend's error rates if need be."""
    runner = resolve_runner(backend, None, settings)
    if runner.exact:
        return runner
    return (
        SnapshotRunner(runner.backend, settings)
        if runner.has_qubits
        else IdealRunner(None, settings)
    )


def resolve_device(
    backend: Any, settings: DeviceSettings | None = None, account: str | None = None
) -> Runner:
    """Return the runner of an IBM device, or of a device that we can simulate."""
    device = open_device(open_service(account), backend) if is_ibm_name(backend) else backend
    runner = resolve_runner(device, None, settings) if isinstance(device, str | BackendV2) else None
    if runner is None or not runner.has_qubits or isinstance(runner, SamplerRunner):
        raise ValueError(
            "backend must be an IBM device or a fake backend, such as 'ibm_fez' or 'fake_fez', "
            f"for a plan or a folder, got {describe(getattr(backend, 'name', backend))}."
        )
    return runner
