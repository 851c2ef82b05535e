"""Processor time and peak memory of the paper's figures.

Pass --all to add the full sizes, which take minutes.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from timing import print_table

import qelm_qiskit as qelm

QUICK = [(name, "quick") for name in ("figure2", "figure3", "figure5")]
FULL = [(name, "full") for name, _ in QUICK]


def measure(name, size):
    start = time.process_time()
    table = getattr(qelm.paper, name)(size)
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return [name, size, table["seed"].nunique(), len(table), seconds, peak]


if __name__ == "__main__":
    rows = []
    for case in QUICK + (FULL if "--all" in sys.argv else []):
        # A process reports only its highest memory ever, so each case gets its own.
        with ProcessPoolExecutor(1) as pool:
            rows.append(pool.submit(measure, *case).result())
    print_table(["figure", "size", "seeds", "cells", "processor seconds", "peak memory, GB"], rows)
