"""Precision per shot: designed reservoirs against their limits, and the default readout.

Usage: python benchmarks/precision.py [design|families|share|readout|speed] [--measured FILE ...]
A measured file holds `counts` and two-qubit `states`.
"""

import argparse
import itertools
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeFez
from scipy import optimize
from scipy.stats import unitary_group
from sklearn.linear_model import RidgeCV
from timing import best_time, print_table

import qelm_qiskit as qelm
from qelm_qiskit.design.objective import Objective
from qelm_qiskit.runners.allotment import calibration_shots

ALPHAS = np.logspace(-10, 2, 50)
TEST_STATES = 2000


def scores(readout, test, true):
    """Return the MSE, and the share of true values within 1.96 error bars."""
    values, errors = readout.predict(test, return_std=True)
    return np.mean((values - true) ** 2), np.mean(np.abs(values - true) <= 1.96 * errors)


def designed(seed, num_inputs, nodes, injections, reps, shots, backend=None):
    """Design on 300 states. Return the MSE, its ratio to the limit, and the coverage."""
    kind, m = "mixed" if injections == 2 else "pure", 2**num_inputs
    target = qelm.purity if injections == 2 else qelm.pauli_labels(num_inputs)
    rng = np.random.default_rng(seed)
    states = qelm.random_states(300 + TEST_STATES, num_qubits=num_inputs, kind=kind, seed=rng)
    reservoir = qelm.random_reservoir(
        nodes, num_inputs=num_inputs, injections=injections, reps=reps, seed=rng
    )
    reservoir = qelm.design_reservoir(
        reservoir, target, states[:300], shots=shots, backend=backend, seed=rng
    )
    data = qelm.run(reservoir, states, shots=shots, backend=backend, seed=rng)
    true = qelm.target_values(target, states[300:])
    limit = np.mean(1 - true**2) if injections == 2 else m + 1 - 1 / (m + 1)
    mse, coverage = scores(qelm.train(data[:300], target, method="bayes"), data[300:], true)
    return mse, mse / (limit / shots), coverage


def papers_recipe(seed):
    rng = np.random.default_rng(seed)
    states = qelm.random_states(300 + TEST_STATES, seed=rng)
    reservoir = qelm.random_reservoir(4, injections=2, reps=4, measure="nodes", seed=rng)
    data = qelm.run(reservoir, states, shots=4096, seed=rng)
    readout = qelm.train(data[:300], qelm.purity, method="truncated")
    return scores(readout, data[300:], qelm.purity(states[300:]))[0]


def design(seeds):
    tasks = {
        "One-qubit purity, 2 nodes, reps=3": (1, 2, 2, 3, 4096),
        "The same on FakeFez": (1, 2, 2, 3, 4096, FakeFez()),
        "One-qubit Paulis, 2 nodes, reps=4": (1, 2, 1, 4, 1000),
        "Two-qubit Paulis, 3 nodes, reps=4": (2, 3, 1, 4, 1000),
        "Two-qubit purity, 2 nodes, reps=4": (2, 2, 2, 4, 4096),
    }
    rows = []
    for name, task in tasks.items():
        results = np.array([designed(seed, *task) for seed in seeds])
        mse, ratio, coverage = np.median(results, axis=0)
        rows.append([name, task[4], mse, ratio, results[:, 1].max(), coverage])
    print_table(["Task", "Shots", "MSE", "/ limit", "Worst seed", "Coverage"], rows)
    recipe = np.median([papers_recipe(seed) for seed in seeds])
    gain = recipe / rows[1][2]
    print(f"The paper's recipe, noiseless: MSE {recipe:.3g}, {gain:.0f}x ours on FakeFez\n")


def purity_families(rng, count=400):
    """Return two-qubit states by family."""
    draw = partial(qelm.random_states, count, num_qubits=2, seed=rng)
    turns = unitary_group.rvs(2, count, random_state=rng).reshape(count, 4, 1) / np.sqrt(2)
    return {
        "Like the training states": draw(),
        "Pure": draw(kind="pure"),
        "Product": draw(kind="product"),
        "Rank two": (draw(kind="pure") + draw(kind="pure")) / 2,
        "Maximally entangled": turns @ turns.conj().mT,
        "Maximally mixed": np.tile(np.eye(4) / 4, (count, 1, 1)),
    }


def with_calibration(exact, shots, total, rng):
    """Draw counts from a run's exact probabilities, with these shots for all its calibration."""
    table = exact.calibration.frequencies
    table = rng.multinomial(max(round(total / len(table)), 1), table)
    calibration = replace(exact.calibration, table=table)
    counts = rng.multinomial(shots, exact.frequencies)
    return qelm.Dataset(counts, injections=exact.injections, calibration=calibration)


def families(seeds, reservoir):
    """Compare at equal shots: 300 training states' worth, and the same for each test state."""
    errors = defaultdict(list)
    for rng, shots in itertools.product(map(np.random.default_rng, seeds), (256, 4096)):
        groups = purity_families(rng)
        states = np.concatenate([*groups.values()])
        exact = qelm.run(reservoir, states, shots=None, calibration=True)
        test = with_calibration(exact, shots, 300 * shots, rng)
        known = qelm.random_states(300, num_qubits=2, seed=rng)
        training = qelm.run(reservoir, known, shots=shots, seed=rng)
        plain = qelm.Dataset(test.counts, injections=2)
        for name, values in {
            "bayes": qelm.train(training, qelm.purity, method="bayes").predict(plain),
            "auto": qelm.train(training, qelm.purity).predict(plain),
            "auto, calibration rows": qelm.train(test, qelm.purity).predict(test),
        }.items():
            squares = (values - qelm.purity(states)) ** 2
            errors[shots, name].append(squares.reshape(len(groups), -1).mean(axis=1))
    means = {key: np.mean(found, axis=0) for key, found in errors.items()}
    print_table(
        ["Shots", "Readout", *groups, "Gain in the worst family"],
        [
            [shots, name, *(f"{x:.1e}" for x in mse), means[shots, "bayes"].max() / mse.max()]
            for (shots, name), mse in means.items()
        ],
    )


def share(seeds):
    """Vary the calibration's shots about the default, at a fixed total."""
    rng, factors, rows = np.random.default_rng(seeds[0]), (0.1, 0.3, 1, 3, 10), []
    tomography = qelm.random_reservoir(3, num_inputs=2, reps=4, seed=1)
    tomography = qelm.design_reservoir(tomography, qelm.pauli_labels(2), seed=1, starts=2)
    tasks = {
        "One-qubit purity": (qelm.bell_reservoir(1), qelm.purity),
        "Two-qubit purity": (qelm.bell_reservoir(2), qelm.purity),
        "Two-qubit Paulis": (tomography, qelm.pauli_labels(2)[::4]),
    }
    for (name, (reservoir, target)), inputs in itertools.product(tasks.items(), (1, 30)):
        states = qelm.random_states(200, num_qubits=reservoir.num_inputs, kind="varied", seed=rng)
        exact = qelm.run(reservoir, states, shots=None, calibration=True)
        true, errors = qelm.target_values(target, states), []
        size = len(exact.calibration)
        default = size * calibration_shots(1, inputs, size, True)
        for factor in factors:
            shots = round(4096 * (inputs + default) / (inputs + factor * default))
            runs = (
                with_calibration(exact, shots, factor * default * shots, rng) for _ in range(20)
            )
            errors.append(np.mean([(qelm.train(d, target).predict(d) - true) ** 2 for d in runs]))
        rows.append([name, inputs, default / (inputs + default), *np.divide(errors, min(errors))])
    print_table(["Target", "Inputs", "Default share", *(f"{x}x" for x in factors)], rows)


def against_peers(train, test, target, method="bayes"):
    """Return a method's MSE over that of its best peer, and its coverage."""
    true = qelm.target_values(target, test.states)
    ours, coverage = scores(qelm.train(train, target, method=method), test, true)
    peers = [
        scores(qelm.train(train, target, method=peer), test, true)[0]
        for peer in ("pinv", "truncated")
    ]
    ridge = RidgeCV(ALPHAS).fit(train.frequencies, qelm.target_values(target, train.states))
    peers.append(np.mean((ridge.predict(test.frequencies) - true) ** 2))
    return ours / min(peers), coverage


def simulated(seeds, family, nodes, num_inputs, injections, rows, shots, test_shots=None):
    target = qelm.purity if injections == 2 else qelm.pauli_labels(num_inputs)
    results = []
    for rng in map(np.random.default_rng, seeds):
        reservoir = family(nodes, num_inputs=num_inputs, injections=injections, seed=rng)
        states = qelm.random_states(rows + TEST_STATES, num_qubits=num_inputs, seed=rng)
        train = qelm.run(reservoir, states[:rows], shots=shots, seed=rng)
        test = qelm.run(reservoir, states[rows:], shots=test_shots or shots, seed=rng)
        results.append(against_peers(train, test, target))
    return np.median(results, axis=0)


def readout(seeds, measured):
    makers = (qelm.random_reservoir, qelm.haar_reservoir, qelm.hamiltonian_reservoir)
    cells = list(itertools.product(makers, (2, 5), (1, 2), (1, 2), (200, 500), (10, 1000, 100_000)))
    grid = np.array([simulated(seeds, *cell) for cell in cells])
    rows = [
        [f"Grid of {len(cells)}, median", *np.median(grid, axis=0)],
        ["Grid, highest", *grid.max(axis=0)],
        ["Grid, lowest", *grid.min(axis=0)],
        [
            "6 Haar nodes, 120 states, 1000 shots",
            *simulated(seeds, makers[1], 6, 1, 1, 120, 1000),
        ],
        [
            "8000 states at 1 shot, tested at 1000",
            *simulated(seeds, makers[1], 6, 1, 1, 8000, 1, 1000),
        ],
    ]
    for path in measured:
        with np.load(path) as arrays:
            data = qelm.Dataset(arrays["counts"], arrays["states"])
        halves = [
            np.array_split(np.random.default_rng(s).permutation(len(data)), 2) for s in range(8)
        ]
        for method in ("bayes", "auto"):
            paulis = qelm.pauli_labels(2)
            results = [against_peers(data[a], data[b], paulis, method) for a, b in halves]
            rows.append([f"{path.stem}, {method}", *np.median(results, axis=0)])
    print_table(["Data", "MSE / best peer's", "Coverage"], rows)
    print(f"Cells with coverage outside 92% to 98%: {(np.abs(grid[:, 1] - 0.95) > 0.03).sum()}\n")


def speed():
    """Time training. Regressions are left out where they take minutes."""
    rows, methods = [], ("auto", "bayes", "unbiased", "ridge", "truncated", "pinv")
    for count, bits, num_inputs, injections, timed in [
        (10_000, 6, 1, 1, methods),
        (10_000, 6, 2, 2, methods),
        (1250, 10, 1, 1, methods),
        (5000, 12, 1, 1, methods[:3]),
    ]:
        reservoir = qelm.random_reservoir(
            bits - num_inputs, num_inputs=num_inputs, injections=injections, seed=1
        )
        data = qelm.run(reservoir, qelm.random_states(count, num_qubits=num_inputs, seed=2), seed=3)
        target = qelm.purity if injections == 2 else qelm.pauli_labels(num_inputs)
        works = {method: partial(qelm.train, data, target, method=method) for method in timed}
        if timed == methods:
            labels = qelm.target_values(target, data.states)
            works["RidgeCV"] = partial(RidgeCV(ALPHAS).fit, data.frequencies, labels)
        times = {name: best_time(work)[0] for name, work in works.items()}
        cells = [times.get(name, "") for name in (*methods, "RidgeCV")]
        rows.append([count, 2**bits, num_inputs, injections, *cells])
    print_table(["States", "Outcomes", "Qubits", "Injections", *methods, "RidgeCV"], rows)

    states = qelm.random_states(300, num_qubits=2, seed=1)
    reservoir = qelm.random_reservoir(2, num_inputs=2, injections=2, reps=4, seed=1)
    objective = Objective(reservoir, states, qelm.purity(states)[:, None])
    settings = {
        "x0": objective.tunable.angles,
        "method": "L-BFGS-B",
        "options": {"maxiter": 100, "maxfun": 10**6},
    }
    ours, found = best_time(
        lambda: optimize.minimize(objective.log_mse, args=4096, jac=True, **settings)
    )
    peer, same = best_time(
        lambda: optimize.minimize(lambda x: objective.evaluate(x, 4096)[0], **settings)
    )
    print_table(
        ["100 steps of design, two-qubit purity", "Seconds", "MSE reached", "Speed-up"],
        [
            ["Analytic gradient", ours, np.exp(found.fun), peer / ours],
            ["Finite differences", peer, np.exp(same.fun), 1],
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["design", "families", "share", "readout", "speed"]
    )
    parser.add_argument("--measured", nargs="*", type=Path, default=[])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qelm.QELMWarning)
    if "design" in arguments.parts:
        design(arguments.seeds)
    if "families" in arguments.parts:
        start = qelm.random_reservoir(2, num_inputs=2, injections=2, reps=4, seed=1)
        mixed = qelm.random_states(300, num_qubits=2, seed=1)
        families(arguments.seeds, qelm.design_reservoir(start, qelm.purity, mixed, seed=1))
        families(arguments.seeds, qelm.bell_reservoir(2))
    if "share" in arguments.parts:
        share(arguments.seeds)
    if "readout" in arguments.parts:
        readout(arguments.seeds, arguments.measured)
    if "speed" in arguments.parts:
        speed()
