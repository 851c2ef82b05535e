"""How long a circuit takes on a device, and when its qubits wait."""

import math
from collections.abc import Collection, Sequence

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import Barrier, Delay
from qiskit.exceptions import QiskitError
from qiskit.transpiler import PassManager, Target
from qiskit.transpiler.passes import ALAPScheduleAnalysis, ConstrainedReschedule, PadDelay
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
    if not target.dt:
        return circuit
    rounded = circuit.copy()
    for index, entry in enumerate(circuit.data):
        if entry.name == "delay" and entry.operation.unit != "dt":
            seconds = apply_prefix(entry.operation.duration, entry.operation.unit)
            rounded.data[index] = entry.replace(Delay(ticks(seconds, target)))
    return rounded


def schedule(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Write out each qubit's waits, without which Aer would leave out their decay."""
    timed = (
        target.dt
        and "delay" in target
        and any(entry and entry.duration for entry in target["measure"].values())
    )
    plain = QuantumCircuit(QuantumRegister(circuit.num_qubits, "q"), *circuit.cregs).compose(
        circuit
    )
    if not timed:
        return plain
    # A branch has no fixed duration, so a barrier stands in for it meanwhile.
    branches = {str(i): entry for i, entry in enumerate(plain.data) if entry.is_control_flow()}
    for label, entry in branches.items():
        plain.data[int(label)] = entry.replace(Barrier(circuit.num_qubits, label), plain.qubits, ())
    passes = [ALAPScheduleAnalysis(target=target), PadDelay(target=target)]
    if max(target.pulse_alignment, target.acquire_alignment) > 1:
        passes.insert(1, ConstrainedReschedule(target=target))
    padded = PassManager(passes).run(plain)
    scheduled = plain.copy_empty_like()
    for entry in padded.data:
        scheduled.append(branches.get(entry.label, entry) if entry.name == "barrier" else entry)
    return scheduled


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
        result.append(entry)
    return result


def duration(circuit: QuantumCircuit, target: Target, wires: Sequence[int] | None = None) -> float:
    """Return a circuit's seconds without its branches, or 0 if the target has no timing."""
    straight = QuantumCircuit(target.num_qubits, circuit.num_clbits)
    straight.compose(circuit, wires, inplace=True)
    straight.data = [e for e in straight.data if not e.is_control_flow() and e.name != "store"]
    try:
        return float(straight.estimate_duration(target))
    except QiskitError:
        return 0.0
