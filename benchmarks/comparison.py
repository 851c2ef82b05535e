"""A QELM against direct measurements, on FakeFez and with the same total shots.

Usage: python benchmarks/comparison.py
Each method may spend 4096 shots per unknown state, and pays for training or calibration from that.
Every method prepares its states with the same noisy circuit, on the best qubits for its shape.
"""

import warnings
from collections import defaultdict

import numpy as np
from qiskit import QuantumCircuit
from qiskit_ibm_runtime.fake_provider import FakeFez
from timing import print_table

import qelm_qiskit as qelm
from qelm_qiskit.circuits.preparation import prepare_states

SHOTS, TRAINING_STATES, TEST_STATES = 4096, 200, 2000
UNKNOWN_STATES = (10, 100, 1000)
TRAINING_SHARE, CALIBRATION_SHARE = 0.2, 0.05
PAULIS = ["X", "Y", "Z"]
BACKEND = FakeFez()


def exact(reservoir, inputs, layout=None):
    return qelm.run(reservoir, inputs, shots=None, backend=BACKEND, layout=layout)


def qelm_estimates(data, target, method, unknown, rng):
    shots = np.full(len(data), int(SHOTS * (1 - TRAINING_SHARE)))
    shots[:TRAINING_STATES] = int(TRAINING_SHARE * SHOTS * unknown / TRAINING_STATES)
    counts = qelm.Dataset(
        rng.multinomial(shots, data.frequencies), data.states, injections=data.injections
    )
    return qelm.train(counts[:TRAINING_STATES], target, method=method).predict(
        counts[TRAINING_STATES:]
    )


def pauli_probabilities(states):
    """Return the chance of reading 1 in each basis, and for the two calibration states."""
    bases = [QuantumCircuit(2) for _ in PAULIS]  # Qubit 1 is an idle node.
    bases[1].sdg(0)
    for basis in bases[:2]:
        basis.h(0)
    plain = qelm.Reservoir(bases[2])
    layout = exact(plain, states[:1]).layout

    def reads_one(reservoir, inputs):
        return exact(reservoir, inputs, layout).frequencies[:, 2:].sum(axis=1)

    return np.column_stack([reads_one(qelm.Reservoir(b), states) for b in bases]), reads_one(
        plain, ["0", "1"]
    )


def pauli_estimates(probabilities, calibration, unknown, corrected, rng):
    """Return estimates of the Paulis, and of the purity without the bias of squaring noise."""
    shots = int(SHOTS * (1 - CALIBRATION_SHARE * corrected) / 3)
    ones = rng.binomial(shots, probabilities) / shots
    zero, one = 0, 1
    if corrected:  # Each batch of unknown states has a calibration of its own.
        each = int(CALIBRATION_SHARE * SHOTS * unknown / 2)
        zero, one = np.repeat(
            rng.binomial(each, calibration, (len(ones) // unknown, 2)) / each, unknown, 0
        ).T[..., None]
    paulis = 1 - 2 * (ones - zero) / (one - zero)
    noise = 4 * ones * (1 - ones) / (shots - 1) / (one - zero) ** 2
    return paulis, (1 + (paulis**2 - noise).sum(axis=1)) / 2


def singlet_probabilities(states):
    """Prepare two copies side by side, and measure them in the Bell basis."""
    single = prepare_states(states)
    both = QuantumCircuit(4).compose(single.circuit, [0, 1]).compose(single.circuit, [2, 3])
    bell = QuantumCircuit(3)
    bell.cx(0, 1)
    bell.h(0)
    data = exact(qelm.Reservoir(bell, num_inputs=2), qelm.Preparation(both, [0, 2], single.values))
    return data.frequencies[:, 6:].sum(axis=1)


def compare(seed, errors):
    rng = np.random.default_rng(seed)
    states = qelm.random_states(TRAINING_STATES + TEST_STATES, seed=rng)
    test = states[TRAINING_STATES:]
    direct, singlets = pauli_probabilities(test), singlet_probabilities(test)
    for task, target, injections in [("Purity", qelm.purity, 2), ("X, Y and Z", PAULIS, 1)]:
        start = qelm.random_reservoir(2, injections=injections, reps=3, seed=rng)
        designed = exact(
            qelm.design_reservoir(
                start, target, states[:TRAINING_STATES], backend=BACKEND, seed=rng
            ),
            states,
        )
        recipe = exact(
            qelm.random_reservoir(4, injections=injections, reps=4, measure="nodes", seed=rng),
            states,
        )
        true = qelm.target_values(target, test)
        for unknown in UNKNOWN_STATES:
            estimates = {
                "Guessing the mean": true.mean(axis=0),
                "The paper's recipe": qelm_estimates(recipe, target, "truncated", unknown, rng),
                "Designed QELM": qelm_estimates(designed, target, "bayes", unknown, rng),
                "Direct Paulis": pauli_estimates(*direct, unknown, False, rng)[injections - 1],
                "Direct Paulis, readout corrected": pauli_estimates(*direct, unknown, True, rng)[
                    injections - 1
                ],
            }
            if injections == 2:
                estimates["Plain swap test"] = 1 - 2 * rng.binomial(SHOTS, singlets) / SHOTS
            for method, values in estimates.items():
                errors[task, method][unknown].append(np.mean((values - true) ** 2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", qelm.QELMWarning)
    errors = defaultdict(lambda: defaultdict(list))
    for seed in range(5):
        compare(seed, errors)
    print_table(
        ["Target", "Method", *(f"{count} unknown states" for count in UNKNOWN_STATES)],
        [
            [*key, *(f"{np.median(row[n]):.1e}" for n in UNKNOWN_STATES)]
            for key, row in errors.items()
        ],
    )
