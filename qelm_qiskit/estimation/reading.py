"""From datasets to estimates: for the targets that they were measured for, or for new ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.quantum.locality import flatten, localise, pauli_sum
from qelm_qiskit.quantum.targets import Subsystem, subsystem, unique_names
from qelm_qiskit.readout.arrays.terms import names_of, needs_swaps
from qelm_qiskit.readout.train import train
from qelm_qiskit.support.checks import Array, describe

# A dataset, and the targets to read from it by their place among all.
Source = tuple[Dataset, Mapping[int, Subsystem]]


def read_out(sources: Sequence[Source], *, single: bool = False) -> Estimates:
    """Read every target out of its dataset. With `single`, the values have no axis of targets."""
    sources = sorted(sources, key=lambda source: min(source[1]))
    named = sorted((at, names_of(part)) for _, parts in sources for at, part in parts.items())
    owners = np.array([at for at, names in named for _ in names])
    values, variances = np.empty((2, len(sources[0][0]), len(owners)))
    origins, shared = np.empty(len(owners), dtype=int), []
    for index, (data, parts) in enumerate(sources):
        readout = train(data, [part for _, part in sorted(parts.items())])
        places = np.flatnonzero(np.isin(owners, list(parts)))
        values[:, places], errors = readout._with_errors(data)
        variances[:, places], origins[places] = [row.variances for row in errors], index
        shared.append(np.array([_compact(row.shared) for row in errors], dtype=np.float32))
    values, errors = (part[:, 0] if single else part for part in (values, variances**0.5))
    return Estimates(
        unique_names([name for _, names in named for name in names]),
        values,
        errors,
        tuple(data for data, _ in sources),
        tuple(origins.tolist()),
        tuple(shared),
    )


def find_sources(datasets: Sequence[Dataset], targets: Any) -> list[Source]:
    """Give each target to the dataset that suits it best, of those that measured its qubits."""
    measured = [set(measured_qubits(data)) for data in datasets]
    everywhere, found = sorted(set[int]().union(*measured)), dict[int, dict[int, Subsystem]]()
    for place, target in enumerate(flatten(targets)):
        part = _localised(target, everywhere)
        able = [index for index, qubits in enumerate(measured) if qubits >= set(part.qubits)]
        if not able:
            lists = " or ".join(describe(sorted(qubits)) for qubits in measured)
            raise ValueError(
                f"target {names_of(part)[0]!r} must touch only qubits that were measured together, "
                f"{lists}, got {describe(list(part.qubits))}."
            )
        best = min(able, key=lambda index: (datasets[index].injections > 1) != needs_swaps(part))
        found.setdefault(best, {})[place] = part
    return [(datasets[index], parts) for index, parts in found.items()]


def measured_qubits(data: Dataset) -> tuple[int, ...]:
    """Return the qubits of the input state that a run with calibration took in."""
    if data.calibration is None:
        raise ValueError(
            "The data must come from a run with calibration, got one without. Train a readout on "
            "known states, and predict with that."
        )
    size = data.num_inputs if isinstance(data, ArrayDataset) else data.calibration.num_inputs
    return data.tapped or tuple(range(size))


def _localised(target: Any, measured: list[int]) -> Subsystem:
    """The state may be wider than what was measured, so a function's name gets those qubits."""
    if isinstance(target, Subsystem):
        return localise(target, max(target.qubits) + 1)
    if (terms := pauli_sum(target)) is not None:
        return localise(target, max(terms.num_qubits, measured[-1] + 1))
    return localise(subsystem(target, measured), measured[-1] + 1)


def _compact(shared: Array) -> Array:
    """Return a factor of the same covariance with no more columns than rows."""
    return shared if len(shared) >= shared.shape[1] else np.transpose(np.linalg.qr(shared.T, "r"))
