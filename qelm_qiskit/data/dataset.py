"""Measured outcomes, with the states that gave them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.counts import counts_matrix, is_qiskit_counts
from qelm_qiskit.data.frames.options import FrameOptions, check_labels, check_outcome_names
from qelm_qiskit.data.frames.outcomes import numbered
from qelm_qiskit.data.migrations import executions_in_version_1
from qelm_qiskit.data.provenance import Layout, Provenance
from qelm_qiskit.data.recipe import Recipe
from qelm_qiskit.quantum.states import StatesLike, as_states
from qelm_qiskit.support.checks import (
    MAX_SHOTS,
    Array,
    check_entries,
    check_integer,
    check_real_array,
    check_type,
    describe,
    frozen_copy,
    read_only,
)
from qelm_qiskit.support.frozen import FrozenDict

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Dataset:
    """Counts with one row per input state and one column per outcome.

    Column `k` is the outcome whose bits, in Qiskit's order, have the value `k`. Index a dataset
    with a slice, a mask or indices to get a smaller one. It is frozen: `replace` gives
    a changed one.

    Args:
        counts: Whole numbers of shape `(n, outcomes)`, or anything that `from_counts` takes.
        states: The input states, if they are known.
        injections: How many copies of its state each shot used.
        ids: A name for each row.
        labels: Known values by name, each of shape `(n,)`. `train` takes the names as targets.
        outcomes: A name for each column, where columns are not simply numbered from zero.
        copy_counts: The counts of each copy on the chip, `(copies, n, outcomes)`.
        provenance: The record of the run.
        calibration: The calibration rows that ran with these rows. Every slice keeps them all.
        tapped: Which qubits of a wider input state were measured, as `estimate` chose them.
            `subsystem` targets keep the numbering of that wider state.
        recipe: The reservoir, and your circuits with their values, for `repeat`.
    """

    _table: Array
    states: Array | None
    injections: int
    ids: Array | None
    labels: Mapping[str, Array]
    outcomes: tuple[str, ...] | None
    copy_counts: Array | None
    provenance: Provenance | None
    calibration: Calibration | None
    tapped: tuple[int, ...] | None
    recipe: Recipe | None

    def __init__(
        self,
        counts: Any,
        states: StatesLike | None = None,
        *,
        injections: int = 1,
        ids: Sequence[str] | Array | None = None,
        labels: Mapping[str, Any] | None = None,
        outcomes: Sequence[str] | None = None,
        copy_counts: Array | None = None,
        provenance: Provenance | None = None,
        calibration: Calibration | None = None,
        tapped: Sequence[int] | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        table = counts.table if isinstance(counts, _Exact) else _checked_counts(counts)
        rows, width = table.shape
        if states is not None:
            states = _one_per_row("states", as_states(states), rows)
        if ids is not None:
            ids = _one_per_row("ids", np.asarray(ids, dtype=str), rows)
        labels = {
            name: _one_per_row(f"labels[{name!r}]", values, rows)
            for name, values in check_labels(labels).items()
        }
        if outcomes is not None:
            outcomes = check_outcome_names(outcomes)
            if len(outcomes) != width:
                raise ValueError(
                    f"outcomes must be {width} different names, got {describe(outcomes)}."
                )
        if copy_counts is not None:
            copy_counts = frozen_copy(check_real_array("copy_counts", copy_counts), np.int64)
            if not np.array_equal(copy_counts.sum(axis=0), table):
                raise ValueError("copy_counts must add up to counts, got other totals.")
        if provenance is not None:
            check_type("provenance", provenance, Provenance)
        if calibration is not None:
            check_type("calibration", calibration, Calibration)
            found = (calibration.table.shape[1], calibration.injections)
            if found != (width, injections):
                raise ValueError(
                    f"calibration must have {width} outcomes and {injections} injection(s), as "
                    f"these rows do, got {found[0]} and {found[1]}."
                )
        vars(self).update(
            _table=table,
            states=states,
            injections=check_integer("injections", injections),
            ids=ids,
            labels=FrozenDict(labels),
            outcomes=outcomes,
            copy_counts=copy_counts,
            provenance=provenance,
            calibration=calibration,
            tapped=None if tapped is None else tuple(map(int, tapped)),
            recipe=recipe,
        )

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        states: StatesLike | None = None,
        *,
        num_bits: int | None = None,
        **details: Any,
    ) -> "Dataset":
        """Build a dataset from Qiskit's results.

        Args:
            counts: The result of a Sampler or of `backend.run`, a `BitArray`, a list of them, or a
                list of count dictionaries. Keys may be bit strings (spaces allowed), hexadecimal
                strings or integers.
            states: The input states, if they are known.
            num_bits: The number of measured bits. Hexadecimal and integer keys do not show it,
                so without this the highest outcome seen decides.
            **details: The other arguments of `Dataset`.
        """
        return cls(counts_matrix(counts, num_bits), states, **details)

    @staticmethod
    def from_frame(
        frame: "pd.DataFrame",
        states: StatesLike | None = None,
        *,
        injections: int = 1,
        **options: Any,
    ) -> "Dataset":
        """Build a dataset from a pandas table.

        The table has a row for each state and a column for each outcome, headed by a bit string or
        a number. Or it has the columns `outcome` and `count`, and one that names the state unless
        it is a single histogram. Its other columns of numbers become `labels`.

        Args:
            frame: The table. An index of text, or one with a name, counts as a column.
            states: The input states, if they are known.
            injections: How many copies of its state each shot used.
            **options: `labels`, `prefix`, `shots`, `percent`, `outcomes`, `id_column` and
                `decimal`, as for `read_counts`.
        """
        from qelm_qiskit.data.frames.layouts import frame_counts

        table, outcomes, details = frame_counts(frame, FrameOptions(**options))
        return table_dataset(table, outcomes, states=states, injections=injections, **details)

    @classmethod
    def from_probabilities(
        cls, probabilities: Any, states: StatesLike | None = None, **details: Any
    ) -> "Dataset":
        """Build a dataset without shot noise, from exact probabilities `(n, outcomes)`."""
        table = check_distributions("probabilities", probabilities, tolerance=1e-6)
        return cls(_Exact(frozen_copy(table, float)), states, **details)

    @property
    def exact(self) -> bool:
        """Whether the rows are exact probabilities."""
        return self._table.dtype.kind == "f"

    @property
    def counts(self) -> Array | None:
        """The counts `(n, outcomes)`, or None for exact probabilities."""
        return None if self.exact else self._table

    @cached_property
    def shots(self) -> Array:
        """The shots of each row, `(n,)`; infinite for exact probabilities."""
        return read_only(np.full(len(self), np.inf) if self.exact else self._table.sum(axis=1))

    @cached_property
    def frequencies(self) -> Array:
        """Counts divided by shots, `(n, outcomes)`."""
        return self._table if self.exact else read_only(self._table / self.shots[:, None])

    @property
    def num_outcomes(self) -> int:
        """The number of columns."""
        return self._table.shape[1]

    @property
    def layout(self) -> Layout | None:
        """The reservoir's physical qubits. As `layout=`, it repeats them and the run's timing."""
        return self.provenance.layout if self.provenance else None

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> "Dataset":
        rows = np.atleast_1d(np.arange(len(self))[index])
        if rows.ndim != 1 or not rows.size:
            raise ValueError(f"index must select at least one row, got {describe(index)}.")
        return self._select(
            rows,
            states=None if self.states is None else self.states[rows],
            ids=None if self.ids is None else self.ids[rows],
            labels={name: values[rows] for name, values in self.labels.items()},
            recipe=self.recipe and self.recipe.select(rows),
        )

    def _select(self, rows: Array, **changes: Any) -> "Dataset":
        by_copy = None if self.copy_counts is None else self.copy_counts[:, rows]
        return self._replace(read_only(self._table[rows]), copy_counts=by_copy, **changes)

    def __repr__(self) -> str:
        low, high = self.shots.min(), self.shots.max()
        shots = "exact" if self.exact else f"{low} shots" if low == high else f"{low}-{high} shots"
        source = f", from {self.provenance.backend}" if self.provenance else ""
        return f"<Dataset: {len(self)} rows, {self.num_outcomes} outcomes, {shots}{source}>"

    def replace(self, **changes: Any) -> "Dataset":
        """Return the same counts with other `states`, `injections`, `labels` or `ids`."""
        return self._replace(self._table, **changes)

    def _replace(self, table: Array, **changes: Any) -> "Dataset":
        kept = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "_table"}
        return Dataset(_Exact(table) if self.exact else table, **{**kept, **changes})

    def save(self, path: PathLike) -> None:
        """Write the dataset to an `.npz` file, atomically."""
        write_archive(path, "Dataset", *self.to_file())

    @staticmethod
    def load(path: PathLike) -> "Dataset":
        """Read a dataset that `save` wrote. That of an array is an `ArrayDataset`."""
        with read_archive(path, "Dataset") as (header, arrays):
            return Dataset.from_file(header, arrays)

    def to_file(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the header of its file, as JSON values, and the arrays."""
        header, arrays = self._measured_to_file()
        recipe_header, recipe_arrays = self.recipe.to_file() if self.recipe else ({}, {})
        header |= {
            **recipe_header,
            "injections": self.injections,
            "labels": list(self.labels),
            "provenance": self.provenance and self.provenance.to_json(),
            "tapped": self.tapped,
        }
        arrays |= {
            "states": self.states,
            "ids": self.ids,
            **{f"label_{i}": values for i, values in enumerate(self.labels.values())},
            **recipe_arrays,
        }
        return header, {name: array for name, array in arrays.items() if array is not None}

    @staticmethod
    def from_file(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Dataset":
        """Invert `to_file`."""
        from qelm_qiskit.data.array_dataset import ArrayDataset

        record = header["provenance"] and Provenance.from_json(header["provenance"])
        if header.get("version") == 1 and record and "counts" in arrays:
            executions = executions_in_version_1(header["provenance"], arrays["counts"])
            record = replace(record, executions=executions)
        return (ArrayDataset if "blocks" in header else Dataset)._with_measured(
            header,
            arrays,
            states=arrays.get("states"),
            ids=arrays.get("ids"),
            labels={name: arrays[f"label_{i}"] for i, name in enumerate(header["labels"])},
            provenance=record,
            tapped=header.get("tapped"),
            recipe=Recipe.from_file(header, arrays),
        )

    def _measured_to_file(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"outcomes": self.outcomes}, {
            "probabilities" if self.exact else "counts": self._table,
            "copy_counts": self.copy_counts,
            **(self.calibration.to_arrays() if self.calibration else {}),
        }

    @classmethod
    def _with_measured(
        cls, header: Mapping[str, Any], arrays: Mapping[str, Array], **details: Any
    ) -> "Dataset":
        details.update(
            injections=header["injections"],
            outcomes=header["outcomes"],
            copy_counts=arrays.get("copy_counts"),
            calibration=Calibration.from_arrays(arrays),
        )
        if "probabilities" in arrays:
            return cls.from_probabilities(arrays["probabilities"], **details)
        return cls(arrays["counts"], **details)


@dataclass(frozen=True)
class _Exact:
    """Marks a table as probabilities, so that stray frequencies are never taken for them."""

    table: Array


def table_dataset(table: Array, outcomes: Sequence[str], **details: Any) -> Dataset:
    """Return the dataset of integer counts, or of floats that are exact probabilities."""
    build = Dataset.from_probabilities if table.dtype.kind == "f" else Dataset
    named = tuple(outcomes) != numbered(len(outcomes))
    return build(table, outcomes=outcomes if named else None, **details)


def check_distributions(name: str, value: Any, tolerance: float) -> Array:
    """Return `value` as a matrix whose rows are probability distributions."""
    table = _checked_matrix(name, value)
    check_entries(name, table, table >= -tolerance, "non-negative")
    totals = table.sum(axis=1)
    check_entries(f"Each row's sum of {name}", totals, np.abs(totals - 1) <= tolerance, "1")
    return table


def _checked_matrix(name: str, value: Any) -> Array:
    table = check_real_array(name, value)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"{name} must have shape (states, outcomes), got {table.shape}.")
    return table


def _checked_counts(counts: Any) -> Array:
    table = _checked_matrix("counts", counts_matrix(counts) if is_qiskit_counts(counts) else counts)
    if table.min() < 0 or table.max() > MAX_SHOTS:
        valid = (table >= 0) & (table <= MAX_SHOTS)
        check_entries("counts", table, valid, f"from 0 to {MAX_SHOTS:.0e}")
    if table.dtype.kind == "f":
        needed = "whole numbers (multiply frequencies by their shots, or use from_probabilities)"
        check_entries("counts", table, np.abs(table - np.rint(table)) < 1e-6, needed)
        table = np.rint(table)
    totals = table.sum(axis=1)
    check_entries("Each row's sum of counts", totals, totals > 0, "at least 1")
    return frozen_copy(table, np.int64)


def _one_per_row(name: str, array: Array, rows: int) -> Array:
    if array.shape[:1] != (rows,):
        raise ValueError(
            f"{name} must have one entry for each of the {rows} rows, got shape {array.shape}."
        )
    return frozen_copy(array)
