"""What a device's calibration lists beyond its target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.support.checks import Array


def readout_errors(backend: BackendV2, qubits: Sequence[int]) -> Array:
    """Return each qubit's chances of reading 0 as 1 and 1 as 0, `(qubits, 2)`.

    If the target's error was changed, both change in proportion. Without them, both are that error.
    """
    properties, errors = _properties(backend), []
    for qubit in qubits:
        mean = getattr(backend.target["measure"].get((qubit,)), "error", None) or 0.0
        listed = properties.qubit_property(qubit) if properties else {}
        names = ("readout_error", "prob_meas1_prep0", "prob_meas0_prep1")
        if all(name in listed for name in names) and listed["readout_error"][0]:
            errors.append([listed[name][0] * mean / listed[names[0]][0] for name in names[1:]])
        else:
            errors.append([mean, mean])
    return np.clip(errors, 0, 1)


def static_couplings(backend: BackendV2, qubits: Sequence[int]) -> dict[tuple[int, int], float]:
    """Return the ZZ in hertz of each link among some qubits, by their positions. Unknown is 0."""
    general = getattr(_properties(backend), "general", ())
    listed = {entry.name: 1e9 * entry.value for entry in general if entry.unit == "GHz"}
    place = {qubit: position for position, qubit in enumerate(qubits)}
    return {
        (place[a], place[b]): listed.get(f"zz_{a}{b}") or listed.get(f"zz_{b}{a}", 0.0)
        for a, b in sorted({tuple(sorted(link)) for link in backend.coupling_map or ()})
        if a in place and b in place
    }


def _properties(backend: BackendV2) -> Any:
    return backend.properties() if hasattr(backend, "properties") else None
