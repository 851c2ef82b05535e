"""How fast `qelm --help` is, and how training from a table scales with its rows.

Run it with: python benchmarks/tables.py
"""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from timing import best_time, print_table

import qelm_qiskit as qelm

QELM = [sys.executable, "-m", "qelm_qiskit"]
SIZES = (10_000, 100_000)


def command_time(*arguments: str | Path) -> float:
    return best_time(partial(subprocess.run, arguments, check=True, capture_output=True), 9, 10)[0]


def train_from(path: Path) -> qelm.Readout:
    return qelm.train(qelm.read_counts(path, labels="z"), "z")


def measure_training(rows: int, folder: Path) -> list[float]:
    states, path = qelm.random_states(rows, seed=1), folder / f"{rows}.csv"
    data = qelm.run(qelm.random_reservoir(3, seed=2), states, seed=3)
    qelm.write_table(data.replace(labels={"z": qelm.target_values("Z", states)}), path)
    # Timings of equal length are equally exposed to other work on the machine.
    repeats = SIZES[-1] // rows
    seconds = best_time(lambda: [train_from(path) for _ in range(repeats)], budget=10)[0] / repeats
    tracemalloc.start()
    train_from(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [command_time(*QELM, "train", path, "--target", "z"), seconds, peak / 2**20]


def main() -> None:
    numpy, usage = command_time(sys.executable, "-c", "import numpy"), command_time(*QELM, "--help")
    print_table(["import numpy (s)", "qelm --help (s)", "ratio"], [[numpy, usage, usage / numpy]])
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure_training(rows, Path(folder)) for rows in SIZES)
    ratios = [after / before for before, after in zip(small, large, strict=True)]
    print_table(
        ["rows of 16 outcomes", "qelm train (s)", "without imports (s)", "peak allocated (MiB)"],
        [["10,000", *small], ["100,000", *large], ["ratio", *ratios]],
    )


if __name__ == "__main__":
    main()
