"""Circuits in a device's own gates, with chosen qubits ending on chosen wires."""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from qiskit import QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import CONTROL_FLOW_OP_NAMES, CircuitInstruction
from qiskit.transpiler import CouplingMap, PassManager, generate_preset_pass_manager
from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.placement.chip import Chip, Qubits, linking_gates
from qelm_qiskit.placement.timing import in_device_time


def operations(circuit: QuantumCircuit) -> Iterator[tuple[CircuitInstruction, Qubits]]:
    """Yield each instruction that acts on qubits, those in branches too, with their indices."""
    for entry, qubits in located(circuit):
        if entry.is_control_flow():
            for block in entry.operation.blocks:
                for inner, on in operations(block):
                    yield inner, tuple(qubits[index] for index in on)
        elif qubits and entry.name != "barrier":
            yield entry, qubits


def count_links(circuit: QuantumCircuit) -> Counter[tuple[int, int]]:
    """Count the gates on each pair of qubits. A wider gate counts as a line."""
    return Counter(link for _, qubits in operations(circuit) for link in pairwise(sorted(qubits)))


def final_positions(circuit: QuantumCircuit) -> list[int]:
    """Return the wire on which each qubit of the original ends in a transpiled circuit."""
    layout = circuit.layout
    return layout.final_index_layout() if layout else list(range(circuit.num_qubits))


def to_native(
    circuit: QuantumCircuit,
    chip: Chip,
    coupling: CouplingMap | None = None,
    start: Sequence[int] | None = None,
    seed: int = 0,
) -> QuantumCircuit:
    """Transpile for these links, or for any, with the qubits starting on the given wires."""
    return _transpile(circuit, chip, coupling, start, seed)


class StepGates:
    """A reservoir's step in a device's gates. Layouts with the same links share them."""

    def __init__(self, step: QuantumCircuit, chip: Chip) -> None:
        self._step, self._chip = step, chip
        self._by_layout: dict[Qubits, QuantumCircuit] = {}
        self._by_links: dict[tuple[tuple[int, int], ...], QuantumCircuit] = {}

    def on(self, layout: Qubits) -> QuantumCircuit:
        """Return the gates on a layout, with every qubit ending on the wire where it began."""
        if layout not in self._by_layout:
            coupling = self._chip.coupling(layout)
            links = tuple(coupling.get_edges())
            if links not in self._by_links:
                self._by_links[links] = self._transpile(coupling)
            gates = self._by_links[links]
            self._by_layout[layout] = in_gates_of_each_link(gates, self._chip, layout)
        return self._by_layout[layout]

    def routing_gates(self, layout: Qubits) -> int:
        """Return the two-qubit gates that the step has only because of the layout's links."""
        return max(count_links(self.on(layout)).total() - self._unrouted_gates, 0)

    @cached_property
    def _unrouted_gates(self) -> int:
        native = to_native(self._step, self._chip)  # The sources have built these passes already.
        if native.layout is not None:  # Some SWAPs became mere labels.
            native = _in_place(self._step, self._chip, None)
        return count_links(native).total()

    def _transpile(self, coupling: CouplingMap) -> QuantumCircuit:
        # Stored readouts hold only for these very gates, so the recipe must not change.
        step, wires = self._step, range(self._step.num_qubits)
        routed = to_native(step, self._chip, coupling, wires)
        moves = {wire: qubit for qubit, wire in enumerate(final_positions(routed))}
        if not (swaps := _swaps(coupling, moves)):
            return routed
        restored = QuantumCircuit(routed.qubits, routed.clbits, *routed.cregs).compose(routed)
        for pair in swaps:
            restored.swap(*pair)
        return _in_place(restored, self._chip, coupling)


def transpile_source(
    source: QuantumCircuit,
    chip: Chip,
    coupling: CouplingMap,
    start: Qubits,
    goals: Mapping[int, int],
    verbatim: bool,
) -> QuantumCircuit:
    """Transpile a source whose qubits `start` on given wires, so that some end on their `goals`.

    All wires begin in zero and only the input is used, so the other qubits may end anywhere.
    """
    wires = range(coupling.size())
    routed = on_wires(source, len(wires), start)
    if not verbatim:
        routed = to_native(routed, chip, coupling, wires)
    final = final_positions(routed)
    swaps = _swaps(coupling, {final[start[qubit]]: goal for qubit, goal in goals.items()})
    routed = on_wires(routed, len(wires))
    if not swaps:
        return routed
    if verbatim:
        return routed.compose(_native_swaps(swaps, chip, coupling))
    return _in_place(_swap_early(routed, swaps), chip, coupling)


def moving_gates(moves: Mapping[int, int], chip: Chip, qubits: Sequence[int]) -> QuantumCircuit:
    """Return whole SWAPs on these physical qubits that take the states of some to their goals."""
    coupling = chip.coupling(qubits)
    swaps = _swaps(coupling, {qubits.index(a): qubits.index(b) for a, b in moves.items()})
    return in_gates_of_each_link(_native_swaps(swaps, chip, coupling), chip, qubits)


def in_gates_of_each_link(
    circuit: QuantumCircuit, chip: Chip, qubits: Sequence[int]
) -> QuantumCircuit:
    """Translate again on a device whose links differ in their working gates, if that is needed."""
    used = {(entry.name, *on) for entry, on in operations(circuit) if len(on) == 2}
    if all(chip.works(name, (qubits[a], qubits[b])) for name, a, b in used):
        return circuit
    wires, turned = list(range(len(qubits))), circuit.copy()
    for index, (entry, on) in enumerate(located(circuit)):
        # An rzz is symmetric, but Qiskit fails to turn one round.
        if entry.name == "rzz" and not chip.works("rzz", (qubits[on[0]], qubits[on[1]])):
            turned.data[index] = entry.replace(qubits=entry.qubits[::-1])
    return transpile(
        turned,
        target=chip.cut(qubits),
        initial_layout=wires,
        routing_method="none",
        optimization_level=1,
        seed_transpiler=0,
    )


def with_rzz_in_range(circuit: QuantumCircuit, chip: Chip) -> QuantumCircuit:
    """Bring fixed `rzz` angles into 0 to pi/2, which devices need and the transpiler ignores."""
    if "rzz" not in chip.gates:
        return circuit
    angles = [entry.params[0] for entry, _ in operations(circuit) if entry.name == "rzz"]
    if all(not isinstance(angle, float) or 0 <= angle <= math.pi / 2 for angle in angles):
        return circuit
    from qiskit_ibm_runtime.transpiler.passes import FoldRzzAngle  # It takes seconds to load.

    basis = [*chip.gates, *CONTROL_FLOW_OP_NAMES, "measure", "reset", "delay"]
    return transpile(FoldRzzAngle()(circuit), basis_gates=basis, optimization_level=0)


def on_wires(circuit: QuantumCircuit, width: int, wires: Qubits | None = None) -> QuantumCircuit:
    """Return a circuit on some wires of one register, without its record of any transpilation."""
    wide = QuantumCircuit(QuantumRegister(width, "q"), circuit.clbits, *circuit.cregs)
    return wide.compose(circuit, wires)


def _transpile(
    circuit: QuantumCircuit,
    chip: Chip,
    coupling: CouplingMap | None,
    start: Sequence[int] | None,
    seed: int,
    routing: str | None = None,
) -> QuantumCircuit:
    """The transpiler is shown no error rates, so a new calibration cannot change its gates."""
    control_flow = CONTROL_FLOW_OP_NAMES.intersection(chip.target.operation_names)
    gates = chip.gates
    if "rzz" not in circuit.count_ops() and set(linking_gates(chip.target)) != {"rzz"}:
        # Given the choice, the transpiler makes rzz gates with angles that a device refuses.
        gates = [name for name in gates if name != "rzz"]
    fixed = sorted(set(linking_gates(chip.target)).intersection(gates) - {"rzz"})
    if len({frozenset(chip.target[name]) for name in fixed}) > 1:
        # Given a choice of these, its gates vary from call to call. Each link gets its own later.
        gates = [name for name in gates if name not in fixed[1:]]
    basis = (*gates, *sorted(control_flow), "measure", "reset", "delay")
    links = None if coupling is None else (coupling.size(), tuple(coupling.get_edges()))
    layout = None if start is None else tuple(start)
    manager = _pass_manager(basis, links, layout, seed, routing, threading.get_ident())
    return manager.run(in_device_time(circuit, chip.target))


@lru_cache(maxsize=64)
def _pass_manager(
    basis: tuple[str, ...],
    links: tuple[int, tuple[tuple[int, int], ...]] | None,
    layout: Qubits | None,
    seed: int,
    routing: str | None,
    thread: int,
) -> PassManager:
    """Building the passes takes longer than a small circuit does. Threads cannot share them."""
    coupling = None
    if links and links[1]:
        coupling = CouplingMap()
        for wire in range(links[0]):
            coupling.add_physical_qubit(wire)
        for link in links[1]:
            coupling.add_edge(*link)
    return generate_preset_pass_manager(
        optimization_level=2,
        basis_gates=list(basis),
        coupling_map=coupling,
        initial_layout=None if layout is None else list(layout),
        routing_method=routing,
        seed_transpiler=seed,
        qubits_initially_zero=False,
    )


def _swaps(coupling: CouplingMap, moves: Mapping[int, int]) -> list[tuple[int, int]]:
    if all(wire == goal for wire, goal in moves.items()):
        return []
    swapper = ApproximateTokenSwapper(coupling.graph.to_undirected(multigraph=False), seed=0)
    return list(swapper.map(moves))


def _native_swaps(
    swaps: list[tuple[int, int]], chip: Chip, coupling: CouplingMap
) -> QuantumCircuit:
    circuit = QuantumCircuit(coupling.size())
    for pair in swaps:
        circuit.swap(*pair)
    return _in_place(circuit, chip, coupling)


def _swap_early(circuit: QuantumCircuit, swaps: list[tuple[int, int]]) -> QuantumCircuit:
    """Add SWAPs before the last rotations, where they are cheapest.

    Right after a CZ on its link a SWAP adds one gate, and with a qubit still in zero it takes two.
    """
    body, rotations, busy = [], [], set()
    for entry, qubits in reversed(list(located(circuit))):
        if len(qubits) == 1 and entry.is_standard_gate() and qubits[0] not in busy:
            rotations.append((entry, qubits[0]))
        else:
            body.append(entry)
            busy.update(qubits)
    swapped, origin = circuit.copy_empty_like(), list(range(circuit.num_qubits))
    for entry in reversed(body):
        swapped._append(entry)
    for a, b in swaps:
        if busy.issuperset([origin[a], origin[b]]):
            swapped.swap(a, b)
        elif not busy.isdisjoint([origin[a], origin[b]]):
            full, empty = (a, b) if origin[a] in busy else (b, a)
            swapped.cx(full, empty)
            swapped.cx(empty, full)
        origin[a], origin[b] = origin[b], origin[a]
    for entry, wire in reversed(rotations):
        swapped._append(entry.replace(qubits=[swapped.qubits[origin.index(wire)]]))
    return swapped


def _in_place(circuit: QuantumCircuit, chip: Chip, coupling: CouplingMap | None) -> QuantumCircuit:
    """Transpile a routed circuit, whose SWAPs must be made and not merely noted as new labels."""
    return _transpile(circuit, chip, coupling, range(circuit.num_qubits), 0, routing="none")
