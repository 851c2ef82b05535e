"""An experiment in a device's own gates, with a reservoir that is the same for any inputs."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import PassManager, TranspilerError

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.classical import append_with_fresh_bits
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.preparation import without_idle_qubits
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.circuits.wiring import OUTCOME_REGISTER
from qelm_qiskit.data.provenance import Layout
from qelm_qiskit.placement.array_layouts import choose_array_layouts
from qelm_qiskit.placement.assembling import AnyExperiment, Copy, assemble_copies
from qelm_qiskit.placement.bell_blocks import as_laid_out, is_ready_made
from qelm_qiskit.placement.chip import NO_RESET, Chip, Qubits, linking_gates
from qelm_qiskit.placement.footprint import Footprint, rounds_of, sources_at_once
from qelm_qiskit.placement.fresh import side_by_side
from qelm_qiskit.placement.layouts import (
    check_initial_layout,
    check_layouts,
    check_links,
    choose_layouts,
)
from qelm_qiskit.placement.sources import Source, draft_source
from qelm_qiskit.placement.timing import duration
from qelm_qiskit.support.checks import check_choice, check_integer, check_type, describe


@dataclass(frozen=True, eq=False)
class Placement:
    """Disjoint copies of an experiment on one device, and the seconds that an input takes.

    `experiment` is the `Experiment` or `ArrayExperiment` as it really runs.
    """

    experiment: Any
    chip: Chip
    footprint: Footprint
    copies: tuple[Copy, ...]
    preparation_time: float
    _choose_layouts: Callable[[int | None], list[Qubits]]

    @property
    def routing_gates(self) -> int:
        """The two-qubit gates that routing added to one shot, in the copy that got most."""
        return max(copy.routing_gates for copy in self.copies)

    @cached_property
    def max_copies(self) -> int:
        """How many copies `copies="max"` would run of the experiments placed together."""
        try:
            return len(self._choose_layouts(None))
        except ValueError:  # Only the caller's own layout fits.
            return len(self.copies)

    @property
    def layout(self) -> Layout:
        """The reservoir's physical qubits, as `layout=` takes them."""
        layouts = tuple(copy.qubits[: self.footprint.num_qubits] for copy in self.copies)
        purified = self.experiment.preparation_kind == "purified"
        qubits = layouts[0] if len(layouts) == 1 else layouts
        return Layout(qubits, self.preparation_time, purified, self.chip.reset)

    @property
    def physical_gates(self) -> str:
        """A digest of the reservoir's native gates in all copies."""
        digests = sorted(copy.step_digest for copy in self.copies)
        if self.chip.reset != "reset":
            digests.append(self.chip.reset)
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]

    @cached_property
    def duration(self) -> float:
        """The seconds of one shot."""
        return max(duration(copy.circuit, copy.target) for copy in self.copies)

    @property
    def node_t2(self) -> float | None:
        """The shortest T2 of any node, or None if the device gives none."""
        footprint = self.footprint
        nodes = [copy.qubits[footprint.num_inputs : footprint.num_qubits] for copy in self.copies]
        shortest = min((float(self.chip.t2[q]) for part in nodes for q in part), default=math.inf)
        return shortest if math.isfinite(shortest) else None

    @property
    def registers(self) -> list[str]:
        """The name of each copy's outcome register in `circuit()`."""
        return [_register_name(OUTCOME_REGISTER, index) for index in range(len(self.copies))]

    def shots_per_copy(self, shots: int) -> int:
        """Round up, since the pooled measurement stays the same only if all shares are equal."""
        return -(-shots // len(self.copies))

    def circuit(self, scheduled: bool = True) -> QuantumCircuit:
        """Return all copies as one circuit on the whole device."""
        whole = QuantumCircuit(self.chip.target.num_qubits, name="qelm")
        for index, copy in enumerate(self.copies):
            part = copy.circuit if scheduled else copy.unscheduled
            rename = partial(_register_name, copy=index)
            append_with_fresh_bits(whole, part, copy.qubits, rename, copy=False)
        if self.chip.reset not in ("reset", NO_RESET):
            reset = self.chip.target.operation_from_name(self.chip.reset)
            for index, entry in enumerate(whole.data):
                if entry.name == "reset":
                    whole.data[index] = entry.replace(reset)
        whole.global_phase = 0
        return whole


def is_device(backend: BackendV2) -> bool:
    """Return whether a backend has particular qubits, and is not just an ideal simulator."""
    target = backend.target
    return "measure" in target and any(None not in target[name] for name in linking_gates(target))


def place_together(
    experiments: Sequence[AnyExperiment],
    backend: BackendV2,
    layout: Any = None,
    copies: int | str = 1,
    reset: str = "reset",
    pass_manager: PassManager | None = None,
    initial_layout: Any = None,
) -> list[Placement]:
    """Place experiments of one reservoir so that all of them make the same measurement.

    They get the same qubits and gates for the reservoir, and its nodes wait between injections
    for as long as the slowest of them takes to reset its qubits and prepare an input.
    `pass_manager` and `initial_layout` apply only to the user's own circuits. The ready-made array
    for purities may come back with its blocks merged into pairs.

    Raises:
        BlocksDoNotFitError: If the chip has room for only some of an array's blocks.
    """
    if isinstance(copies, str) and copies != "max":
        raise ValueError(f"copies must be an integer or 'max', got {describe(copies)}.")
    count = None if copies == "max" else check_integer("copies", copies)
    resets = {
        "reset",
        NO_RESET,
        *(name for name in backend.operation_names if name.startswith("reset")),
    }
    check_choice(f"On {backend.name}, reset", reset, sorted(resets))
    if (different := len({experiment.reservoir for experiment in experiments})) != 1:
        raise ValueError(f"experiments must share one reservoir, got {different}.")
    reservoir, chip = experiments[0].reservoir, Chip(backend.target, reset)
    if isinstance(layout, Layout) and layout.purified:
        experiments = [
            Experiment(each.reservoir, each.inputs, purify=True)
            if isinstance(each, Experiment) and each.preparation_kind == "pure"
            else each
            for each in experiments
        ]
    if pass_manager is None and initial_layout is None:  # Those go by the circuit's own numbering.
        experiments = [
            type(each)(reservoir, without_idle_qubits(each.preparation))  # type: ignore[arg-type]
            if each.preparation_kind == "own"
            else each
            for each in experiments
        ]
    _check_resets(experiments, chip, backend.name)
    footprint = Footprint(reservoir, chip)
    layouts = None if layout is None else check_layouts(layout, footprint.num_qubits, chip)
    if layouts and count not in (1, None, len(layouts)):
        raise ValueError(
            f"layout must hold one list of qubits for each of the {count} copies, "
            f"got {len(layouts)}."
        )
    try:
        sources = _draft_sources(experiments, chip, pass_manager, initial_layout)
        several = len(layouts) if layouts else count or 1
        if several > 1 and any(source.fixed_sites for source in sources):
            raise ValueError(
                "copies must be 1 where initial_layout or pass_manager chooses the qubits of the "
                f"circuit, got {several}."
            )
        if isinstance(reservoir, Reservoir):
            own = any(each.preparation_kind == "own" for each in experiments)
            choose = partial(choose_layouts, footprint, sources, chip, own=own)
            layouts = layouts or choose(count)
        else:
            choose = partial(choose_array_layouts, reservoir, sources, chip)
            layouts = layouts or choose(count)
            if is_ready_made(reservoir) and footprint.num_nodes:
                reservoir = as_laid_out(reservoir, layouts, chip)
            experiments = [
                ArrayExperiment(reservoir, each.preparation, each.preparation_kind)
                for each in experiments
            ]
            footprint = Footprint(reservoir, chip)
        check_links(layouts, footprint, chip)
        wanted_time = layout.preparation_time if isinstance(layout, Layout) else 0.0
        rows, seconds = assemble_copies(experiments, sources, footprint, chip, layouts, wanted_time)
        return [
            Placement(each, chip, footprint, row, seconds, choose)
            for each, row in zip(experiments, rows, strict=True)
        ]
    except TranspilerError as error:
        raise ValueError(f"The circuit cannot run on {backend.name}: {error}") from None


def _check_resets(experiments: Sequence[AnyExperiment], chip: Chip, device: str) -> None:
    """Refuse resets that the device lacks, and more fresh qubits than it has."""
    reservoir = experiments[0].reservoir
    at_once = sources_at_once(reservoir, chip)
    if "reset" not in chip.target:
        circuits = [block.circuit for block in set().union(*rounds_of(reservoir))]
        circuits += [each.preparation.circuit for each in experiments]
        if any("reset" in circuit.count_ops() for circuit in circuits):
            raise ValueError(
                f"backend must support mid-circuit reset for a circuit that has one, got {device}, "
                "which does not. Choose another device."
            )
        if reservoir.injections > at_once:
            raise ValueError(
                f"reset must be 'none' on {device}, which has no mid-circuit reset, got "
                f"{chip.reset!r}. Leave it out, and each injection gets fresh qubits."
            )
    if at_once == 1:
        return
    width = max(without_idle_qubits(each.preparation).circuit.num_qubits for each in experiments)
    if at_once * width > len(chip.usable):
        raise ValueError(
            f"Without a mid-circuit reset, {at_once} injections need {at_once} copies of {width} "
            f"qubit(s), but {device} has {len(chip.usable)} working qubits. Use fewer injections, "
            "a narrower circuit, or a device that can reset."
        )


def _draft_sources(
    experiments: Sequence[AnyExperiment], chip: Chip, pass_manager: Any, initial_layout: Any
) -> list[Source]:
    own = [each for each in experiments if each.preparation_kind == "own"]
    if not own and not (pass_manager is None and initial_layout is None):
        raise ValueError(
            "pass_manager and initial_layout need a circuit of your own, got states. Pass a "
            "Preparation, or choose the reservoir's qubits with layout."
        )
    if pass_manager is not None:
        check_type("pass_manager", pass_manager, PassManager)
    if initial_layout is not None:
        width = max(each.preparation.circuit.num_qubits for each in own)
        initial_layout = check_initial_layout(initial_layout, width, chip)
    reservoir = experiments[0].reservoir
    array = isinstance(reservoir, ReservoirArray)
    draft = partial(draft_source, gather=not array, line=array and reservoir.num_nodes > 0)
    return [
        side_by_side(
            draft(each.preparation, chip, *((pass_manager, initial_layout) if each in own else ())),
            sources_at_once(reservoir, chip),
            each.source_at if isinstance(each, Experiment) else None,
        )
        for each in experiments
    ]


def _register_name(name: str, copy: int) -> str:
    return f"{name}_{copy}" if copy else name
