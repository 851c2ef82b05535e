"""How fast `qelm --help` and `read_counts` are, and how training from a table scales.

Run it with: python benchmarks/tables.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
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


def tables_to_read(rows: int) -> dict[str, tuple[pd.DataFrame, dict[str, str]]]:
    rng, bits = np.random.default_rng(1), [f"{k:04b}" for k in range(16)]
    counts = pd.DataFrame(rng.multinomial(4096, rng.dirichlet(np.ones(16), rows)), columns=bits)
    front = pd.DataFrame({"id": [f"s{i}" for i in range(rows)], "z": rng.normal(size=rows)})
    full = front.assign(shots=4096).join(counts)
    long = full[: rows // 16].melt("id", bits, "outcome", "count")
    total = pd.DataFrame([{**full.iloc[0], "id": "total"}])
    return {
        "counts alone": (counts, {}),
        "with ids, a label and shots": (full, {}),
        "the same, with row numbers as ids": (full.assign(id=range(rows)), {}),
        "semicolons and decimal commas": (full, {"sep": ";", "decimal": ","}),
        "frequencies": (front.assign(shots=4096).join(counts / 4096), {}),
        "one outcome in each row": (long, {}),
        "with a row of totals": (pd.concat([full, total]), {}),
        "with a late gap in a label": (full.assign(z=full["z"][:-1]), {}),
    }


def measure_reading(path: Path, style: dict[str, str]) -> list[float]:
    readers = partial(pd.read_csv, path, **style), partial(qelm.read_counts, path)
    seconds = np.zeros((9, 2))
    # CPU time, taken in turns, is least disturbed by other work on the machine.
    for repeat, reader in np.ndindex(seconds.shape):
        start = time.process_time()
        with warnings.catch_warnings(action="ignore", category=qelm.QELMWarning):
            readers[reader]()
        seconds[repeat, reader] = time.process_time() - start
    theirs, ours = seconds.min(axis=0).tolist()
    return [theirs, ours, ours / theirs]


def compare_with_pandas() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (frame, style) in tables_to_read(SIZES[-1]).items():
            frame.to_csv(path := Path(folder) / "counts.csv", index=False, **style)
            rows.append([name, *measure_reading(path, style)])
    print_table(["100,000 rows", "pandas.read_csv (s)", "read_counts (s)", "ratio"], rows)


def main() -> None:
    compare_with_pandas()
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
