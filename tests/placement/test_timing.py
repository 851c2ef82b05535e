import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties, PassManager, TranspilerError
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay

from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.placement.timing import schedule

WIDTH = 4


def uneven_target(rng, pulse=1, acquire=1):
    """A device on which no two instructions take equally long."""
    target = GenericBackendV2(WIDTH, basis_gates=["sx", "rz", "cz"], seed=1).target
    target.pulse_alignment, target.acquire_alignment = pulse, acquire
    for name in ("sx", "cz", "measure", "reset"):
        for qubits in target[name]:
            timed = InstructionProperties(duration=int(rng.integers(20, 900)) * target.dt)
            target.update_instruction_properties(name, qubits, timed)
    return target


def random_gates(rng):
    circuit = QuantumCircuit(WIDTH, 2)
    for kind in rng.integers(7, size=40):
        a, b = rng.permutation(WIDTH)[:2].tolist()
        name, *arguments = [
            ("sx", a),
            ("rz", 0.3, a),
            ("cz", a, b),
            ("measure", a, b % 2),
            ("reset", a),
            ("barrier", a, b),
            ("delay", int(rng.integers(500)), a),
        ][kind]
        getattr(circuit, name)(*arguments)
    return circuit


@pytest.mark.parametrize("seed", range(8))
def test_the_waits_are_those_of_qiskits_passes(seed):
    rng = np.random.default_rng(seed)
    target, circuit = uneven_target(rng), random_gates(rng)
    passes = PassManager([ALAPScheduleAnalysis(target=target), PadDelay(target=target)])
    assert schedule(circuit, target) == passes.run(circuit)


@pytest.mark.parametrize(("pulse", "acquire"), [(1, 16), (16, 16), (8, 16)])
@pytest.mark.parametrize("seed", range(3))
def test_all_starts_on_the_devices_grid_and_no_tick_is_left_out(pulse, acquire, seed):
    rng = np.random.default_rng(seed)
    target, circuit = uneven_target(rng, pulse, acquire), random_gates(rng)
    grids = {"measure": acquire, "reset": acquire, "barrier": 1, "delay": 1}
    clocks = np.zeros(WIDTH, int)
    for entry, wires in located(schedule(circuit, target)):
        (start,) = {*clocks[list(wires)]}
        assert start % grids.get(entry.name, pulse) == 0
        if entry.name == "delay":
            clocks[wires] += entry.params[0]
        elif entry.name != "barrier":
            clocks[list(wires)] += round(target[entry.name][wires].duration / target.dt)
    (total,) = {*clocks}
    target.pulse_alignment = target.acquire_alignment = 1
    unaligned = schedule(circuit, target).estimate_duration(target, "dt")
    assert unaligned <= total < unaligned + acquire * len(circuit)


def test_a_delay_without_a_length_is_refused():
    circuit = QuantumCircuit(WIDTH)
    circuit.delay(Parameter("t"), 0)
    with pytest.raises(TranspilerError, match="fixed length"):
        schedule(circuit, uneven_target(np.random.default_rng(0)))
