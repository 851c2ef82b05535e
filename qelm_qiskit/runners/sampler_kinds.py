"""What Qiskit's, Aer's and the runtime's samplers run on, and how each takes a seed."""

import copy
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2

from qelm_qiskit.runners.internals import aer_backend, with_seed
from qelm_qiskit.runners.kinds import has_noise, is_instance, is_noise


def sampler_backend(sampler: BaseSamplerV2) -> BackendV2 | None:
    """Return the backend that a sampler runs on, where it has one."""
    if _from_aer(sampler):
        return aer_backend(sampler)
    backend = getattr(sampler, "backend", None)
    backend = backend() if callable(backend) else backend
    return backend if isinstance(backend, BackendV2) else None


def sampler_has_noise(sampler: BaseSamplerV2) -> bool:
    """Return whether a sampler may have noise. An unknown one may."""
    if isinstance(sampler, StatevectorSampler):
        return False
    run_options = getattr(getattr(sampler, "options", None), "run_options", None) or {}
    return has_noise(sampler_backend(sampler)) or is_noise(run_options.get("noise_model"))


def can_reseed(sampler: BaseSamplerV2) -> bool:
    """Return whether `reseeded` knows this kind of sampler."""
    if isinstance(sampler, BackendSamplerV2):
        return "seed_simulator" in sampler.backend.options
    return isinstance(sampler, StatevectorSampler) or _from_aer(sampler) or _from_runtime(sampler)


def own_seed(sampler: BaseSamplerV2) -> Any:
    """Return the seed of a sampler that `reseeded` knows, or else that of its backend."""
    if isinstance(sampler, BackendSamplerV2):
        seed = sampler.options.seed_simulator
    else:
        seed = sampler.options.simulator.seed_simulator if _from_runtime(sampler) else sampler.seed
    backend = sampler_backend(sampler)
    return backend.options.get("seed_simulator") if seed is None and backend else seed


def reseeded(sampler: BaseSamplerV2, rng: np.random.Generator, bits: int) -> BaseSamplerV2:
    """Return a copy of a sampler with a new seed of so many bits."""
    seed = int(rng.integers(2**bits))
    if _from_runtime(sampler):
        fresh = copy.copy(sampler)
        fresh.options = copy.deepcopy(sampler.options)
        fresh.options.simulator.seed_simulator = seed
        return fresh
    # With an integer, a StatevectorSampler would give every row the same random numbers.
    by_row = isinstance(sampler, StatevectorSampler)
    return with_seed(sampler, np.random.default_rng(seed) if by_row else seed)


def _from_aer(sampler: BaseSamplerV2) -> bool:
    return is_instance(sampler, "qiskit_aer.primitives", "SamplerV2")


def _from_runtime(sampler: BaseSamplerV2) -> bool:
    return is_instance(sampler, "qiskit_ibm_runtime", "SamplerV2")
