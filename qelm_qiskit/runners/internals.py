"""All that we use of Qiskit, Aer and the IBM runtime outside their public interfaces.

None of it has a public equivalent. `tests/hardware/test_internals.py` fails when a part moves.
"""

import copy
from dataclasses import replace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2
from qiskit.providers import BackendV2


def instance_of(device: BackendV2) -> str:
    """Return the instance through which an IBM device was opened."""
    return str(device._instance)


def session_device(session: Any) -> BackendV2:
    """Return the device of a `Batch` or `Session`, which itself gives only the name."""
    return session._backend


def usage_of(device: BackendV2) -> dict[str, Any]:
    """Ask for the usage of a device's instance. The service reports whichever it used last."""
    return dict(device._api_client.cloud_usage())


def cancel_reason(job: Any) -> str | None:
    """Return why IBM cancelled a job whose status has been read."""
    return job._reason


def aer_backend(sampler: BaseSamplerV2) -> BackendV2:
    """Return the simulator inside Aer's sampler."""
    return sampler._backend


def with_seed(sampler: BaseSamplerV2, seed: Any) -> BaseSamplerV2:
    """Return a copy of one of Qiskit's or Aer's samplers with another seed."""
    fresh = copy.copy(sampler)
    if isinstance(sampler, BackendSamplerV2):
        fresh._options = replace(sampler.options, seed_simulator=seed)
    else:
        fresh._seed = seed
    return fresh


def twirled_shots(shots: int, randomisations: Any, shots_each: Any) -> tuple[int, int]:
    """Return the randomisations and the shots of each, where either may be `"auto"`."""
    from qiskit_ibm_runtime.executor.calculate_twirling_shots import calculate_twirling_shots

    return calculate_twirling_shots(shots, randomisations, shots_each)


def prepared_circuit(pub: Any, options: dict[str, Any], backend: BackendV2) -> QuantumCircuit:
    """Return the circuit that the runtime's sampler would upload for a PUB."""
    from qiskit_ibm_runtime.executor_sampler.prepare import prepare
    from qiskit_ibm_runtime.options_models import SamplerOptions

    program, _ = prepare([pub], SamplerOptions(**options), 1, backend=backend)
    return program.items[0].circuit
