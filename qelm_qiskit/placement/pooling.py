"""Which copies on a chip lower the error when their counts are added up.

Noise shrinks a copy's response to its input by a factor f, its contrast. N pooled copies respond
with their mean contrast and bring N times the shots, so at equal device time the variance of an
estimate goes as N / (sum of f)^2. A further copy lowers that only if it has about half the mean
contrast of the others.
"""

from collections.abc import Collection, Sequence

import numpy as np

from qelm_qiskit.placement.chip import Chip, Qubits
from qelm_qiskit.placement.footprint import Footprint


def contrast(
    footprint: Footprint, chip: Chip, layout: Qubits, region: Collection[int], gates: float
) -> float:
    """Return a copy's contrast by the listed errors. Each error e leaves 1 - 2e of it.

    Args:
        footprint: The reservoir or array.
        chip: The device.
        layout: The reservoir's qubits.
        region: Those and the ancillas.
        gates: The two-qubit gates of one injection, beyond the reservoir's own.
    """
    nodes = list(layout[footprint.num_inputs :])
    measured = [layout[wire] for wire in footprint.measured_qubits]
    readout = 1 - 2 * chip.readout_errors
    # A reset measures its qubit, and the nodes dephase meanwhile.
    waiting = 1 - 2 * chip.dephasing(chip.duration(chip.reset))[nodes]
    resets = readout[sorted(set(region).difference(nodes))].prod() * waiting.clip(0).prod()
    links = [
        chip.link_errors[a, b] + chip.gate_errors[a] + chip.gate_errors[b]
        for a, b in chip.graph.edge_list()
        if a in region and b in region
    ]
    gates += footprint.links.total()
    step = max(1 - 2 * np.mean(links or 0), 0) ** gates
    injections = footprint.injections
    return float(readout[measured].prod() * resets ** (injections - 1) * step**injections)


def worth_pooling(contrasts: Sequence[float]) -> list[int]:
    """Return the indices of the copies that together give the least variance, in order."""
    best_first = np.argsort(np.negative(contrasts), kind="stable")
    precision = np.cumsum(np.take(contrasts, best_first)) ** 2 / np.arange(1, len(contrasts) + 1)
    return sorted(best_first[: precision.argmax() + 1].tolist())
