"""The circuits and values of a run, kept with its counts so that it can be repeated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.support.checks import Array, frozen_copy


class Source(NamedTuple):
    """A user's circuit as QPY bytes, the qubits that it feeds in, and its rows of values."""

    circuit: Array
    qubits: tuple[int, ...]
    values: Array


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """Circuits stay QPY bytes until they are needed, so counts outlive that format.

    Attributes:
        reservoir: The reservoir's circuit, or those of an array's blocks.
        sources: The user's circuits. There are none for given states.
        rows: For each row of the dataset, its place among the rows of all sources.
        array: For an array, what else describes it, as JSON values.
    """

    reservoir: Array
    sources: tuple[Source, ...] = ()
    rows: Array | None = None
    array: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.sources:
            rows = np.arange(self._size) if self.rows is None else self.rows
            vars(self).update(rows=frozen_copy(rows))

    @property
    def _size(self) -> int:
        return sum(len(source.values) for source in self.sources)

    def __repr__(self) -> str:
        return f"<Recipe: a reservoir and {len(self.sources)} input circuit(s)>"

    def select(self, rows: Array) -> "Recipe":
        """Return the recipe of some rows of the dataset."""
        return self if self.rows is None else replace(self, rows=self.rows[rows])

    def in_order(self) -> list[Source]:
        """Return sources whose rows, one after the other, are those of the dataset."""
        if self.rows is None:
            return []
        starts = np.cumsum([0, *(len(source.values) for source in self.sources)])
        owners = np.searchsorted(starts, self.rows, side="right") - 1
        changes = np.flatnonzero(np.diff(owners)) + 1
        return [
            self.sources[owner]._replace(values=self.sources[owner].values[rows - starts[owner]])
            for owner, rows in zip(owners[[0, *changes]], np.split(self.rows, changes), strict=True)
        ]

    @classmethod
    def joined(cls, recipes: Sequence["Recipe"]) -> "Recipe":
        """Return the recipe of datasets in a row. It has sources only if all of them do."""
        sources = [recipe.in_order() for recipe in recipes]
        listed = tuple(source for each in sources for source in each)
        return replace(recipes[0], sources=listed if all(sources) else (), rows=None)

    def to_file(self) -> tuple[dict[str, Any], dict[str, Array | None]]:
        """Return its entries in a file's header, and its arrays."""
        arrays = {"reservoir": self.reservoir, "source_rows": self.rows}
        for i, source in enumerate(self.sources):
            arrays[f"source_{i}"], arrays[f"source_values_{i}"] = source.circuit, source.values
        qubits = [source.qubits for source in self.sources]
        return {"source_qubits": qubits, "array": self.array}, arrays

    @classmethod
    def from_file(cls, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Recipe | None":
        """Invert `to_file`, or return None if the file has no recipe."""
        if "reservoir" not in arrays:
            return None
        sources = tuple(
            Source(arrays[f"source_{i}"], tuple(qubits), arrays[f"source_values_{i}"])
            for i, qubits in enumerate(header["source_qubits"])
        )
        return cls(arrays["reservoir"], sources, arrays.get("source_rows"), header.get("array"))
