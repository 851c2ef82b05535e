"""A request made ready for a runner: its circuits, their qubits and their shots."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.calibration import CalibrationExperiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.data.array_setup import ArraySetup
from qelm_qiskit.data.counts import check_counts_size
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.data.provenance import PreparationRecord, Provenance
from qelm_qiskit.placement.placing import Placement
from qelm_qiskit.runners.allotment import Allotment, allot, calibration_shots
from qelm_qiskit.runners.array_parts import with_settings
from qelm_qiskit.runners.options import added_gates, randomise, twirls_gates
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.support.checks import MAX_SHOTS, Array


@dataclass(frozen=True, eq=False)
class Arrangement:
    """A run that is ready to start.

    Attributes:
        request: What was asked for.
        runner: What will run it.
        parts: The circuits of the inputs in their order, and last that of the calibration.
        shots: Those of each repeat of a row on each copy, or None for exact probabilities.
        calibration: False, True for the default share, or the share.
    """

    request: Request
    runner: Runner
    parts: tuple[Part, ...]
    shots: int | None
    calibration: bool | float

    @property
    def inputs(self) -> tuple[Part, ...]:
        """The parts other than the calibration."""
        return self.parts[: len(self.request.experiments)]

    @property
    def placements(self) -> list[Placement]:
        """Those of all parts, or none without a device."""
        return [part.placement for part in self.parts if part.placement]

    @property
    def qubits(self) -> tuple[tuple[int, ...], ...]:
        """The physical qubits of each copy: inputs, nodes, and then the ancillas of any part."""
        return tuple(
            tuple(dict.fromkeys(qubit for copy in same for qubit in copy.qubits))
            for same in zip(*(placement.copies for placement in self.placements), strict=True)
        )

    @property
    def rows_per_job(self) -> int:
        """The rows of all parts, with their repeats."""
        return sum(part.rows * part.repeats for part in self.parts)

    def shared_among(self, copies: int, most_rows: int = MAX_SHOTS) -> "Arrangement":
        """Return the same parts, with the shots and repeats that so many copies need.

        An array gets its settings, and fewer of them if a job would have over `most_rows`.
        """
        shots = self.request.shots
        if shots is None:
            return self
        if self.request.is_array:
            drawn, size = with_settings(self.request, self.runner, self.parts, copies, most_rows)
            return replace(self, parts=drawn, shots=size)
        # Rounded up, since the pooled measurement stays the same only if all shares are equal.
        each = -(-shots // copies)
        allotment = Allotment(each)
        if self.calibration:
            rows, options = len(self.parts[-1].experiment), self.runner.settings.options
            wanted = calibration_shots(each, self.request.rows, rows, self.calibration)
            wanted = min(wanted, MAX_SHOTS / copies)
            allotment = allot(each, wanted, lambda asked: randomise(options, asked)[1])
        repeats = [allotment.input_repeats] * len(self.inputs) + [allotment.calibration_repeats]
        parts = [replace(part, repeats=n) for part, n in zip(self.parts, repeats, strict=False)]
        return replace(self, parts=tuple(parts), shots=allotment.shots)

    def measure(self) -> Tables:
        """Run it."""
        return self.runner.measure(self.parts, self.shots, self.request.seed)

    def flips(self) -> Array | None:
        """Return those of the calibration rows, if a single reservoir has any."""
        needed = self.calibration and not self.request.is_array
        return self.runner.flips(self.parts[-1]) if needed else None

    def setup(self) -> ArraySetup | None:
        """Return what gives the bits their meaning, if this is the run of an array."""
        if not self.request.is_array:
            return None
        last = self.parts[-1]
        settings = tuple(part.settings for part in self.parts if part.settings is not None)
        blocks = last.experiment.reservoir.records
        return ArraySetup(blocks, settings, self.runner.reset_errors(last))

    def record(self) -> Provenance:
        """Return all that is known of the run before it starts."""
        request, runner, reservoir = self.request, self.runner, self.request.reservoir
        return Provenance(
            reservoir.fingerprint,
            runner.name,
            num_inputs=reservoir.num_inputs,
            num_nodes=reservoir.num_nodes,
            injections=reservoir.injections,
            measure=None if isinstance(reservoir, ReservoirArray) else reservoir.measure,
            backend_kind=runner.kind,
            simulated=runner.simulated,
            noisy=runner.noisy,
            calibrated_at=runner.calibrated_at,
            preparation=self._preparation_record(),
            reset_error=runner.reset_error,
            coherent_noise=runner.settings.coherent_noise,
            options=runner.settings.options,
            shots=request.shots,
            calibration=self.calibration,
            seed=request.recorded_seed(),
            **self._device_record(),
        )

    def _preparation_record(self) -> PreparationRecord:
        shapes = {own._digest for own in self.request.preparations}
        placements = self.placements[: len(self.inputs)]
        errors = [np.mean([copy.preparation_error for copy in p.copies]) for p in placements]
        return PreparationRecord(
            kind=self.parts[0].experiment.preparation_kind,
            digest=_short_hash("".join(sorted(shapes))) if shapes else None,
            error=0.0 if not self.runner.noisy else float(max(errors, default=0)) or None,
            seconds=placements[0].preparation_time if placements else 0.0,
        )

    def _device_record(self) -> dict[str, Any]:
        if not self.placements:
            return {}
        first, width = self.placements[0], self.placements[0].footprint.num_qubits
        gates, settings = first.physical_gates, self.runner.settings
        if not self.runner.simulated and (added := added_gates(settings.options)):
            # Twirling and decoupling change the measurement, so a readout must notice them.
            gates = _short_hash(json.dumps([gates, added], sort_keys=True))
        return {
            "layout": first.layout,
            "physical_gates": gates,
            "node_t2": first.node_t2,
            "reset": first.chip.reset,
            "initial_layout": np.asarray(settings.initial_layout).tolist(),
            "pass_manager": settings.pass_manager is not None,
            "ancillas": [qubits[width:] for qubits in self.qubits],
        }


def arrange(request: Request, runner: Runner, share: bool | float | None = None) -> Arrangement:
    """Add the calibration to a request, place all its circuits together, and share the shots.

    `share` is the calibration that a stored run had, in place of the request's.
    """
    if share is None:
        share = request.calibration_share(runner.needs_calibration)
    experiments = [*request.experiments]
    if isinstance(request.reservoir, ReservoirArray):
        experiments.append(ArrayExperiment.calibration(request.reservoir))
    elif share:
        experiments.append(CalibrationExperiment(request.reservoir))
    placements = runner.place(experiments)
    parts = tuple(
        Part(placement.experiment if placement else experiment, placement)
        for experiment, placement in zip(experiments, placements, strict=True)
    )
    copies = len(placements[0].copies) if placements[0] else 1
    if not request.is_array:
        check_counts_size(copies * sum(map(len, experiments)), request.reservoir.num_bits)
    if twirls_gates(runner.settings.options) and request.reservoir.injections > 1:
        _check_waits_survive_twirling(parts)
    return Arrangement(request, runner, parts, None, share).shared_among(copies)


def _check_waits_survive_twirling(parts: tuple[Part, ...]) -> None:
    """Twirling merges one-qubit gates into one layer. Anything else takes a time of its own."""
    slow = any(
        (len(qubits) > 1 and entry.name != "barrier") or entry.name in ("delay", "measure", "reset")
        for part in parts
        for entry, qubits in located(part.experiment.preparation.circuit)
    )
    if slow and len(parts) > 1:
        raise ValueError(
            "options must not twirl gates in this run. Gate twirling takes no delays, so the "
            "nodes would wait less for the calibration, or for a shorter circuit, than for the "
            "other inputs. Twirl only the measurements, use one injection, or run one circuit "
            "with calibration=False."
        )


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
