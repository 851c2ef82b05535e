import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, qasm3, qpy
from qiskit.circuit import Parameter
from qiskit.circuit.classical import expr
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.circuit import MeasureReset, MidCircuitMeasure, MidCircuitReset
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qelm_qiskit as qelm
from qelm_qiskit.circuits.qpy_format import circuit_from_qpy, circuit_to_qpy
from qelm_qiskit.data.provenance import Provenance
from tests import oracle

RESERVOIR = qelm.random_reservoir(1, injections=2, reps=1, seed=1)
MANILA = FakeManilaV2()


def start():
    circuit = QuantumCircuit(2, 1)
    circuit.ry(0.9, 0)
    circuit.cry(1.3, 0, 1)
    return circuit


def boxes(odd, usual):
    with odd.box():
        odd.rx(0.4, 0)
        with odd.box():
            odd.cx(1, 0)
    usual.rx(0.4, 0)
    usual.cx(1, 0)


def mixed_units(odd, usual):
    odd.delay(160, 0)
    odd.delay(0.1, 0, unit="us")
    odd.delay(50, 1, unit="ns")
    for circuit in (odd, usual):
        circuit.iswap(0, 1)  # Aer needs this gate translated.


def cancelled_angles(odd, usual):
    angle = Parameter("a")
    odd.r(angle - angle, angle - angle, 0)
    odd.ry(angle * 0, 0)


def fast_measure_and_reset(odd, usual):
    odd.append(MidCircuitMeasure(), [0], [0])
    odd.append(MidCircuitReset(), [1])
    odd.cry(0.6, 0, 1)
    odd.append(MeasureReset(), [0], [0])
    odd.cry(0.7, 1, 0)
    usual.measure(0, 0)
    usual.reset(1)
    usual.cry(0.6, 0, 1)
    usual.reset(0)
    usual.cry(0.7, 1, 0)


def branch_in_a_loop(odd, usual):
    with odd.for_loop(range(2)):
        odd.measure(1, 0)
        with odd.if_test((0, 1)):
            odd.rx(0.5, 0)
    usual.measure(1, 0)
    usual.crx(1.0, 1, 0)


def branches_on_registers(odd, usual):
    pair = ClassicalRegister(2)
    overlap = ClassicalRegister(bits=[pair[1], odd.clbits[0]])
    odd.add_register(pair, overlap)
    odd.measure(1, pair[1])
    with odd.if_test((pair, 2)):
        odd.rx(0.5, 0)
    with odd.if_test((overlap, 1)):
        odd.ry(0.8, 0)
    usual.measure(1, 0)
    usual.crx(0.5, 1, 0)
    usual.cry(0.8, 1, 0)


def check_every_backend(inputs, state):
    expected = oracle.probabilities(RESERVOIR, [state])
    device = GenericBackendV2(4, control_flow=True, noise_info=False, seed=1)
    routes = [{"backend": backend} for backend in (None, AerSimulator(), device)]
    for options in [
        *routes,
        *({"sampler": AerSampler(seed=1), "backend": on} for on in (None, device)),
    ]:
        counts = qelm.run(
            RESERVOIR, inputs, shots=1000, seed=1, calibration=False, **options
        ).counts
        assert oracle.chi_squared_p(counts, expected) > 1e-6, options
    noisy = qelm.run(RESERVOIR, inputs, shots=20_000, seed=1, backend=MANILA, calibration=False)
    np.testing.assert_allclose(noisy.frequencies, expected, atol=0.15)
    assert qelm.plan(RESERVOIR, inputs, backend=MANILA, shots=10).seconds > 0


@pytest.mark.parametrize(
    "extend",
    [
        boxes,
        mixed_units,
        cancelled_angles,
        fast_measure_and_reset,
        branch_in_a_loop,
        branches_on_registers,
    ],
)
def test_unusual_circuits_run_on_every_backend(extend):
    odd, usual = start(), start()
    extend(odd, usual)
    inputs = qelm.Preparation(odd, [0], np.ones((1, odd.num_parameters)))
    check_every_backend(inputs, oracle.prepared_state(usual, [0]))


def test_physical_qubits_run_on_every_backend():
    circuit = qasm3.loads('include "stdgates.inc"; ry(0.9) $40; cry(1.3) $40, $7; barrier;')
    check_every_backend(qelm.Preparation(circuit, [40]), oracle.prepared_state(start(), [0]))


def timed_box(circuit):
    with circuit.box(duration=160, unit="dt"):
        circuit.x(0)


def jump(circuit):
    with circuit.for_loop(range(3)), circuit.if_test((0, 1)):
        circuit.break_loop()


def variable_in_a_branch(circuit):
    with circuit.if_test((0, 1)):
        circuit.add_var("inner", True)


@pytest.mark.parametrize(
    ("extend", "message"),
    [
        (lambda c: c.add_var("flag", expr.lift(True)), "no classical variables, got flag"),
        (variable_in_a_branch, "no classical variables, got inner"),
        (lambda c: c.delay(c.add_stretch("gap"), 0), "fixed length, got the stretch gap"),
        (lambda c: c.delay(Parameter("t"), 0, unit="us"), "fixed length, got one of t"),
        (jump, "got break_loop. Use a while loop"),
        (lambda c: c.save_statevector(), "with a definition, got 'save_statevector'"),
        (timed_box, "no box with a duration"),
    ],
)
def test_what_cannot_run_is_named(extend, message):
    circuit = start()
    extend(circuit)
    with pytest.raises(ValueError, match=message):
        qelm.Preparation(circuit, [0], np.ones((1, circuit.num_parameters)))
    with pytest.raises(ValueError, match=message):
        qelm.Reservoir(circuit)


def test_only_measurements_that_nothing_depends_on_are_dropped():
    circuit = QuantumCircuit(4, 3)
    circuit.h(range(3))
    circuit.measure(0, 1)  # Its bit is overwritten before the branch reads it.
    circuit.measure(1, 1)
    circuit.measure(2, 2)
    with circuit.if_test((1, 1)):
        circuit.x(3)
    circuit.h(2)
    circuit.measure(3, 0)
    circuit.delay(16, 3)
    circuit.measure_all()
    plain = qelm.Preparation(circuit, [3]).circuit
    kept = [plain.find_bit(entry.qubits[0]).index for entry in plain.get_instructions("measure")]
    assert kept == [1, 2]


def test_a_final_measurement_leaves_the_state_and_the_reservoir_as_they_were():
    measured = start()
    measured.measure(0, 0)
    np.testing.assert_allclose(qelm.Preparation(measured, [0, 1]).states, [DensityMatrix(start())])
    assert qelm.Reservoir(measured) == qelm.Reservoir(start())


def waiting(unit):
    circuit = start()
    circuit.delay(160, 1, unit=unit)
    return qelm.Reservoir(circuit)


def test_a_delays_unit_is_part_of_the_fingerprint(tmp_path):
    assert len({waiting(unit) for unit in ("dt", "ns", "us")}) == 3
    options = {"backend": MANILA, "folder": tmp_path, "shots": 10}
    qelm.run(waiting("ns"), ["0"], **options)
    with pytest.raises(ValueError, match="holds one with reservoir"):
        qelm.run(waiting("us"), ["0"], **options)


def test_fingerprints_from_format_version_1_still_match():
    stored = "328c4073e62e4eb9-1-1-all"  # It was the same for every unit.
    assert waiting("dt").fingerprint == stored
    record = {"reservoir": stored, "backend": "ideal", "layout": None, "physical_gates": None}
    old = Provenance.from_json({**record, "details": {}, "versions": {}, "time": ""})
    in_dt, in_us = (qelm.run(waiting(unit), ["0"]).provenance for unit in ("dt", "us"))
    assert [old.difference(in_dt), old.difference(in_us), in_us.difference(old)] == [None] * 3
    assert "another reservoir" in in_dt.difference(in_us)


def test_qpy_is_written_at_one_version_and_a_newer_one_is_named():
    content = circuit_to_qpy(start()).copy()
    assert content[len("QISKIT")] == 17
    assert circuit_from_qpy(content) == start()
    content[len("QISKIT")] = qpy.QPY_VERSION + 1
    with pytest.raises(ValueError, match=f"QPY version {qpy.QPY_VERSION + 1}.*Upgrade"):
        circuit_from_qpy(content)
