"""Runs on the caller's own sampler, or on another provider's backend."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, BitArray, StatevectorSampler
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.wiring import OUTCOME_REGISTER
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.placement.assembling import Copy
from qelm_qiskit.runners import sampler_calls, sampler_kinds
from qelm_qiskit.runners.flips import Lengths, simulated_lengths
from qelm_qiskit.runners.ibm import refuse_without_folder
from qelm_qiskit.runners.kinds import is_aer, is_basic, is_ibm, is_snapshot
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.runners.sampler_calls import Call
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.runners.tallies import CountTally, ShotTally
from qelm_qiskit.simulation.binding import bindable_circuit, translated
from qelm_qiskit.support.checks import Array, Seed, check_type, make_rng, warn
from qelm_qiskit.support.progress import progress_bar

# Two calls that agree shot for shot, against odds longer than these, drew the same random numbers.
_LOG_ODDS_OF_CHANCE = np.log(1e-12)


class _Pub(NamedTuple):
    circuit: QuantumCircuit
    values: Array
    registers: Sequence[str]


class SamplerRunner(Runner):
    """Sends circuits to a sampler. A backend without one gets a `BackendSamplerV2`."""

    kind = "sampler"

    def __init__(
        self, backend: BackendV2 | None, settings: DeviceSettings, sampler: Any = None
    ) -> None:
        if sampler is None:
            sampler = BackendSamplerV2(backend=backend)
        self._sampler = check_type("sampler", sampler, BaseSamplerV2)
        own = sampler_kinds.sampler_backend(sampler)
        if is_ibm(own):
            raise ValueError(
                "sampler must not run on an IBM device, where a lost connection would lose paid "
                "shots. Pass backend= and folder= instead, with its options as options=."
            )
        if backend is not None and is_ibm(backend):
            refuse_without_folder(backend.name)
        super().__init__(backend or own, settings)
        self._on_aer = is_aer(own) or is_snapshot(own)
        self._local = self._on_aer or is_basic(own) or isinstance(sampler, StatevectorSampler)
        self.simulated = self._local or None
        self._refuse_options()
        if settings.reset_error is not None:
            self._refuse_reset_error()

    @classmethod
    def accepts(cls, backend: BackendV2 | None) -> bool:
        """Accept any backend, since all can run circuits."""
        return True

    @property
    def name(self) -> str:
        """The backend's name, or else the sampler's class."""
        return type(self._sampler).__name__ if self.backend is None else self.backend.name

    @property
    def noisy(self) -> bool:
        """False only for a simulator that is known to have no noise."""
        return sampler_kinds.sampler_has_noise(self._sampler)

    @property
    def needs_calibration(self) -> bool:
        """True, since a sampler can add what we do not see."""
        return True

    @property
    def own_seed(self) -> Seed:
        """That of a sampler whose kind we know."""
        known = sampler_kinds.can_reseed(self._sampler)
        return sampler_kinds.own_seed(self._sampler) if known else None

    def measure(self, parts: Sequence[Part], shots: int | None, seed: Seed) -> Tables:
        """Run in several calls, each with random numbers of its own."""
        if shots is None:
            raise ValueError(
                f"shots must be an integer on {self.name}, which only samples, got None."
            )
        executions = shots * sum(part.rows * part.repeats for part in parts)
        if executions > sampler_calls.MAX_SAMPLED_EXECUTIONS:
            raise ValueError(
                f"shots must add up to at most {sampler_calls.MAX_SAMPLED_EXECUTIONS:.0e} on a "
                f"sampler, which returns every one, got {executions:.3g}. A simulator passed as "
                "backend= draws any number at once."
            )
        pubs = [self._pub(part) for part in parts]
        bits = parts[0].experiment.reservoir.num_bits
        kind = CountTally if parts[0].settings is None else ShotTally
        tallies = [[kind(len(pub.values), bits) for _ in pub.registers] for pub in pubs]
        rng, first = self._seeds(pubs, seed), None
        with progress_bar(executions, "Running", "shot", seconds=0) as bar:
            for call in self._calls(parts, pubs, shots, seed):
                results = self._run(call, pubs, rng)
                for (index, rows), copies in zip(call.rows.items(), results, strict=True):
                    for tally, result in zip(tallies[index], copies, strict=True):
                        tally.add(rows, result)
                if first is None:
                    first = results[0][0]
                elif not sampler_kinds.can_reseed(self._sampler):
                    _refuse_same_shots(first, results[0][0])
                bar.update(call.executions)
        return [[tally.table() for tally in copies] for copies in tallies]

    def _default_reset(self, injections: int) -> str:
        """Return the plain reset, which is the only one that a simulator's sampler can run."""
        return "reset"

    def _lengths(self, experiment: Experiment, copy: Copy | None) -> Lengths:
        own = sampler_kinds.sampler_backend(self._sampler)
        if is_aer(own):
            return simulated_lengths(experiment, copy, own)
        return super()._lengths(experiment, copy)

    def _pub(self, part: Part) -> _Pub:
        if part.placement is not None:
            circuit, registers = part.placement.circuit(), part.placement.registers
        else:
            circuit, registers = part.experiment.circuit(), [OUTCOME_REGISTER]
            if self.backend is not None and self._on_aer:
                circuit = translated(circuit, self.backend.target)
            elif self.backend is not None:
                circuit = transpile(circuit, self.backend, optimization_level=0, seed_transpiler=0)
        if isinstance(self._sampler, StatevectorSampler) and "reset" in circuit.count_ops():
            raise ValueError(
                "sampler must simulate resets shot by shot, got a StatevectorSampler, which picks "
                "one branch for all shots. Pass backend=AerSimulator(), or no backend at all."
            )
        circuit = bindable_circuit(circuit) if self._on_aer else circuit
        values = part.values(circuit)
        if not circuit.num_parameters:
            # Aer runs only the first row of such a circuit, also inside another sampler.
            circuit.global_phase, values = Parameter("row"), np.zeros((len(values), 1))
        return _Pub(circuit, values, registers)

    def _calls(
        self, parts: Sequence[Part], pubs: Sequence[_Pub], shots: int, seed: Seed
    ) -> Iterator[Call]:
        most = sampler_calls.AER_SEED_SPACING if self._on_aer else sampler_calls.EXECUTIONS_PER_CALL
        if self._local and sampler_kinds.can_reseed(self._sampler):
            for index, (part, pub) in enumerate(zip(parts, pubs, strict=True)):
                rows, total = len(pub.values), shots * part.repeats
                yield from sampler_calls.calls_by_rows(index, pub.circuit, rows, total, most)
            return
        # A fixed shuffle lets a sampler with a seed of its own repeat its run.
        rng = make_rng(0 if seed is None else seed)
        orders = [sampler_calls.row_order(p.rows, p.repeats, rng) for p in parts]
        yield from sampler_calls.calls_by_shots(orders, shots, most)

    def _seeds(self, pubs: Sequence[_Pub], seed: Seed) -> np.random.Generator | None:
        """Return the source of each call's seed, or None to leave the sampler as it is.

        The circuits and values enter too, since one seeded sampler often serves both a training
        and a test run, whose noise must be independent.
        """
        if not sampler_kinds.can_reseed(self._sampler):
            return None
        given = [s for s in (self.own_seed, seed) if s is not None]
        if not given:
            return make_rng(None) if self._local else None
        digest = hashlib.sha256()
        for source in given:
            digest.update(make_rng(source).bytes(16))
        for pub in pubs:
            digest.update(circuit_digest(pub.circuit).encode() + pub.values.round(9).tobytes())
        return make_rng(int.from_bytes(digest.digest()))

    def _run(
        self, call: Call, pubs: Sequence[_Pub], rng: np.random.Generator | None
    ) -> list[list[BitArray]]:
        """Return the shots of each of a call's circuits and copies."""
        sampler, shots = self._sampler, call.shots
        if rng is not None:
            sampler = sampler_kinds.reseeded(sampler, rng, 62 if self._on_aer else 31)
        sent = [
            (pubs[index].circuit, pubs[index].values[rows]) for index, rows in call.rows.items()
        ]
        results = sampler.run(sent, shots=shots).result()
        return [
            [_by_row(result.data[name], len(rows), shots) for name in pubs[index].registers]
            for (index, rows), result in zip(call.rows.items(), results, strict=True)
        ]


def _by_row(bits: BitArray, rows: int, shots: int) -> BitArray:
    # Some samplers drop the axis of a single row, which is no reason to throw its shots away.
    if bits.size != rows:
        raise RuntimeError(f"The sampler returned results of shape {bits.shape} for {rows} states.")
    if bits.num_shots < shots:
        warn(f"The sampler returned {bits.num_shots} of the {shots} shots asked for.")
    return BitArray(bits.array.reshape(rows, bits.num_shots, -1), bits.num_bits)


def _refuse_same_shots(first: BitArray, later: BitArray) -> None:
    shots = min(first.num_shots, later.num_shots)
    if not np.array_equal(first.array[:, :shots], later.array[:, :shots]):
        return
    counts = (np.unique(row, axis=0, return_counts=True)[1] for row in first.array)
    agreement = [((each / first.num_shots) ** 2).sum() for each in counts]
    if shots * np.log(agreement).sum() < _LOG_ODDS_OF_CHANCE:
        raise ValueError(
            "sampler must draw new random numbers for each call, got one that returned the same "
            "shots twice. Remove its seed, or pass its simulator as backend= with seed=."
        )
