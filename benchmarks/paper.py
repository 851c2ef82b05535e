"""Time and peak memory of the paper's figures.

Fig. 5 runs at full size with one of its three seeds. Seeds run in turn, so three take three times
as long and no more memory. Pass --all for every figure at full size, which takes minutes.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor

from timing import best_time, print_table

import qelm_qiskit as qelm

QUICK = [(name, "quick", {}) for name in ("figure2", "figure3", "figure5")]
FULL = [(name, "full", {}) for name, _, _ in QUICK]


def measure(name, size, options):
    figure = getattr(qelm.paper, name)
    seconds, table = best_time(lambda: figure(size, **options), repeats=1)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return [name, size, table["seed"].nunique(), len(table), seconds, peak]


if __name__ == "__main__":
    rows = []
    for case in QUICK + (FULL if "--all" in sys.argv else [("figure5", "full", {"seeds": 1})]):
        # A process reports only its highest memory ever, so each case gets its own.
        with ProcessPoolExecutor(1) as pool:
            rows.append(pool.submit(measure, *case).result())
    print_table(["figure", "size", "seeds", "cells", "seconds", "peak memory, GB"], rows)
