"""The work of a sweep: all the cells of one reservoir and seed, and what is measured in each."""

import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, product
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from qelm_qiskit import __version__
from qelm_qiskit.circuits.arrays import check_single
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.quantum.targets import TargetLike, evaluate_target
from qelm_qiskit.readout.train import train
from qelm_qiskit.studies.probabilities import Simulator, digest, draw_states, stream
from qelm_qiskit.support.checks import Array, QELMWarning

ReservoirSource: TypeAlias = Reservoir | Callable[..., Reservoir]
Results: TypeAlias = dict[str, dict[str, Any]]


class Cell(NamedTuple):
    """The coordinates that share one set of exact probabilities."""

    shots: int | None
    train_size: int
    method: str
    target: str


_Found: TypeAlias = dict[tuple[int | None, Cell], dict[str, Any]]


@dataclass(frozen=True)
class Study:
    """The checked arguments of a sweep that all its reservoirs and seeds share."""

    cells: Sequence[Cell]
    targets: Mapping[str, TargetLike]
    test_size: int
    states: str | Callable[..., Any]
    simulator: Simulator


@contextmanager
def repeatable() -> Iterator[None]:
    """Use one thread, since rounding depends on their number, and leave warnings to the table."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot learn", QELMWarning)
        yield


def run_task(
    index: int,
    study: Study,
    source: ReservoirSource,
    seed: int,
    injections: Sequence[int | None],
    known: Results,
) -> tuple[int, list[dict[str, Any]], Results]:
    """Return the task's index, a row for each cell, and the results that were not known already.

    A result is filed under a hash of all that it depends on, so no other cell can ever match it.
    A cell that is refused has NaN for its figures, and is not filed.
    """
    new: Results = {}
    with repeatable():
        try:
            built = (
                source if isinstance(source, Reservoir) else source(seed=stream("reservoir", seed))
            )
        except ValueError as error:
            size = {"num_nodes": np.nan, "num_outcomes": np.nan}
            found = dict.fromkeys(product(injections, study.cells), _failure(error))
        else:
            check_single("The result of each function in reservoirs", built)
            size = {"num_nodes": built.num_nodes, "num_outcomes": built.num_outcomes}
            injections = [n or built.injections for n in injections]
            found = _possible_results(study, built, seed, injections, known, new)
    rows = [
        {
            **size,
            "injections": n,
            **cell._replace(shots=cell.shots or np.inf)._asdict(),  # type: ignore[arg-type]
            "seed": seed,
            **found[n, cell],
        }
        for n, cell in product(injections, study.cells)
    ]
    return index, rows, {key: result for key, result in new.items() if not np.isnan(result["mse"])}


def _possible_results(
    study: Study, built: Reservoir, seed: int, counts: Sequence[Any], known: Results, new: Results
) -> _Found:
    """Return `_results`. If the cells' shared work is refused, find those that are to blame."""
    try:
        return _results(study, built, seed, counts, known, new)
    except ValueError as error:
        failure = _failure(error)
    parts = [(study, [n]) for n in counts]
    for coordinate in ("target", "train_size"):
        if len(parts) == 1:
            key = attrgetter(coordinate)
            groups = [list(cells) for _, cells in groupby(sorted(study.cells, key=key), key)]
            parts = [(replace(study, cells=cells), list(counts)) for cells in groups]
    if len(parts) == 1:
        return dict.fromkeys(product(counts, study.cells), failure)
    found: _Found = {}
    for part, own in parts:
        found |= _possible_results(part, built, seed, own, known, new)
    return found


def _results(
    study: Study, built: Reservoir, seed: int, counts: Sequence[int], known: Results, new: Results
) -> _Found:
    """Return the result of each number of injections and cell, and add the unknown to `new`."""
    reservoirs = [replace(built, injections=n) for n in sorted(counts)]
    inputs, results = _Inputs(study, seed, built.num_inputs), ChainMap(new, known)
    keys = {reservoir.injections: inputs.keys(reservoir) for reservoir in reservoirs}
    missing = {
        n: {cell: key for cell, key in cells.items() if key not in results}
        for n, cells in keys.items()
    }
    needed = [reservoir for reservoir in reservoirs if missing[reservoir.injections]]
    tables = study.simulator.probabilities(needed, inputs.states)
    for reservoir, table in zip(needed, tables, strict=True):
        new.update(inputs.evaluate(reservoir, table, missing[reservoir.injections]))
    return {(n, cell): results[key] for n, cells in keys.items() for cell, key in cells.items()}


def _failure(error: ValueError) -> dict[str, Any]:
    figures = ("mse", "baseline_mse", "condition_number", "truncated_condition_number")
    return {**dict.fromkeys(figures, np.nan), "warning": str(error)}


class _Inputs:
    """The states of one seed and their labels. All reservoirs get the same ones."""

    def __init__(self, study: Study, seed: int, num_qubits: int) -> None:
        self.study, self.seed = study, seed
        sizes = {cell.train_size for cell in study.cells}
        self.test = draw_states(study.states, study.test_size, num_qubits, seed, "test")
        self.training = draw_states(study.states, max(sizes), num_qubits, seed, "training")
        self.states = np.concatenate([self.test, self.training])
        names = {cell.target for cell in study.cells}
        self.true = {name: self._labels(name, self.test[: study.test_size]) for name in names}
        test_digest = digest(self.test[: study.test_size])
        state_digests = {size: digest(self.training[:size]) for size in sizes}
        self.digests = {
            (size, name): digest(
                test_digest, state_digests[size], true, self._labels(name, self.training[:size])
            )
            for size, (name, true) in product(sizes, self.true.items())
        }

    def keys(self, reservoir: Reservoir) -> dict[Cell, str]:
        signature = self.study.simulator.signature(reservoir, self.test)
        shared = digest(__version__, self.seed, reservoir.fingerprint, signature)
        return {
            cell: digest(shared, cell, self.digests[cell.train_size, cell.target])
            for cell in self.study.cells
        }

    def evaluate(
        self, reservoir: Reservoir, probabilities: Array, keys: Mapping[Cell, str]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        test, training = np.split(probabilities.clip(0), [len(self.test)])
        test, fingerprint = test[: self.study.test_size], reservoir.fingerprint
        for shots in dict.fromkeys(cell.shots for cell in keys):
            cells = [cell for cell in keys if cell.shots == shots]
            size = max(cell.train_size for cell in cells)
            at = (self.seed, fingerprint, shots)
            test_data = _measure(test, shots, stream("test shots", *at))
            data = _measure(training[:size], shots, stream("training shots", *at)).replace(
                states=self.training[:size], injections=reservoir.injections
            )
            for cell in cells:
                yield keys[cell], self._score(cell, data[: cell.train_size], test_data)

    def _score(self, cell: Cell, data: Dataset, test_data: Dataset) -> dict[str, Any]:
        try:
            readout = train(data, self.study.targets[cell.target], method=cell.method)
            predicted = readout.predict(test_data.frequencies, shots=test_data.shots)
        except ValueError as error:
            return _failure(error)
        true = self.true[cell.target]
        return {
            "mse": float(np.mean((predicted - true) ** 2)),
            "baseline_mse": float(np.mean((readout.training_labels.mean(axis=0) - true) ** 2)),
            "condition_number": readout.diagnostics.condition_number,
            "truncated_condition_number": readout.diagnostics.truncated_condition_number,
            "warning": " ".join(readout.warnings),
        }

    def _labels(self, name: str, states: Array) -> Array:
        return evaluate_target(self.study.targets[name], states, len(states))[0]


def _measure(probabilities: Array, shots: int | None, rng: np.random.Generator) -> Dataset:
    if shots is None:
        return Dataset.from_probabilities(probabilities)
    # A zero takes no random number, so rounding error in its place would shift all later draws.
    weights = np.where(probabilities < 1e-14, 0, probabilities)
    return Dataset(rng.multinomial(shots, weights / weights.sum(axis=1, keepdims=True)))


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be found too.

    return ThreadpoolController()
