"""Datasets of the same measurement, as one."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.array_joining import array_differences, calibration_tables, joined_shots
from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import TICK_SECONDS, PreparationRecord, Provenance
from qelm_qiskit.data.recipe import Recipe
from qelm_qiskit.data.shots import Shots
from qelm_qiskit.support.checks import Array, check_type

# Runs of one unchanged measurement are refused at most this often.
_FALSE_ALARM = 1e-4
_FEWEST_EXPECTED = 5
_DRIFTED = (
    "datasets must come from the same measurement, but their calibrations differ by more than "
    "shot noise. Predict from each with its own calibration."
)
# These may differ between the runs. The joined record keeps each only if they agree on it.
_OF_ONE_RUN = (
    *("shots", "seed", "calibrated_at", "ancillas", "initial_layout"),
    *("estimated_seconds", "billed_seconds", "calibrated_at_run"),
)


def join_datasets(datasets: Iterable[Dataset]) -> Dataset:
    """Return the rows of datasets of the same measurement, one after the other.

    Their calibrations are added up. A label that a dataset lacks is NaN in its rows. States and
    ids are kept if every dataset has them. Datasets of an array must also have equal shots and
    equally many settings.

    Raises:
        ValueError: If the reservoir, the qubits, the gates or the waits differ, or the
            calibrations show that the device has drifted.
    """
    listed = [datasets] if isinstance(datasets, Dataset) else list(datasets)
    parts = [check_type("Each of datasets", each, Dataset) for each in listed]
    if not parts:
        raise ValueError("datasets must hold at least one Dataset, got none.")
    first = parts[0]
    for index, other in enumerate(parts[1:], start=1):
        if difference := next(_differences(first, other), None):
            raise ValueError(
                f"datasets must come from the same measurement, but against the first, number "
                f"{index} has {difference}. Analyse them apart."
            )
    runs = _distinct_runs(parts)
    recipes = [part.recipe for part in parts if part.recipe]
    names = dict.fromkeys(name for part in parts for name in part.labels)
    return (_joined_arrays if isinstance(first, ArrayDataset) else _joined_tables)(
        parts,
        runs,
        states=_stacked([part.states for part in parts]),
        ids=_stacked([part.ids for part in parts]),
        labels={
            name: np.concatenate([p.labels.get(name, np.full(len(p), np.nan)) for p in parts])
            for name in names
        },
        provenance=first.provenance and _joined_record(parts, runs),
        tapped=first.tapped,
        recipe=Recipe.joined(recipes) if len(recipes) == len(parts) else None,
    )


def _joined_tables(parts: Sequence[Any], runs: Sequence[Any], **details: Any) -> Dataset:
    first = parts[0]
    same_order = all(part.layout == first.layout for part in parts)
    return (Dataset.from_probabilities if first.exact else Dataset)(
        np.concatenate([part.frequencies if part.exact else part.counts for part in parts]),
        injections=first.injections,
        outcomes=first.outcomes,
        copy_counts=_stacked([part.copy_counts for part in parts], axis=1) if same_order else None,
        calibration=first.calibration and _added([r.calibration for r in runs], same_order),
        **details,
    )


def _joined_arrays(parts: Sequence[Any], runs: Sequence[Any], **details: Any) -> Dataset:
    first, calibrations = parts[0], [run.calibration for run in runs]
    if first.calibration and len(runs) > 1:
        chances = [
            _chance_of_spread(calibration_tables(calibrations, block, copy))
            for block in first.blocks
            for copy in range(len(first.reset_errors))
        ]
        if min(chances) * len(chances) < _FALSE_ALARM:
            raise ValueError(_DRIFTED)
    return ArrayDataset(
        joined_shots([part.single_shots for part in parts], axis=1),
        first.blocks,
        first.calibration and joined_shots(calibrations, axis=2),
        np.average([part.reset_errors for part in parts], 0, [len(part) for part in parts]),
        **details,
    )


def _differences(first: Dataset, other: Dataset) -> Iterator[str]:
    if isinstance(first, ArrayDataset) and isinstance(other, ArrayDataset):
        yield from array_differences(first, other)
    elif isinstance(first, ArrayDataset) or isinstance(other, ArrayDataset):
        yield f"the type {type(other).__name__}, not {type(first).__name__}"
    elif first.num_outcomes != other.num_outcomes:
        yield f"num_outcomes={other.num_outcomes}, not {first.num_outcomes}"
    for name in ("outcomes", "injections", "exact", "tapped"):
        if getattr(other, name) != getattr(first, name):
            yield f"{name}={getattr(other, name)}, not {getattr(first, name)}"
    for name in ("provenance", "calibration"):
        if (getattr(other, name) is None) != (getattr(first, name) is None):
            yield f"{'a' if getattr(first, name) is None else 'no'} {name}"
    ours, theirs = first.provenance, other.provenance
    if ours is None or theirs is None:
        return
    if difference := ours.difference(theirs):
        yield difference
    for name in (
        ("noisy", "backend", "reset_error", "coherent_noise") if ours.noisy or theirs.noisy else ()
    ):
        if getattr(theirs, name) != getattr(ours, name):
            yield f"{name}={getattr(theirs, name)!r}, not {getattr(ours, name)!r}"
    if abs(theirs.preparation.seconds - ours.preparation.seconds) > TICK_SECONDS:
        yield "another wait between injections (layout=data.layout repeats the longer one)"
    if ours.noisy and not first.calibration and theirs.preparation.kind != ours.preparation.kind:
        yield "inputs that were prepared in another way, with other noise"


def _run_keys(data: Dataset) -> tuple[str, ...]:
    """Name the runs that a dataset's rows were cut from."""
    record = data.provenance
    if record and record.joined_runs:
        return record.joined_runs
    text = json.dumps(record and record.to_json()).encode()
    calibration: Any = data.calibration
    if isinstance(calibration, Shots):
        content = calibration.bits.tobytes() + calibration.settings.tobytes()
    else:
        content = calibration.table.tobytes() if calibration and not data.exact else text
    return (hashlib.sha256(content).hexdigest()[:16],)


def _distinct_runs(parts: Sequence[Dataset]) -> list[Dataset]:
    """Slices of one run all carry its whole calibration, which must count only once."""
    runs: list[Dataset] = []
    seen: set[str] = set()
    for part in sorted(parts, key=lambda each: -len(_run_keys(each))):
        keys = _run_keys(part)
        if seen.isdisjoint(keys):
            runs.append(part)
        elif not seen.issuperset(keys):
            raise ValueError(
                "datasets must not be joins that share only some of their runs, whose calibration "
                "would count twice. Join the runs themselves."
            )
        seen.update(keys)
    return runs


def _added(calibrations: Sequence[Any], same_order: bool) -> Calibration:
    tables = np.array([each.table for each in calibrations])
    exact = tables.dtype.kind == "f"
    if np.ptp(tables, axis=0).max() > 1e-6 if exact else _chance_of_spread(tables) < _FALSE_ALARM:
        raise ValueError(_DRIFTED)
    flips = np.average([each.flips for each in calibrations], 0, tables.sum(axis=(1, 2)))
    by_copy = [each.copy_counts for each in calibrations]
    known = same_order and all(counts is not None for counts in by_copy)
    total = tables[0] if exact else tables.sum(axis=0)
    return Calibration(total, flips, np.sum(by_copy, axis=0) if known else None)


def _chance_of_spread(tables: Array) -> float:
    """Test whether counts `(runs, rows, outcomes)` have equal probabilities in every run.

    This is Pearson's test. It leaves out rare outcomes, for which its distribution does not hold.
    """
    from scipy.stats import chi2

    pooled = tables.sum(axis=0)
    expected = tables.sum(axis=2, keepdims=True) * (pooled / pooled.sum(axis=1, keepdims=True))
    common = expected.min(axis=0) >= _FEWEST_EXPECTED
    terms = (tables - expected)[:, common] ** 2 / expected[:, common]
    free_cells = np.minimum(common.sum(axis=1), np.count_nonzero(pooled, axis=1) - 1)
    freedom = (len(tables) - 1) * free_cells.sum()
    return float(chi2.sf(terms.sum(), freedom)) if freedom else 1.0


def _joined_record(parts: Sequence[Dataset], runs: Sequence[Dataset]) -> Provenance:
    records: list[Any] = [part.provenance for part in parts]
    executions = [run.provenance.executions for run in runs if run.provenance]
    first, made = records[0], [record.preparation for record in records]
    errors = [each.error for each in made]
    # Of several ways to prepare the inputs, the record names the one with the most gates.
    kind = max((each.kind for each in made), key=["pure", "purified", "own", None].index)
    digests = sorted({each.digest for each in made if each.digest})
    return replace(
        first,
        **{
            name: None
            for name in _OF_ONE_RUN
            if any(getattr(record, name) != getattr(first, name) for record in records)
        },
        preparation=PreparationRecord(
            kind,
            "+".join(digests) or None,
            None if None in errors else max(errors),
            made[0].seconds,
        ),
        executions=sum(filter(None, executions)) if all(executions) else None,
        job_ids=tuple(dict.fromkeys(job for r in records for job in r.job_ids or ())) or None,
        joined_runs=tuple(key for run in runs for key in _run_keys(run)),
        truncation=max((r.truncation for r in records if r.truncation is not None), default=None),
        time=max(record.time for record in records),
    )


def _stacked(arrays: Sequence[Any], axis: int = 0) -> Array | None:
    return None if any(array is None for array in arrays) else np.concatenate(arrays, axis)
