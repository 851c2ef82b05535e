"""An experiment in a device's own gates, with a reservoir that is the same for any inputs."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import CONTROL_FLOW_OP_NAMES
from qiskit.providers import BackendV2
from qiskit.transpiler import CouplingMap, Target, TranspilerError
from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.experiment import OUTCOME_REGISTER, Experiment
from qelm_qiskit.data.provenance import Layout
from qelm_qiskit.placement.chip import Chip
from qelm_qiskit.placement.layouts import Qubits, add_ancillas, check_layouts, choose_layouts
from qelm_qiskit.placement.timing import duration, in_device_time, schedule, ticks
from qelm_qiskit.support.checks import check_choice, check_integer, describe


class _Transpiled(NamedTuple):
    prepare: QuantumCircuit
    step: QuantumCircuit


class _Part(NamedTuple):
    qubits: Qubits
    target: Target
    prepare: QuantumCircuit
    step: QuantumCircuit


@dataclass(frozen=True, eq=False)
class Copy:
    """One copy of an experiment on a few qubits of a device.

    Attributes:
        qubits: The physical qubit of each wire: inputs, nodes, ancillas.
        target: The device's target cut down to those wires.
        circuit: The experiment on those wires, in native gates, with waits as explicit delays.
        unscheduled: The same without those delays.
        step_digest: A digest of the reservoir's native gates.
        preparation_error: The summed error rates of the gates that prepare one input.
    """

    qubits: Qubits
    target: Target
    circuit: QuantumCircuit
    unscheduled: QuantumCircuit
    step_digest: str
    preparation_error: float


@dataclass(frozen=True, eq=False)
class Placement:
    """Disjoint copies of an experiment on one device, and the seconds that an input takes."""

    experiment: Experiment
    chip: Chip
    copies: tuple[Copy, ...]
    preparation_time: float

    @property
    def layout(self) -> Layout:
        """The reservoir's physical qubits, as `layout=` takes them."""
        layouts = tuple(copy.qubits[: self.experiment.reservoir.num_qubits] for copy in self.copies)
        purified = self.experiment.preparation_kind == "purified"
        return Layout(layouts[0] if len(layouts) == 1 else layouts, self.preparation_time, purified)

    @property
    def physical_gates(self) -> str:
        """A digest of the reservoir's native gates in all copies."""
        digests = sorted(copy.step_digest for copy in self.copies)
        if self.chip.reset != "reset":
            digests.append(self.chip.reset)
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]

    @property
    def duration(self) -> float:
        """The seconds of one shot."""
        return max(duration(copy.circuit, copy.target) for copy in self.copies)

    @property
    def node_t2(self) -> float | None:
        """The shortest T2 of any node, or None if the device gives none."""
        reservoir = self.experiment.reservoir
        nodes = [copy.qubits[reservoir.num_inputs : reservoir.num_qubits] for copy in self.copies]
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
            start = whole.num_clbits
            for register in copy.circuit.cregs:
                whole.add_register(
                    ClassicalRegister(len(register), _register_name(register.name, index))
                )
            part = copy.circuit if scheduled else copy.unscheduled
            whole.compose(part, copy.qubits, range(start, whole.num_clbits), inplace=True)
        if self.chip.reset != "reset":
            reset = self.chip.target.operation_from_name(self.chip.reset)
            for index, entry in enumerate(whole.data):
                if entry.name == "reset":
                    whole.data[index] = entry.replace(reset)
        whole.global_phase = 0
        return whole


def is_device(backend: BackendV2) -> bool:
    """Return whether a backend has particular qubits, and is not just an ideal simulator."""
    target = backend.target
    return "measure" in target and any(None not in target[name] for name in _linking_gates(target))


def place(
    experiment: Experiment,
    backend: BackendV2,
    layout: Any = None,
    copies: int | str = 1,
    reset: str = "reset",
) -> Placement:
    """Choose or check physical qubits, and transpile and schedule the experiment on them."""
    return place_together([experiment], backend, layout, copies, reset)[0]


def place_together(
    experiments: Sequence[Experiment],
    backend: BackendV2,
    layout: Any = None,
    copies: int | str = 1,
    reset: str = "reset",
) -> list[Placement]:
    """Place experiments of one reservoir so that all of them make the same measurement.

    They get the same qubits and gates for the reservoir, and its nodes wait between injections
    for as long as the slowest of them takes to reset its qubits and prepare an input.
    """
    if isinstance(copies, str) and copies != "max":
        raise ValueError(f"copies must be an integer or 'max', got {describe(copies)}.")
    count = None if copies == "max" else check_integer("copies", copies)
    resets = {"reset", *(name for name in backend.operation_names if name.startswith("reset"))}
    check_choice(f"On {backend.name}, reset", reset, sorted(resets))
    if (different := len({experiment.reservoir for experiment in experiments})) != 1:
        raise ValueError(f"experiments must share one reservoir, got {different}.")
    reservoir, chip = experiments[0].reservoir, Chip(backend.target, reset)
    if isinstance(layout, Layout) and layout.purified:
        experiments = [
            Experiment(reservoir, each.inputs, purify=True)
            if each.preparation_kind == "pure"
            else each
            for each in experiments
        ]
    circuits = [reservoir.circuit, *(each.preparation.circuit for each in experiments)]
    resetting = reservoir.injections > 1 or any("reset" in each.count_ops() for each in circuits)
    if resetting and "reset" not in chip.target:
        raise ValueError(
            f"backend must support mid-circuit reset for this experiment, got {backend.name}, "
            "which does not. Choose another device, or use one injection."
        )
    if layout is None:
        widest = max(experiments, key=lambda each: len(each.preparation_wires))
        layouts = choose_layouts(widest, chip, count)
    else:
        layouts = check_layouts(layout, reservoir, chip)
        if count not in (1, None, len(layouts)):
            raise ValueError(
                f"layout must hold one list of qubits for each of the {count} copies, "
                f"got {len(layouts)}."
            )
    try:
        parts = [_transpile_copies(each, chip, layouts) for each in experiments]
        wanted_time = layout.preparation_time if isinstance(layout, Layout) else 0.0
        return _synchronise(experiments, chip, parts, wanted_time)
    except TranspilerError as error:
        raise ValueError(f"The circuit cannot run on {backend.name}: {error}") from None


def _transpile_copies(experiment: Experiment, chip: Chip, layouts: list[Qubits]) -> list[_Part]:
    # Copies with the same links share one transpilation.
    by_links: dict[tuple[tuple[int, int], ...], _Transpiled] = {}
    parts = []
    for qubits in add_ancillas(experiment, chip, layouts):
        links = tuple(chip.coupling(qubits).get_edges())
        if links not in by_links:
            by_links[links] = _transpile_experiment(experiment, chip, qubits)
        parts.append(_Part(qubits, chip.cut(qubits), *by_links[links]))
    return parts


def _synchronise(
    experiments: Sequence[Experiment], chip: Chip, parts: list[list[_Part]], wanted_time: float
) -> list[Placement]:
    """Assemble each copy of each experiment, with a pause before the resets of quicker ones."""
    waits, seconds, extra = np.zeros((len(parts), len(parts[0]))), 0.0, 0.0
    if experiments[0].reservoir.injections > 1:  # Otherwise nodes wait in zero, which is harmless.
        for row, (experiment, copies) in enumerate(zip(experiments, parts, strict=True)):
            waits[row] = [_wait(experiment, part) for part in copies]
        seconds = float(waits.max())
        if ticks(wanted_time - seconds, chip.target) > 0:
            seconds, extra = wanted_time, wanted_time - seconds
    pauses = waits.max(axis=0) - waits + extra
    return [
        Placement(
            experiment, chip, tuple(map(partial(_assemble, experiment), copies, row)), seconds
        )
        for experiment, copies, row in zip(experiments, parts, pauses, strict=True)
    ]


def _wait(experiment: Experiment, part: _Part) -> float:
    """Return the seconds between two steps, beyond those that the inputs' own resets take."""
    wires = experiment.preparation_wires
    between = QuantumCircuit(len(part.qubits), part.prepare.num_clbits)
    between.reset(range(experiment.reservoir.num_inputs))
    unavoidable = duration(between, part.target)
    between.clear()
    between.reset(wires)
    between.compose(part.prepare, wires, inplace=True)
    return max(duration(between, part.target) - unavoidable, 0.0)


def _assemble(experiment: Experiment, part: _Part, pause: float) -> Copy:
    qubits, target, prepare, step = part
    circuit = experiment.assemble(prepare, step, ticks(pause, target))
    error = _gate_error(prepare, target, experiment.preparation_wires)
    return Copy(qubits, target, schedule(circuit, target), circuit, circuit_digest(step), error)


def _gate_error(circuit: QuantumCircuit, target: Target, wires: list[int]) -> float:
    total = 0.0
    for entry in circuit.data:
        on = tuple(wires[circuit.find_bit(qubit).index] for qubit in entry.qubits)
        total += getattr(target.get(entry.name, {}).get(on), "error", None) or 0.0
    return total


def _linking_gates(target: Target) -> list[str]:
    operations = {name: target.operation_from_name(name) for name in target.operation_names}
    return [name for name, op in operations.items() if getattr(op, "num_qubits", None) == 2]


def _register_name(name: str, copy: int) -> str:
    return f"{name}_{copy}" if copy else name


def _transpile_experiment(experiment: Experiment, chip: Chip, qubits: Qubits) -> _Transpiled:
    """Transpile the preparation and the step apart, so that neither can change the other."""
    reservoir, preparation = experiment.reservoir, experiment.preparation
    wires = experiment.preparation_wires
    own = qubits[: reservoir.num_qubits]
    step = _transpile_in_place(reservoir.circuit, chip, chip.coupling(own), range(len(own)))
    coupling = chip.coupling([qubits[wire] for wire in wires])
    prepare = _transpile_in_place(preparation.circuit, chip, coupling, preparation.qubits)
    return _Transpiled(prepare, step)


def _transpile_in_place(
    circuit: QuantumCircuit, chip: Chip, coupling: CouplingMap, kept: Any
) -> QuantumCircuit:
    """Transpile so that the `kept` qubits end on the wires where they began.

    The transpiler is shown no error rates, so a new calibration cannot change its gates.
    """
    control_flow = CONTROL_FLOW_OP_NAMES.intersection(chip.target.operation_names)
    gates = chip.gates
    if "rzz" not in circuit.count_ops() and set(_linking_gates(chip.target)) != {"rzz"}:
        # Given the choice, the transpiler makes rzz gates with angles that a device refuses.
        gates = [name for name in gates if name != "rzz"]
    settings = {
        "basis_gates": [*gates, *sorted(control_flow), "measure", "reset", "delay"],
        "coupling_map": coupling if coupling.size() > 1 else None,
        "initial_layout": list(range(circuit.num_qubits)),
        "qubits_initially_zero": False,
        "seed_transpiler": 0,
    }
    routed = transpile(in_device_time(circuit, chip.target), optimization_level=2, **settings)
    final = routed.layout.final_index_layout()
    if all(final[qubit] == qubit for qubit in kept):
        return routed
    restored = QuantumCircuit(routed.qubits, routed.clbits, *routed.cregs).compose(routed)
    swapper = ApproximateTokenSwapper(coupling.graph.to_undirected(multigraph=False), seed=0)
    for pair in swapper.map({final[qubit]: qubit for qubit in kept}):
        restored.swap(*pair)
    return transpile(restored, optimization_level=2, routing_method="none", **settings)
