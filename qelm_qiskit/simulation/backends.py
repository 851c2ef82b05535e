"""Telling kinds of backend apart, and finding device snapshots by name."""

import sys

import numpy as np
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2

from qelm_qiskit.support.checks import Seed, make_rng


def is_instance(value: object, module: str, name: str) -> bool:
    """Check a type without importing its module, which cannot be needed if it is not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_aer(backend: object) -> bool:
    """Return whether this is an `AerSimulator`."""
    return is_instance(backend, "qiskit_aer", "AerSimulator")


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
            return kind()
    raise ValueError(
        f"backend must be 'ideal', 'aer' or a device snapshot, got {name!r}. "
        f"The snapshots are {', '.join(sorted(snapshots))}."
    )


def simulator_rng(backend: BackendV2, seed: Seed) -> np.random.Generator:
    """Return the generator for simulated shots. Without a seed, the simulator's own counts."""
    return make_rng(backend.options.get("seed_simulator") if seed is None else seed)


def _simplify(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
