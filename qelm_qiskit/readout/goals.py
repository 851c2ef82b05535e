"""The targets of a training, as the columns that its weights estimate."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from qelm_qiskit.data.calibration import MAX_CALIBRATED_QUBITS, calibration_vectors
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.columns import Link, pauli_columns, polarise
from qelm_qiskit.quantum.locality import PauliSum, flatten, is_list, localise, on_tapped
from qelm_qiskit.quantum.polynomials import pauli_operators
from qelm_qiskit.quantum.states import count_qubits, random_states
from qelm_qiskit.quantum.targets import (
    NamedLabels,
    PowerTrace,
    Subsystem,
    evaluate_target,
    is_labels,
    known_degrees,
    purity,
    renyi_entropy,
    unique_names,
)
from qelm_qiskit.readout.measurement import polynomials_from_corners
from qelm_qiskit.support.checks import Array


@dataclass(frozen=True, eq=False)
class Goals:
    """One column for each target, followed by the Paulis of any state that is reconstructed.

    Attributes:
        names: The targets' names.
        single: Whether results have no axis of targets.
        num_qubits: The size of the states, or 0 if it is unknown.
        degrees: Each column's degree in the state: NaN for labels, and infinite for no polynomial.
        parts: What gives the columns, each with the columns that it gives.
        links: The targets that are functions of columns.
    """

    names: tuple[str, ...]
    single: bool
    num_qubits: int
    degrees: Array
    parts: tuple[tuple[Any, list[int]], ...]
    links: tuple[Link, ...]

    @classmethod
    def of(cls, target: Any, data: Dataset, *, reconstruct: bool) -> "Goals":
        """Take a target apart. With `reconstruct`, one that is no polynomial gets the Paulis."""
        size = data.calibration.num_inputs if data.calibration else 0
        size = size if data.states is None else count_qubits(data.states)
        sample = (
            data.states if data.calibration is None else random_states(3, num_qubits=size, seed=0)
        )
        names, parts, links, waiting = list[str](), [], [], []
        for part in flatten(target):
            if isinstance(part, str) and part in data.labels:
                part = NamedLabels(part, data.labels[part])
            if isinstance(part, NamedLabels) or is_labels(part) or sample is None:
                values, own = evaluate_target(part, None, len(data))
                parts.append((part, np.full(len(own), np.nan)))
                names += own
                one_number = values.ndim == 1
                continue
            part = on_tapped(part, data.tapped) if data.tapped else part
            local = localise(part, size)
            if isinstance(local.target, PauliSum):
                local = Subsystem(local.target.dense, local.qubits, local.suffix)
            if isinstance(local.target, PowerTrace):
                own, one_number = (local.target.name + local.suffix,), True
            else:
                values, own = evaluate_target(local, sample[:3], len(sample[:3]))
                one_number = values.ndim == 1
            indices = tuple(range(len(names), len(names) + len(own)))
            names += own
            if local.target is renyi_entropy:
                links.append(Link(indices, indices, None))
            column = replace(local, target=purity) if local.target is renyi_entropy else local
            degrees = known_degrees(column, size)
            parts.append((column, np.full(len(own), np.nan) if degrees is None else degrees))
            # Calibration makes the state as good as known, so it also replaces missing injections.
            most = data.injections if data.calibration else np.finfo(float).max
            if reconstruct and degrees is not None and degrees.max() > most:
                waiting.append((indices, local))
        paulis: dict[tuple[int, ...], tuple[int, ...]] = {}
        for indices, local in waiting:
            if local.qubits not in paulis and (columns := pauli_columns(local, size)):
                start = sum(len(degrees) for _, degrees in parts)
                paulis[local.qubits] = tuple(range(start, start + len(columns)))
                parts += [(column, np.ones(1)) for column in columns]
            if local.qubits in paulis:
                links = [link for link in links if link.targets != indices]
                links.append(Link(indices, paulis[local.qubits], local.target))
        single = one_number and not is_list(target)
        degrees = np.concatenate([degrees for _, degrees in parts])
        return cls(unique_names(names), single, size, degrees, _batches(parts), tuple(links))

    @property
    def reconstructed(self) -> Array:
        """Which columns stand for a target that comes from a reconstructed state."""
        flags = np.zeros(len(self.degrees), dtype=bool)
        flags[[i for link in self.links if link.through_state for i in link.targets]] = True
        return flags

    def labels(self, data: Dataset) -> Array:
        """Return every column on the rows of a dataset."""
        return self._table(len(data), lambda part: evaluate_target(part, data.states, len(data))[0])

    def on_states(self, states: Array) -> Array:
        """Return every column on other states, with NaN for plain labels."""
        rows = len(states)
        return self._table(rows, lambda part: evaluate_target(part, states, rows)[0], np.inf)

    def polynomials(self, injections: int) -> Array | None:
        """Return the columns' coefficients on all monomials, if calibration rows could give them.

        Those of plain labels are NaN, and those that a reconstruction replaces are zero.
        """
        size, unused = self.num_qubits, self.reconstructed
        if not size or size * injections > MAX_CALIBRATED_QUBITS:
            return None
        copies = _calibration_copies(size, injections)
        labels = self._table(len(copies), lambda part: polarise(part, copies), injections)
        return polynomials_from_corners(np.where(unused, 0, labels), size, injections)

    def _table(
        self, rows: int, evaluate: Callable[[Any], Array], max_degree: float | None = None
    ) -> Array:
        """Evaluate the parts, or only those of a known degree up to a limit. The rest are NaN."""
        table = np.full((len(self.degrees), rows), np.nan).T
        for part, columns in self.parts:
            if max_degree is None or self.degrees[columns].max() <= max_degree:
                table[:, columns] = evaluate(part).reshape(rows, -1)
        return table


def _calibration_copies(size: int, injections: int) -> Array:
    """Return the state of each injection in each calibration row."""
    vectors = calibration_vectors(size, injections).reshape(-1, size, 3)
    qubits = np.insert(vectors, 0, 1, axis=2).swapaxes(0, 1) / np.sqrt(2)
    coordinates = reduce(
        lambda low, high: (high[..., None] * low[:, None]).reshape(len(low), -1), qubits
    )
    return pauli_operators(coordinates).reshape(-1, injections, 2**size, 2**size)


def _batches(parts: list[tuple[Any, Array]]) -> tuple[tuple[Any, list[int]], ...]:
    """Number the parts' columns, and join observables of the same qubits into one product."""
    batches, numbers = [], count()
    observables: dict[tuple[int, ...], dict[int, Array]] = defaultdict(dict)
    for part, degrees in parts:
        columns = [next(numbers) for _ in degrees]
        inner = part.target if isinstance(part, Subsystem) else None
        if isinstance(inner, PowerTrace) and inner.power == 1:
            observables[part.qubits][columns[0]] = inner.operator
        else:
            batches.append((part, columns))
    for qubits, operators in observables.items():
        joined = PowerTrace("observables", np.array([*operators.values()]))
        batches.append((Subsystem(joined, qubits), [*operators]))
    return tuple(batches)
