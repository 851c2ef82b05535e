"""A sweep on one and on two processes, resumed from a checkpoint, and as a plain loop."""

import tempfile
import time
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import qelm_qiskit as qelm

RESERVOIR = partial(qelm.haar_reservoir, 6)
GRID = {"injections": [2, 4, 6], "shots": [10**4, 10**5, 10**6], "train_size": [100, 200, 400]}
SEEDS, LOOP_SEEDS, TEST_SIZE = 24, 2, 200
# Workers outlive a sweep, so their CPU time cannot be counted. Use an idle machine.
wall_time = partial(best_time, repeats=1, clock=time.perf_counter)


def study(seeds=SEEDS, **options):
    return qelm.sweep(RESERVOIR, qelm.purity, seeds=seeds, test_size=TEST_SIZE, **GRID, **options)


def plain_loop():
    errors = []
    for seed, injections, shots, size in product(range(LOOP_SEEDS), *GRID.values()):
        states = qelm.random_states(size + TEST_SIZE, seed=seed)
        data = qelm.run(RESERVOIR(injections=injections, seed=seed), states, shots=shots, seed=seed)
        readout = qelm.train(data[:size], qelm.purity, method="bayes")
        predicted = readout.predict(data.frequencies[size:])
        errors.append(np.mean((predicted - qelm.purity(states[size:])) ** 2))
    return errors


if __name__ == "__main__":
    study(seeds=1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        serial, table = wall_time(lambda: study(checkpoint=folder))
        runs = {
            "resumed from its checkpoint": lambda: study(checkpoint=folder),
            "2 processes, with their start-up": lambda: study(n_jobs=2),
            "2 processes, already running": lambda: study(n_jobs=2),
        }
        rows = [["1 single-threaded process", serial, 1.0, True]]
        for name, work in runs.items():
            seconds, other = wall_time(work)
            rows.append([name, seconds, serial / seconds, other.equals(table)])
        loop = wall_time(plain_loop)[0] * SEEDS / LOOP_SEEDS
        rows.append([f"a loop over run, scaled from {LOOP_SEEDS} seeds", loop, serial / loop, ""])
    print_table([f"{len(table)} cells", "seconds", "speed-up", "same table"], rows)
