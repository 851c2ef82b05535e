"""The result of `estimate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.support.checks import Array, check_size, frozen_copy, read_only

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """Values with error bars, and the data behind them.

    Attributes:
        names: A name for each target.
        values: Shape `(n,)` for one target, and `(n, targets)` for a list. They are never clipped
            to a physical range.
        errors: Their error bars, each a root mean squared error. An infinite one marks an entropy
            that is only a lower bound.
        datasets: The dataset of each measurement, in the order of their first targets.
        sources: For each target, which of `datasets` it came from.
    """

    names: tuple[str, ...]
    values: Array
    errors: Array
    datasets: tuple[Dataset, ...]
    sources: tuple[int, ...]
    _shared: tuple[Array, ...]  # For each dataset, `RowErrors.shared` of its targets in each row.

    def __post_init__(self) -> None:
        vars(self).update(values=frozen_copy(self.values), errors=frozen_copy(self.errors))

    @cached_property
    def covariance(self) -> Array:
        """That of the errors between the targets of each row, `(n, targets, targets)`."""
        size, variances = len(self.names), self.errors.reshape(len(self), -1) ** 2
        check_size("The covariance", 8 * len(self) * size**2, "Use fewer targets or rows.")
        matrices = np.zeros((len(self), size, size))
        for index, shared in enumerate(self._shared):
            at = np.flatnonzero(np.equal(self.sources, index))
            matrices[:, at[:, None], at] = shared @ shared.mT
        matrices[:, range(size), range(size)] = variances
        return read_only(matrices)

    @property
    def data(self) -> Dataset:
        """The dataset of the first target, which is the only one if one measurement sufficed."""
        return self.datasets[0]

    @property
    def parameters(self) -> Mapping[str, Array]:
        """Each row's parameter values by name and, for a list of circuits, its `circuit`."""
        return MappingProxyType(dict(self.data.labels))

    @property
    def executions(self) -> int | None:
        """How often a circuit was run, calibration included. None for exact probabilities."""
        counts = [data.provenance.executions for data in self.datasets if data.provenance]
        return sum(filter(None, counts)) or None

    def to_frame(self) -> "pd.DataFrame":
        """Return a table of the parameters, and of `NAME` and `NAME_std` for each target."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, Array]:
        """Return the columns of `to_frame`, as arrays by name."""
        columns = dict(self.parameters)
        values, errors = (part.reshape(len(self), -1) for part in (self.values, self.errors))
        for index, name in enumerate(self.names):
            while name in columns or f"{name}_std" in columns:  # A parameter may have that name.
                name += "_"
            columns |= {name: values[:, index], f"{name}_std": errors[:, index]}
        return columns

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        count, record = min(len(self), _SHOWN_ROWS), self.data.provenance
        values, errors = (
            part.reshape(len(self), -1)[:count].T for part in (self.values, self.errors)
        )
        table = [
            [name, *(f"{x:.4g}" for x in column[:count])]
            for name, column in self.parameters.items()
        ]
        shown = zip(self.names[:_SHOWN_ROWS], values, errors, strict=False)
        table += [[name, *map(_with_error, *cells)] for name, *cells in shown]
        # The longer of rows and targets runs down the page.
        columns = table if len(table) <= max(count, 4) else [*map(list, zip(*table, strict=True))]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        lines = [f"Estimates from {record and record.backend}, {self.executions or 0:,} executions"]
        lines += map("  ".join, zip(*padded, strict=True))
        if max(len(self), len(self.names)) > _SHOWN_ROWS:
            lines.append(
                f"to_frame() has all {len(self):,} row(s) of {len(self.names):,} target(s)"
            )
        return "\n  ".join(lines)

    def save(self, path: PathLike) -> None:
        """Write the estimates and their datasets to an `.npz` file, atomically."""
        arrays = {"values": self.values, "errors": self.errors}
        arrays |= {f"shared_{index}": shared for index, shared in enumerate(self._shared)}
        headers = []
        for index, data in enumerate(self.datasets):
            header, own = data.to_file()
            headers.append(header)
            arrays |= {f"dataset_{index}.{name}": array for name, array in own.items()}
        header = {"names": self.names, "sources": self.sources, "datasets": headers}
        write_archive(path, "Estimates", header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Estimates":
        """Read estimates that `save` wrote."""
        with read_archive(path, "Estimates") as (header, arrays):
            datasets = []
            for index, own_header in enumerate(header["datasets"]):
                start = f"dataset_{index}."
                own = {n.removeprefix(start): a for n, a in arrays.items() if n.startswith(start)}
                datasets.append(Dataset.from_file(own_header, own))
            return cls(
                tuple(header["names"]),
                arrays["values"],
                arrays["errors"],
                tuple(datasets),
                tuple(header["sources"]),
                tuple(arrays[f"shared_{index}"] for index in range(len(datasets))),
            )


def _with_error(value: float, error: float) -> str:
    """Write a value to the second digit of its error."""
    if not np.isfinite(error):
        return f"> {value:.2f}" if np.isfinite(value) else "nan"
    digits = int(np.clip(1 - np.floor(np.log10(error)), 0, 9)) if error > 0 else 9
    return f"{value:.{digits}f} +- {error:.{digits}f}"
