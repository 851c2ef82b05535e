"""Every public feature at four sizes, with peak memory, beside a peer or a stated baseline.

Usage: python benchmarks/features.py [WORD ...]
Words select features by name. Sizes are a tenth of the usual, the usual, 10x and 100x. They count
rows, unless the name says otherwise. The peer runs at the usual size. Times are CPU seconds.
Memory is Python's and NumPy's peak at 100x, or a command's whole.
"""

import contextlib
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import BitArray
from qiskit.quantum_info import DensityMatrix, Pauli, random_density_matrix
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeFez
from simulation import tuned_aer
from sklearn.linear_model import RidgeCV
from timing import best_time, print_table

import qelm_qiskit as qelm

FEZ = FakeFez()
RNG = np.random.default_rng(1)
PAULIS = qelm.pauli_labels(2)
FEATURES = {}
# Linux counts a parent's memory in its child's peak, so a small process stands between.
MEASURE_COMMAND = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def feature(name, usual, peer_name):
    """Register a function from a number of rows to two calls: ours and the peer's."""
    return lambda setup: FEATURES.setdefault(name, (usual, peer_name, setup))


def states(rows, num_qubits=2):
    return qelm.random_states(rows, num_qubits=num_qubits, seed=RNG)


def dataset(rows, nodes=4, injections=1):
    reservoir = qelm.random_reservoir(nodes, num_inputs=2, injections=injections, seed=1)
    return qelm.run(reservoir, states(rows), seed=RNG)


def own_circuit(rows, width=3):
    circuit = efficient_su2(width, reps=1, entanglement="linear")
    return qelm.Preparation(circuit, [0], RNG.uniform(0, 6, (rows, circuit.num_parameters)))


@feature("random_states, 3 qubits", 1000, "random_density_matrix")
def _(rows):
    return partial(states, rows, 3), lambda: [random_density_matrix(8) for _ in range(rows)]


@feature("target_values, 15 Paulis", 1000, "expectation_value")
def _(rows):
    batch, paulis = states(rows), [*map(Pauli, PAULIS)]
    return (
        partial(qelm.target_values, PAULIS, batch),
        lambda: [[DensityMatrix(s).expectation_value(p) for p in paulis] for s in batch],
    )


@feature("build_circuit, 3 mixed qubits", 100, "StatePreparation, transpiled")
def _(rows):
    batch = states(rows, 3)

    def peer():
        for weights, vectors in zip(*np.linalg.eigh(batch), strict=True):
            circuit = QuantumCircuit(6)
            circuit.prepare_state((vectors * np.sqrt(weights)).T.ravel())
            transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)

    return partial(qelm.build_circuit, qelm.random_reservoir(2, num_inputs=3), batch), peer


def simulation(reservoir, make_inputs, backend, rows):
    inputs = make_inputs(rows)

    def local_mode():
        plan = qelm.plan(reservoir, inputs, shots=4096, backend=backend)
        return SamplerV2(backend).run([(plan.circuit, plan.values)], shots=4096).result()

    ours = partial(qelm.run, reservoir, inputs, backend=backend)
    return ours, local_mode if backend is FEZ else partial(tuned_aer, reservoir, inputs)


SPIN = qelm.hamiltonian_reservoir(3, num_inputs=2, injections=2, topology="complete", seed=1)
THREE = qelm.random_reservoir(2, num_inputs=3, injections=2, seed=1)
TWO = qelm.random_reservoir(2, num_inputs=2, injections=2, seed=1)
ONE = qelm.random_reservoir(3, injections=2, seed=1)
for name, usual, *arguments in [
    ("run, 2 qubits into a spin network", 100, SPIN, states, None),
    ("run, 3 qubits twice", 100, THREE, partial(states, num_qubits=3), None),
    (
        "run, 12 measured bits",
        10,
        qelm.random_reservoir(11, reps=1, seed=1),
        lambda rows: qelm.random_states(rows, kind="pure"),
        None,
    ),
    ("run, own circuit", 300, ONE, own_circuit, None),
    ("run on Aer, 2 qubits", 100, TWO, states, AerSimulator()),
    ("run on FakeFez, 2 qubits", 100, TWO, states, FEZ),
    ("run on FakeFez, own circuit", 100, ONE, own_circuit, FEZ),
]:
    peer_name = "runtime local mode" if arguments[-1] is FEZ else "tuned Aer"
    feature(name, usual, peer_name)(partial(simulation, *arguments))


@feature("plan on FakeFez, 2 qubits", 100, "transpile, level 2")
def _(rows):
    batch = states(rows)
    return (
        partial(qelm.plan, TWO, batch, shots=1000, backend=FEZ),
        lambda: transpile(qelm.build_circuit(TWO, batch)[0], FEZ, scheduling_method="alap"),
    )


@feature("Dataset from a BitArray, 12 bits", 100, "get_int_counts")
def _(rows):
    bits = BitArray(RNG.integers(16, size=(rows, 4096, 2), dtype=np.uint8), 12)
    return partial(qelm.Dataset, bits), lambda: [bits.get_int_counts(row) for row in range(rows)]


@feature("Dataset from dictionaries", 300, "pandas.DataFrame")
def _(rows):
    counts = [{f"{k:06b}": n for k, n in enumerate(row)} for row in dataset(rows).counts.tolist()]
    return partial(qelm.Dataset, counts), lambda: pd.DataFrame(counts).fillna(0).to_numpy()


@feature("Dataset.save and load", 1000, "np.savez_compressed and load")
def _(rows):
    data = dataset(rows)

    def peer():
        np.savez_compressed("peer.npz", counts=data.counts, states=data.states)
        return dict(np.load("peer.npz"))

    return lambda: data.save("data.npz") or qelm.Dataset.load("data.npz"), peer


@feature("read_counts, CSV", 1000, "pandas.read_csv, unchecked")
def _(rows):
    qelm.write_table(dataset(rows), "data.csv")
    return partial(qelm.read_counts, "data.csv"), partial(pd.read_csv, "data.csv")


@feature("write_table, CSV", 1000, "DataFrame.to_csv")
def _(rows):
    data = dataset(rows)
    return partial(qelm.write_table, data, "data.csv"), partial(
        pd.DataFrame(data.counts).to_csv, "peer.csv"
    )


def training(method, nodes, rows):
    data = dataset(rows, nodes)
    labels = qelm.target_values(PAULIS, data.states)
    ours = partial(qelm.train, data, PAULIS, method=method)
    return ours, partial(RidgeCV(np.logspace(-10, 2, 50)).fit, data.frequencies, labels)


for method in ("auto", "bayes", "unbiased", "ridge", "truncated", "pinv"):
    feature(f"train, {method}, 64 outcomes", 300, "RidgeCV")(partial(training, method, 4))
feature("train, auto, 12 measured bits", 50, "RidgeCV")(partial(training, "auto", 10))


@feature("train, auto, with its held-out error", 300, "RidgeCV")
def _(rows):
    ours, peer = training("auto", 4, rows)
    return lambda: ours().held_out_mse, peer


@feature("predict with error bars", 1000, "Ridge.predict, no error bars")
def _(rows):
    data = dataset(300 + rows)
    readout, test = qelm.train(data[:300], PAULIS), data[300:]
    ridge = RidgeCV().fit(data[:300].frequencies, readout.training_labels)
    return partial(readout.predict, test, return_std=True), partial(ridge.predict, test.frequencies)


@feature("diagnose", 300, "np.linalg.svd")
def _(rows):
    data = dataset(rows)
    return partial(qelm.diagnose, data), partial(
        np.linalg.svd, data.frequencies, full_matrices=False
    )


@feature("effective_povm and predicted_mse", 100, "tuned Aer, probabilities only")
def _(rows):
    batch = states(rows)
    return (
        lambda: qelm.effective_povm(SPIN).predicted_mse(qelm.purity, batch, shots=1000),
        partial(tuned_aer, SPIN, batch),
    )


@feature("design_reservoir, 15 Paulis", 300, "1000 random reservoirs, rated")
def _(rows):
    batch, family = states(rows), partial(qelm.random_reservoir, 3, num_inputs=2, reps=4)
    return (
        partial(qelm.design_reservoir, family(seed=1), PAULIS, batch, seed=1),
        lambda: min(qelm.predicted_mse(family(seed=seed), PAULIS, batch) for seed in range(1000)),
    )


@feature("QELMClassifier, fit and predict", 300, "tuned Aer, features only")
def _(rows):
    X = RNG.normal(size=(rows, 3))
    model = qelm.QELMClassifier(random_state=1).fit(X, X[:, 0] * X[:, 1] > 0)
    batch = qelm.random_states(rows, num_qubits=model.reservoir_.num_inputs, kind="pure")
    return lambda: model.fit(X, X[:, 0] * X[:, 1] > 0).predict(X), partial(
        tuned_aer, model.reservoir_, batch
    )


@feature("sweep, 4 shot counts on FakeFez", 100, "run and train in a loop")
def _(rows):
    shots = [100, 1000, 10_000, 100_000]

    def peer():
        for count in shots:
            data = qelm.run(ONE, states(2 * rows, 1), shots=count, backend=FEZ)
            qelm.train(data[:rows], qelm.purity, method="bayes").predict(data[rows:])

    return partial(
        qelm.sweep,
        ONE,
        qelm.purity,
        shots=shots,
        train_size=rows,
        test_size=rows,
        seeds=1,
        backend=FEZ,
    ), peer


class Command(list):
    def __call__(self):
        measured = [sys.executable, "-c", MEASURE_COMMAND, sys.executable, *self]
        return 1024 * int(subprocess.run(measured, check=True, capture_output=True).stdout)


IMPORTS = Command(["-c", "import qiskit.quantum_info, pandas, sklearn.linear_model"])


def command(line, rows):
    data = dataset(rows)
    qelm.write_table(data.replace(labels={"y": qelm.target_values("XZ", data.states)}), "data.csv")
    qelm.train(data, "XZ").save("model.npz")
    ours = Command(["-m", "qelm_qiskit", *line.format(rows).split()])
    return ours, IMPORTS


for line in (
    "run --inputs 2 --nodes 4 --states {} -o out.npz --force",
    "train data.csv --target y -o out.npz --force",
    "predict model.npz data.csv",
):
    feature(f"qelm {line.split()[0]}", 1000, "importing Qiskit, pandas and scikit-learn")(
        partial(command, line)
    )


def quench(qubits):
    circuit, angle = QuantumCircuit(qubits), Parameter("theta")
    for _ in range(2):
        circuit.rx(angle, range(qubits))
        for first in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]:
            circuit.rzz(angle, first, first + 1)
    return circuit


def estimation(backend, shell, rows=3, shots=4096, qubits=6, targets=1):
    """Estimate the entropy of half a chain, and Paulis on it, after a quench."""
    circuit, values = quench(qubits), np.linspace(0.1, 0.7, rows)[:, None]
    half = range(max(qubits // 2, 1))
    sites = (on for weight in (1, 2, 3) for on in combinations(range(qubits), weight))
    every = (("".join(axes), on) for on in sites for axes in product("XYZ", repeat=len(on)))
    parts = [("renyi_entropy", half), *islice(every, targets)]
    measured = circuit.measure_all(inplace=False)

    def peer():
        if backend is None:
            return AerSampler().run([(measured, values)], shots=shots).result()
        return SamplerV2(FEZ).run([(transpile(measured, FEZ), values)], shots=shots).result()

    if shell:
        Path("quench.qasm").write_text(qasm3.dumps(circuit))
        line = f"-m qelm_qiskit estimate quench.qasm --shots {shots} --values theta=0.1:0.7:{rows}"
        named = [f"--target={name}@{','.join(map(str, on))}" for name, on in parts]
        return Command([*line.split(), *named]), IMPORTS
    listed = [qelm.subsystem(getattr(qelm, name, name), on) for name, on in parts]
    inputs = qelm.Preparation(circuit, range(qubits), values)
    return partial(qelm.estimate, inputs, listed, shots=shots, backend=backend, seed=1), peer


def sized(axis, backend, shell, size):
    return estimation(backend, shell, **{axis: size})


for name, peer_name, *arguments in [
    ("estimate, by {}", "Aer, one basis uncalibrated", None, False),
    ("estimate on FakeFez, by {}", "local mode, one basis uncalibrated", FEZ, False),
    ("qelm estimate, by {}", "importing Qiskit, pandas and scikit-learn", None, True),
]:
    for axis, usual in {"rows": 3, "shots": 4096, "qubits": 2, "targets": 5}.items():
        if arguments[0] is None or axis != "qubits":  # No chip has room for 200 inputs.
            feature(name.format(axis), usual, peer_name)(partial(sized, axis, *arguments))


def peak_bytes(work):
    if isinstance(work, Command):
        return work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(usual, peer_name, setup):
    times = []
    for rows in (max(usual // 10, 1), usual, 10 * usual, 100 * usual):
        ours, peer = setup(rows)
        times.append(best_time(ours, budget=1)[0])
        if rows == usual:
            peer_time = best_time(peer, budget=1)[0]
    return [usual, *times, peak_bytes(ours) / 1e6, peer_name, peer_time / times[1]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = [name for name in FEATURES if any(word in name for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print_table(
            [
                "Feature",
                "Usual size",
                "0.1x, s",
                "1x, s",
                "10x, s",
                "100x, s",
                "MB",
                "Peer",
                "Peer / ours",
            ],
            ([name, *measure(*FEATURES[name])] for name in chosen),
        )
