"""Decoding shots, planning many states, and what copies save. Nothing here needs an account."""

import numpy as np
from qiskit.primitives import BitArray
from qiskit_ibm_runtime.fake_provider import FakeFez
from timing import best_time, print_table

import qelm_qiskit as qelm
from qelm_qiskit.data.counts import count_bits

TRAINING_STATES, TEST_STATES = 300, 3000


def row_by_row(bits: BitArray) -> np.ndarray:
    counts = np.zeros((bits.size, 2**bits.num_bits), dtype=np.int64)
    for row in range(bits.size):
        for key, count in bits.get_counts(row).items():
            counts[row, int(key, 2)] = count
    return counts


def decoding(states: int, shots: int, num_bits: int) -> list:
    flags = np.random.default_rng(1).integers(2, size=(states, shots, num_bits), dtype=bool)
    bits = BitArray.from_bool_array(flags)
    ours, counts = best_time(lambda: count_bits(bits))
    theirs, expected = best_time(lambda: row_by_row(bits))
    np.testing.assert_array_equal(counts, expected)
    return [states, shots, num_bits, theirs, ours, theirs / ours]


def planning(backend: FakeFez, count: int, copies: int) -> list:
    reservoir = qelm.random_reservoir(2, injections=2, reps=3, seed=1)
    states = qelm.random_states(count, seed=2)

    def work() -> qelm.Plan:
        return qelm.plan(reservoir, states, shots=4096, backend=backend, copies=copies)

    seconds, planned = best_time(work)
    return [count, copies, seconds, planned.jobs, planned.seconds]


def copies_gain(backend: FakeFez, seed: int) -> list:
    """What 16 copies gain in the test MSE of the designed purity experiment, per execution."""
    seeds = np.random.SeedSequence(seed).spawn(4)
    states = qelm.random_states(TRAINING_STATES + TEST_STATES, seed=seeds[0])
    reservoir = qelm.random_reservoir(2, injections=2, reps=3, seed=seeds[1])
    training = states[:TRAINING_STATES]
    reservoir = qelm.design_reservoir(reservoir, qelm.purity, training, shots=4096, seed=seeds[2])

    def mse(copies: int, shots: int) -> float:
        settings = {"shots": shots, "copies": copies, "seed": seeds[3]}
        data = qelm.run(reservoir, states, backend=backend, **settings)
        predicted = qelm.train(data[:TRAINING_STATES], qelm.purity).predict(data[TRAINING_STATES:])
        return float(np.mean((predicted - qelm.purity(states[TRAINING_STATES:])) ** 2))

    one, many = mse(1, 4096), mse(16, 4096)
    return [seed, one, many, 16 * one / many, mse(1, 256) / many, one / mse(16, 16 * 4096)]


if __name__ == "__main__":
    fez = FakeFez()
    print_table(
        ["states", "shots", "bits", "get_counts, s", "ours, s", "speed-up"],
        [decoding(1000, 10_000, 3), decoding(10_000, 1000, 3), decoding(1000, 10_000, 9)],
    )
    print_table(
        ["states", "copies", "planning, s", "jobs", "device, s"],
        [planning(fez, count, copies) for count in (10, 10_000) for copies in (1, 16)],
    )
    print_table(
        [
            *("seed", "MSE at 4096 shots, 1 copy", "16 copies", "gain in MSE x executions"),
            *("gain in MSE at 256 executions", "at 4096 executions"),
        ],
        [copies_gain(fez, seed) for seed in range(3)],
    )
