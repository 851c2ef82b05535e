"""How long a circuit takes on a device, and when its qubits wait."""

import math
from collections.abc import Collection, Sequence
from functools import cache

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import CircuitInstruction, Clbit, Delay, ParameterExpression
from qiskit.circuit.classical import expr
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.exceptions import QiskitError
from qiskit.transpiler import Target, TranspilerError
from qiskit.utils import apply_prefix

from qelm_qiskit.circuits.instructions import located

# In durations of an X gate. A shorter wait gathers less phase than two more gates are worth.
_SHORTEST_DECOUPLED_WAIT = 16


def ticks(seconds: float, target: Target) -> int:
    """Return the nearest delay that a device can make, in ticks of its clock if it has one."""
    step = math.lcm(target.pulse_alignment, target.acquire_alignment)
    return step * round(seconds / target.dt / step) if target.dt else 0


def in_device_time(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Round delays that are given in seconds to whole steps of the device's clock."""
    if not target.dt or "delay" not in circuit.count_ops():
        return circuit
    rounded = circuit.copy()
    for index, entry in enumerate(circuit.data):
        if entry.name == "delay" and entry.operation.unit != "dt":
            seconds = apply_prefix(entry.operation.duration, entry.operation.unit)
            rounded.data[index] = entry.replace(Delay(ticks(seconds, target)))
    return rounded


def schedule(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Write out each qubit's waits, without which Aer would leave out their decay.

    Everything runs as late as it can, and then moves back to the next tick on which the device can
    start it. Qiskit's passes take several times as long, and can leave a start off that grid.
    """
    timed = (
        target.dt
        and "delay" in target
        and any(entry and entry.duration for entry in target["measure"].values())
    )
    plain = QuantumCircuit(QuantumRegister(circuit.num_qubits, "q"), *circuit.cregs)
    plain.compose(circuit, inplace=True)
    if not timed:
        return plain
    slots, everything = _slots(plain, target), range(plain.num_qubits)
    left, leads = [0] * (plain.num_qubits + plain.num_clbits), []
    for _, wires, length, _ in reversed(slots):
        leads.append(lead := length + max(map(left.__getitem__, wires), default=0))
        for wire in wires:
            left[wire] = lead

    scheduled, total, delay = plain.copy_empty_like(), max(left), cache(Delay)
    free, written = [0] * len(left), [0] * len(left)
    can_wait = {
        w: q for w, q in enumerate(plain.qubits) if target.instruction_supported("delay", (w,))
    }

    def wait(wire: int, until: int) -> None:
        if wire in can_wait:
            scheduled._append(CircuitInstruction(delay(until - written[wire]), [can_wait[wire]]))

    for (entry, wires, length, grid), lead in zip(slots, reversed(leads), strict=True):
        start = max([total - lead, *map(free.__getitem__, wires)])
        start += -start % grid
        for wire in wires:
            free[wire] = start + length
        if entry is not None:
            for wire in wires:
                if written[wire] < start:
                    wait(wire, start)
                written[wire] = start + length
            scheduled._append(entry)
    for wire in everything:
        if written[wire] < max(free):
            wait(wire, max(free))
    return dag_to_circuit(circuit_to_dag(scheduled, copy_operations=False), copy_operations=False)


def _slots(
    circuit: QuantumCircuit, target: Target
) -> list[tuple[CircuitInstruction | None, tuple[int, ...], int, int]]:
    """Return each instruction or None for a delay, its wires and ticks, and the grid of its start.

    Classical bits count as wires after the qubits. A branch has no fixed length, and acts as a
    barrier on all qubits.
    """

    @cache
    def timing(name: str, wires: tuple[int, ...]) -> tuple[int, int]:
        entries = target.get(name, {})
        seconds = getattr(entries.get(wires) or entries.get(None), "duration", None)
        if seconds is None:
            raise TranspilerError(f"Duration of {name} on qubits {list(wires)} is not found.")
        grid = target.acquire_alignment if name in ("measure", "reset") else target.pulse_alignment
        return round(seconds / target.dt), grid

    bits: dict[Clbit, int] = {b: i for i, b in enumerate(circuit.clbits, circuit.num_qubits)}
    slots: list[tuple[CircuitInstruction | None, tuple[int, ...], int, int]] = []
    for entry, wires in located(circuit):
        if (name := entry.name) == "delay":
            slots.append((None, wires, _delay_ticks(entry.operation, target), 1))
        elif name == "barrier":
            slots.append((entry, wires, 0, 1))
        elif entry.is_control_flow():
            slots.append((entry, tuple(range(circuit.num_qubits)), 0, 1))
        else:
            written = (bits[entry.clbits[0]],) if name == "measure" else ()
            slots.append((entry, wires + written, *timing(name, wires)))
    return slots


def _delay_ticks(delay: Delay, target: Target) -> int:
    if isinstance(delay.duration, ParameterExpression | expr.Expr):
        raise TranspilerError(f"A delay must have a fixed length, got {delay.duration}.")
    if delay.unit == "dt":
        return int(delay.duration)
    return round(apply_prefix(delay.duration, delay.unit) / target.dt)


def decouple(circuit: QuantumCircuit, target: Target, nodes: Collection[int]) -> QuantumCircuit:
    """Flip each node twice in every long wait that it spends holding a state.

    The flips come after a quarter of the wait and three quarters, so steady phases cancel. Those
    from a neighbour's ZZ depend on its state, which calibration cannot imitate.
    """
    result, holding = circuit.copy_empty_like(), set[int]()
    step = math.lcm(target.pulse_alignment, target.acquire_alignment)
    for entry, wires in located(circuit):
        if entry.is_standard_gate():
            holding.update(wire for wire in wires if wire in nodes)
        elif entry.name == "delay" and wires[0] in holding and target.dt:
            seconds = getattr(target.get("x", {}).get(wires), "duration", None) or math.inf
            if entry.params[0] * target.dt > _SHORTEST_DECOUPLED_WAIT * seconds:
                free = entry.params[0] - 2 * round(seconds / target.dt)
                quarter = free // (4 * step) * step
                for wait in (quarter, 2 * quarter):
                    result.delay(wait, wires)
                    result.x(wires)
                entry = entry.replace(Delay(free - 3 * quarter))
        result._append(entry)
    return result


def duration(circuit: QuantumCircuit, target: Target, wires: Sequence[int] | None = None) -> float:
    """Return a circuit's seconds without its branches, or 0 if the target has no timing."""
    straight = circuit
    if wires is not None:
        straight = QuantumCircuit(target.num_qubits, circuit.num_clbits).compose(circuit, wires)
    if straight.has_control_flow_op() or "store" in straight.count_ops():
        straight = straight.copy()
        straight.data = [e for e in straight.data if not e.is_control_flow() and e.name != "store"]
    try:
        return float(straight.estimate_duration(target))
    except QiskitError:
        return 0.0
