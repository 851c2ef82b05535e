"""Telling kinds of backend apart, and finding device snapshots by name."""

import sys
from datetime import UTC
from functools import cache
from typing import Any

from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target


def is_instance(value: object, module: str, name: str) -> bool:
    """Check a type without importing its module, which cannot be needed if it is not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_aer(backend: object) -> bool:
    """Return whether this is an `AerSimulator`."""
    return is_instance(backend, "qiskit_aer", "AerSimulator")


def is_basic(backend: object) -> bool:
    """Return whether this is Qiskit's own noiseless simulator."""
    return is_instance(backend, "qiskit.providers.basic_provider", "BasicSimulator")


def is_ibm(backend: object) -> bool:
    """Return whether this is a real IBM device."""
    return is_instance(backend, "qiskit_ibm_runtime", "IBMBackend")


def is_ibm_name(backend: object) -> bool:
    """Return whether this is the name of a real IBM device, such as `"ibm_fez"`."""
    return isinstance(backend, str) and backend.startswith("ibm_")


def is_snapshot(backend: object) -> bool:
    """Return whether this is a fake backend, which would itself only call Aer."""
    fake = sys.modules.get("qiskit_ibm_runtime.fake_provider.fake_backend")
    kinds = [GenericBackendV2, *([fake.FakeBackendV2] if fake else [])]
    # A subclass with its own run method is somebody's backend, and must not be simulated.
    return any(getattr(type(backend), "run", None) is kind.run for kind in kinds)


def named_backend(name: str) -> BackendV2 | None:
    """Return `"ideal"` as None, `"aer"` as a simulator, or a snapshot such as `"fake_fez"`."""
    key = _simplify(name)
    if key == "ideal":
        return None
    if key in ("aer", "aersimulator"):
        from qiskit_aer import AerSimulator

        return AerSimulator()
    if is_ibm_name(name):
        raise ValueError(
            f"backend must be a simulator here, got the device {name!r}. Run on it with submit "
            "and collect, or use a snapshot such as 'fake_fez'."
        )
    from qiskit_ibm_runtime import fake_provider

    snapshots = {
        kind.backend_name: kind
        for kind in vars(fake_provider).values()
        if isinstance(getattr(kind, "backend_name", None), str)
    }
    for label, kind in snapshots.items():
        if key in (_simplify(label), _simplify(kind.__name__)):
            return _snapshot(kind)
    raise ValueError(
        f"backend must be 'ideal', 'aer' or a device snapshot, got {name!r}. "
        f"The snapshots are {', '.join(sorted(snapshots))}."
    )


@cache
def _snapshot(kind: type[BackendV2]) -> BackendV2:
    """Read a snapshot's files once. Callers who give a name never get hold of the object."""
    return kind()


def has_noise(backend: BackendV2 | None) -> bool:
    """Return whether a backend may have noise. An unknown one may."""
    if backend is None:
        return True
    if is_aer(backend):
        return is_noise(backend.options.noise_model)
    return lists_noise(backend.target) if is_snapshot(backend) else not is_basic(backend)


def is_noise(model: Any) -> bool:
    """Return whether Aer's option `noise_model` holds any."""
    return model is not None and not model.is_ideal()


def lists_noise(target: Target) -> bool:
    """Return whether a target gives any instruction an error, or any qubit a lifetime."""
    entries = (entry for name in target.operation_names for entry in target[name].values())
    lifetimes = (getattr(qubit, "t1", None) for qubit in target.qubit_properties or [])
    return any(entry and entry.error for entry in entries) or any(lifetimes)


def calibration_date(backend: BackendV2 | None) -> str | None:
    """Return when an IBM device, or the one in a snapshot, was last calibrated."""
    properties = backend.properties() if backend and hasattr(backend, "properties") else None
    return date_of(properties)


def date_of(properties: Any) -> str | None:
    """Return when the error rates in a device's properties were measured."""
    date = getattr(properties, "last_update_date", None)
    return date and date.astimezone(UTC).isoformat(timespec="seconds")


def _simplify(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
