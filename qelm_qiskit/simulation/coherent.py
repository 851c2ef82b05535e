"""The phases that qubits gather from detuning and from static ZZ, written into a circuit."""

from collections.abc import Iterator, Mapping

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import CPhaseGate, PhaseGate
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.placement.assembling import Copy
from qelm_qiskit.simulation.snapshot import static_couplings
from qelm_qiskit.support.checks import Array

_COMMUTE_WITH_ZZ = {"cz", "delay", "id", "measure", "rz", "rzz"}


def with_coherent_noise(copy: Copy, backend: BackendV2, hertz: float) -> QuantumCircuit:
    """Return a copy's circuit with detunings of this spread, and the ZZ of the device's links.

    A link for which the device lists no ZZ gets `hertz`. A qubit's detuning is the same in every
    run, so that calibration and inputs meet the same device.
    """
    couplings = {link: zz or hertz for link, zz in static_couplings(backend, copy.qubits).items()}
    detunings = np.random.default_rng(0).normal(0, hertz, backend.num_qubits)[list(copy.qubits)]
    return with_static_phases(copy.circuit, copy.target, couplings, detunings)


def with_static_phases(
    circuit: QuantumCircuit,
    target: Target,
    couplings: Mapping[tuple[int, int], float],
    detunings: Array,
) -> QuantumCircuit:
    """Add phases to a scheduled circuit, for frequencies in hertz.

    A waiting qubit's state 1 turns at its detuning. A link's state 11 turns at its ZZ, except
    during its own gates and its qubits' one-qubit gates, whose listed errors cover that time.
    """
    links = {w: [link for link in couplings if w in link] for w in range(circuit.num_qubits)}
    since, result = dict.fromkeys(couplings, 0), circuit.copy_empty_like()
    per_tick = -2 * np.pi * (target.dt or 0)
    for start, end, entry, wires in sorted(_timed(circuit, target), key=lambda timed: timed[0]):
        is_gate = entry.is_standard_gate() and end > start
        for link in dict.fromkeys(link for wire in wires for link in links[wire]):
            covered = is_gate and set(link).issuperset(wires)
            if covered or entry.name not in _COMMUTE_WITH_ZZ:
                if start > since[link]:
                    angle = per_tick * couplings[link] * (start - since[link])
                    result.append(CPhaseGate(angle, label="noiseless"), link)
                since[link] = max(since[link], end if covered else start)
        result.append(entry)
        if entry.name == "delay":
            angle = per_tick * detunings[wires[0]] * (end - start)
            result.append(PhaseGate(angle, label="noiseless"), wires)
    return result


def _timed(
    circuit: QuantumCircuit, target: Target
) -> Iterator[tuple[int, int, CircuitInstruction, tuple[int, ...]]]:
    """Yield each instruction with the ticks at which it starts and ends."""
    free: dict[object, int] = {}
    for entry, wires in located(circuit):
        if entry.name == "delay":
            length = entry.params[0]
        else:
            seconds = getattr(target.get(entry.name, {}).get(wires), "duration", None)
            length = round(seconds / target.dt) if seconds and target.dt else 0
        used = circuit.qubits if entry.is_control_flow() else (*entry.qubits, *entry.clbits)
        start = max((free.get(bit, 0) for bit in used), default=0)
        free.update(dict.fromkeys(used, start + length))
        yield start, start + length, entry, wires
