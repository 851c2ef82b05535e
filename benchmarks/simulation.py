"""Whole `run` calls, compilation included, beside Aer, Qulacs and the runtime's local mode.

Usage: python benchmarks/simulation.py [aer|ideal|noisy|memory|arrays|array_sizes]
Slow peers run on fewer states, and their time per state is scaled up. Every peer's answer is
checked against ours.
"""

import resource
import sys
import tracemalloc
from functools import partial

import numpy as np
import qulacs
from arrays import quench
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeFez
from scipy import stats
from timing import best_time, print_table

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.placement.placing import place_together
from qelm_qiskit.simulation.arrays import tolerance_for
from qelm_qiskit.simulation.device_noise import device_model
from qelm_qiskit.simulation.device_simulator import DeviceSimulator
from qelm_qiskit.simulation.evolution import chain_order
from qelm_qiskit.simulation.snapshot import readout_errors

SHOTS = 4096
HEADER = ["Work", "Ours, s", "Peer", "Peer, s", "States timed", "Speed-up"]
cpu_time = partial(best_time, repeats=1)


def tuned_aer(reservoir, states):
    circuit, values = qelm.build_circuit(reservoir, states)
    circuit.remove_final_measurements()
    simulator = AerSimulator(method="density_matrix")
    if "xx_plus_yy" in circuit.count_ops():
        circuit = transpile(circuit, simulator, optimization_level=0)
    circuit.save_probabilities(reservoir.measured_qubits)
    binds = [dict(zip(circuit.parameters, values.T.tolist(), strict=True))]
    result = simulator.run(circuit, binds, shots=1).result()
    return np.array([result.data(row)["probabilities"] for row in range(len(states))])


def tuned_qulacs(reservoir, states):
    """Load each input straight into a density matrix, with no ancilla, and fuse the gates."""
    size = reservoir.num_qubits
    step = qulacs.QuantumCircuit(size)
    for gate in reservoir.circuit.data:
        qubits = [reservoir.circuit.find_bit(qubit).index for qubit in gate.qubits]
        step.add_gate(qulacs.gate.DenseMatrix(qubits, gate.matrix))
    qulacs.circuit.QuantumCircuitOptimizer().optimize_light(step)
    rows = []
    for state in states:
        fed, nodes = qulacs.DensityMatrix(1), qulacs.DensityMatrix(size - 1)
        fed.load(state)
        for _ in range(reservoir.injections):
            joint = qulacs.state.tensor_product(nodes, fed)
            step.update_quantum_state(joint)
            nodes = qulacs.state.partial_trace(joint, [0])
        rows.append(joint.get_matrix().diagonal().real.reshape(-1, 2).T.ravel())
    return np.array(rows)


def assert_sampled_from(bits, probabilities):
    expected = probabilities * SHOTS
    statistic = ((qelm.Dataset(bits).counts - expected) ** 2 / expected).sum()
    assert stats.chi2.sf(statistic, expected.size - len(expected)) > 1e-6, "The answers differ."


def aer():
    reservoir, states = (
        qelm.random_reservoir(4, injections=2, seed=1),
        qelm.random_states(300, seed=2),
    )
    rows = []
    few = states[:30]
    peer, result = best_time(
        lambda: AerSampler().run([qelm.build_circuit(reservoir, few)], shots=SHOTS).result()
    )
    assert_sampled_from(
        result[0].data.meas,
        qelm.run(reservoir, few, shots=None, backend=AerSimulator()).frequencies,
    )
    for batch in (few, states):
        ours, _ = best_time(lambda batch=batch: qelm.run(reservoir, batch, backend=AerSimulator()))
        scaled = peer * len(batch) / len(few)
        rows.append(
            [
                f"AerSimulator, {len(batch)} states, 4 nodes, 2 injections",
                ours,
                "Aer SamplerV2",
                scaled,
                len(few),
                scaled / ours,
            ]
        )
    print_table(HEADER, rows)


def ideal():
    rows = []
    for count, nodes, injections, timed in [
        (1000, 4, 2, 1000),
        (1000, 6, 3, 100),
        (1000, 8, 7, 3),
        (1, 4, 2, 1),
        (1, 8, 7, 1),
        (3, 9, 2, 1),
    ]:
        reservoir = qelm.random_reservoir(nodes, injections=injections, seed=1)
        states = qelm.random_states(count, seed=2)
        ours, _ = best_time(lambda r=reservoir, s=states: qelm.run(r, s, shots=SHOTS))
        exact = qelm.run(reservoir, states, shots=None).frequencies[:timed]
        for name, simulate in [("tuned Aer", tuned_aer), ("Qulacs", tuned_qulacs)]:

            def work(simulate=simulate, reservoir=reservoir, states=states[:timed]):
                probabilities = simulate(reservoir, states).clip(0)
                np.random.default_rng().multinomial(
                    SHOTS, probabilities / probabilities.sum(1)[:, None]
                )
                return probabilities

            peer, found = best_time(work)
            np.testing.assert_allclose(found, exact, rtol=0, atol=1e-9)
            peer *= count / timed
            rows.append(
                [
                    f"{count} states, {nodes} nodes, {injections} injections",
                    ours,
                    name,
                    peer,
                    timed,
                    peer / ours,
                ]
            )
    print_table(HEADER, rows)


def noisy():
    backend, reservoir = FakeFez(), qelm.random_reservoir(4, injections=2, seed=1)
    states = qelm.random_states(3000, seed=2)
    plan = qelm.plan(reservoir, states[:300], shots=SHOTS, backend=backend)

    def local_mode(rows):
        return (
            RuntimeSampler(backend).run([(plan.circuit, plan.values[:rows])], shots=SHOTS).result()
        )

    overhead, _ = best_time(lambda: local_mode(1), budget=1)
    peer, result = best_time(lambda: local_mode(300))
    # Local mode has Aer's model, with perfect resets and one readout error for both 0 and 1.
    model = AerSimulator.from_backend(backend)
    exact = qelm.run(reservoir, states[:300], shots=None, backend=model, layout=plan.layout)
    assert_sampled_from(result[0].data.meas, exact.frequencies)
    rows = []
    for count in (300, 3000):
        ours, _ = best_time(
            lambda count=count: qelm.run(reservoir, states[:count], backend=backend)
        )
        scaled = overhead + (peer - overhead) * (count - 1) / 299
        rows.append(
            [
                f"FakeFez, {count} states, 4 nodes, 2 injections",
                ours,
                "runtime local mode",
                scaled,
                300,
                scaled / ours,
            ]
        )
    print_table(HEADER, rows)


def memory():
    rows = []
    for count, nodes, injections in [(100_000, 6, 2), (100, 15, 1), (1000, 15, 1)]:
        reservoir, states = (
            qelm.random_reservoir(nodes, injections=injections, seed=1),
            qelm.random_states(count, seed=2),
        )
        tracemalloc.start()
        seconds, data = best_time(lambda r=reservoir, s=states: qelm.run(r, s), repeats=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            [
                f"{count} states, {nodes} nodes, {injections} injection(s)",
                seconds,
                peak / 1e6,
                peak / data.counts.nbytes,
            ]
        )
    print_table(["Work", "Seconds", "Peak MB", "Peak / counts"], rows)


def xxz_quench(size, steps):
    circuit = QuantumCircuit(size)
    circuit.x(range(0, size, 2))
    for _ in range(steps):
        for qubit in [*range(0, size - 1, 2), *range(1, size - 1, 2)]:
            circuit.rxx(0.4, qubit, qubit + 1)
            circuit.ryy(0.4, qubit, qubit + 1)
            circuit.rzz(0.2, qubit, qubit + 1)
    return circuit


def arrays(shots=20_000):
    """Aer gets the scheduled circuit under one setting, with each node beside its input.

    It runs two numbers of shots, and only the difference in time is scaled up. It runs no
    calibration. Its few shots cannot check our answer, which the tests do on fewer qubits.
    """
    backend, array = FakeFez(), qelm.reservoir_array(20, injections=2)
    inputs = qelm.Preparation(quench(50, steps=4), range(20))
    ours, data = cpu_time(lambda: qelm.run(array, inputs, shots=shots, backend=backend, seed=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    (placement,) = place_together([ArrayExperiment(array, inputs)], backend)
    (copy,) = placement.copies
    circuit, _ = device_model(copy, backend, None)
    settings = array.draw_settings(1, 1, np.random.default_rng(1))
    circuit = circuit.assign_parameters(placement.experiment.values(circuit, settings)[0])
    links = [on for entry, on in located(circuit) if entry.name == "cz"]
    line = chain_order(range(circuit.num_qubits), links)
    empty = QuantumCircuit(circuit.num_qubits, circuit.num_clbits)
    circuit, qubits = (
        empty.compose(circuit, np.argsort(line).tolist()),
        [copy.qubits[w] for w in line],
    )
    simulator = DeviceSimulator(placement.chip.cut(qubits), readout_errors(backend, qubits))
    peer = AerSimulator(
        method="matrix_product_state",
        noise_model=simulator.noise_model,
        matrix_product_state_truncation_threshold=tolerance_for(shots),
    )
    few, more = (
        cpu_time(lambda n=n: peer.run(circuit, shots=n).result().get_counts())[0] for n in (1, 4)
    )
    scaled = few + (more - few) / 3 * (shots - 1)
    print_table(
        ["Ours, CPU s", "Peak MB", "Truncation", "Aer, CPU s a shot", "Speed-up"],
        [[ours, peak, data.provenance.truncation, scaled / shots, scaled / ours]],
    )


def array_sizes():
    backend, rows = FakeFez(), []
    ansatz = efficient_su2(30, reps=3)
    angles = np.random.default_rng(1).uniform(0, 6, (1, ansatz.num_parameters))
    cases = {
        "Variational, 30 qubits, 3 layers, tapped once": (
            qelm.Preparation(ansatz, range(30), angles),
            1,
        )
    }
    for size, steps in [(8, 6), (16, 3), (16, 5), (24, 3), (24, 4)]:
        inputs = qelm.Preparation(xxz_quench(size, steps), range(size // 2))
        cases[f"XXZ, {size} qubits, {steps} steps, half tapped twice"] = (inputs, 2)
    for name, (inputs, injections) in cases.items():
        array = qelm.reservoir_array(len(inputs.qubits), injections=injections)
        runs = [partial(qelm.run, array, inputs, backend=each, seed=1) for each in (None, backend)]
        rows.append([name, *(cpu_time(run)[0] for run in runs)])
    print_table([f"{SHOTS} shots, CPU s", "No noise", "FakeFez"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (aer, ideal, noisy, memory, arrays, array_sizes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
