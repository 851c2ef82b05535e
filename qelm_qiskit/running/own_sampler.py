"""Runs on the caller's own sampler or backend."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, BitArray, StatevectorSampler
from qiskit.providers import BackendV2

from qelm_qiskit.data.counts import count_bits
from qelm_qiskit.simulation.backends import is_aer, is_instance, is_snapshot
from qelm_qiskit.simulation.binding import bindable_circuit
from qelm_qiskit.support.checks import Array, warn

# Aer seeds shot j of row i with seed + 2113 i + j, so rows with more shots share random numbers.
_AER_SEED_SPACING = 2113


def sampler_backend(sampler: BaseSamplerV2) -> BackendV2 | None:
    """Return the backend that a sampler runs on, where it has one."""
    if is_instance(sampler, "qiskit_aer.primitives", "SamplerV2"):
        return sampler._backend  # There is no public way to its noise model's gates.
    backend = getattr(sampler, "backend", None)
    backend = backend() if callable(backend) else backend
    return backend if isinstance(backend, BackendV2) else None


def run_on_sampler(
    sampler: BaseSamplerV2,
    circuit: QuantumCircuit,
    values: Array,
    registers: Sequence[str],
    shots: int,
) -> list[Array]:
    """Send one PUB, and return the counts of each register."""
    if isinstance(sampler, StatevectorSampler):
        if "reset" in circuit.count_ops():
            raise ValueError(
                "sampler must simulate resets shot by shot, got a StatevectorSampler, which picks "
                "one branch for all shots. Pass backend=AerSimulator(), or no backend at all."
            )
        if type(sampler) is StatevectorSampler:
            # With an integer seed it would give every row the same random numbers.
            sampler = StatevectorSampler(seed=np.random.default_rng(sampler.seed))
    backend = sampler_backend(sampler)
    on_aer = is_aer(backend) or is_snapshot(backend)
    if on_aer and not circuit.num_parameters:
        # Aer's sampler returns zeros after the first row of such a circuit, so ask for one row.
        results = _sample(sampler, circuit, values[:1], registers, len(values) * shots)
        return [count_bits(bits.reshape(len(values), shots)) for bits in results]
    circuit = bindable_circuit(circuit) if on_aer else circuit
    repeats = -(-shots // _AER_SEED_SPACING) if on_aer else 1
    if repeats > 1:
        # Repeated rows of fewer shots get disjoint seeds.
        sweep = np.repeat(values[:, None], repeats, axis=1)
        results = _sample(sampler, circuit, sweep, registers, -(-shots // repeats))
        results = [bits.reshape(len(values), repeats * bits.num_shots) for bits in results]
        return [count_bits(bits.slice_shots(range(shots))) for bits in results]
    return [count_bits(bits) for bits in _sample(sampler, circuit, values, registers, shots)]


def default_sampler(backend: BackendV2, rng: np.random.Generator | None) -> BaseSamplerV2:
    """Wrap a backend, passing on a seed if there is one and the backend takes one."""
    if rng is None or "seed_simulator" not in backend.options:
        return BackendSamplerV2(backend=backend)
    return BackendSamplerV2(backend=backend, options={"seed_simulator": int(rng.integers(2**31))})


def _sample(
    sampler: BaseSamplerV2,
    circuit: QuantumCircuit,
    values: Array,
    registers: Sequence[str],
    shots: int,
) -> list[BitArray]:
    data = sampler.run([(circuit, values)], shots=shots).result()[0].data
    results = [data[name] for name in registers]
    # Some samplers drop the axis of a single row, which is no reason to throw its shots away.
    if results[0].size != np.prod(values.shape[:-1]):
        raise RuntimeError(
            f"The sampler returned results of shape {results[0].shape} for {len(values)} states."
        )
    if results[0].num_shots < shots:
        warn(f"The sampler returned {results[0].num_shots} of the {shots} shots asked for.")
    return results
