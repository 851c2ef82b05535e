"""Errors over a grid of reservoirs, injections, shots, training sizes, methods and seeds."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.arrays import ReservoirArray, check_single
from qelm_qiskit.circuits.reservoir import MAX_INJECTIONS, Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.quantum.states import STATE_KINDS
from qelm_qiskit.quantum.targets import TargetLike, is_labels
from qelm_qiskit.readout.train import METHODS
from qelm_qiskit.runners.resolve import runner_kind
from qelm_qiskit.studies.cells import Cell, ReservoirSource, Study, repeatable, run_task
from qelm_qiskit.studies.checkpoint import Checkpoint
from qelm_qiskit.studies.probabilities import Simulator, cached_backend
from qelm_qiskit.support.checks import check_choice, check_integer, check_shots, describe, warn
from qelm_qiskit.support.progress import progress_bar


def sweep(
    reservoirs: ReservoirSource | Mapping[Any, ReservoirSource],
    target: TargetLike | Mapping[str, TargetLike],
    *,
    injections: int | Iterable[int] | None = None,
    shots: int | Iterable[int | None] | None = 4096,
    train_size: int | Iterable[int] = 200,
    method: str | Iterable[str] = "bayes",
    seeds: int | Iterable[int] = 10,
    test_size: int = 200,
    states: str | Callable[..., Any] = "mixed",
    backend: BackendV2 | str | None = None,
    layout: Any = None,
    reset_error: float | None = None,
    checkpoint: PathLike | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Train and test a readout for every combination of the given values.

    Each reservoir is simulated once per seed and number of injections, and all shot counts and
    training sizes are drawn from that. A cell depends only on its own coordinates and seed: not on
    the rest of the grid, nor on where it ran.

    Args:
        reservoirs: A `Reservoir`; a function that returns one when called with `seed=`, such as
            `functools.partial(random_reservoir, 4)`; or a dictionary from names to either.
        target: A property of states, as for `train`. The errors of a list are averaged. A
            dictionary from names to targets gives each its own rows.
        injections: One or several. The default is each reservoir's own.
        shots: One or several, for training and test alike. None means exact probabilities.
        train_size: One or several numbers of training states.
        method: One or several of the methods of `train`. They all get the same counts.
        seeds: How many repetitions, or their seeds. Each has new states, shots and, from a
            function, a new reservoir.
        test_size: The number of test states.
        states: A `kind` of `random_states`, or a function called as `states(count, seed=)`.
        backend: None, an `AerSimulator`, or a fake backend or its name.
        layout: As for `run`.
        reset_error: As for `run`.
        checkpoint: A folder for finished cells. Any sweep that has the very same cell reads it
            from there, so calling again resumes an interrupted sweep or extends a finished one.
        n_jobs: The number of processes, as in joblib. `joblib.parallel_config` applies too.

    Returns:
        One row per cell. Its coordinates are `reservoir`, `num_nodes`, `num_outcomes`,
        `injections`, `shots` (infinite if exact), `train_size`, `method`, `target` and `seed`. Its
        results are `mse` on the test states, `baseline_mse` for guessing the training mean,
        `condition_number`, `truncated_condition_number`, and any `warning` from training.
        An impossible cell has NaN for its results, and the reason as its `warning`. If no cell is
        possible, the first reason is raised as a `ValueError`.
    """
    sources, targets = _named_reservoirs(reservoirs), _named_targets(target)
    grid = product(
        _axis(
            "shots", shots, lambda value: None if value in (None, np.inf) else check_shots(value)
        ),
        _axis("train_size", train_size, partial(check_integer, "train_size", minimum=2)),
        _axis("method", method, partial(check_choice, "method", choices=METHODS)),
        targets,
    )
    study = Study(
        cells=[Cell(*cell) for cell in grid],
        targets=targets,
        test_size=check_integer("test_size", test_size),
        states=states if callable(states) else check_choice("states", states, STATE_KINDS),
        simulator=Simulator(_checked_backend(backend), layout, reset_error),
    )
    check_injections = partial(check_integer, "injections", maximum=MAX_INJECTIONS)
    counts = [None] if injections is None else _axis("injections", injections, check_injections)
    # Without noise, more injections build on the work for fewer, so they stay in one task.
    groups = [counts] if study.simulator.ideal else [[count] for count in counts]
    seeds = seeds if np.iterable(seeds) else range(check_integer("seeds", seeds))
    seeds = _axis("seeds", seeds, partial(check_integer, "Each of seeds", minimum=0))
    tasks = list(product(sources, seeds, groups))

    store = Checkpoint(checkpoint)
    calls = [
        delayed(run_task)(index, study, sources[name], seed, group, store.load(name, seed))
        for index, (name, seed, group) in enumerate(tasks)
    ]
    rows: list[list[dict[str, Any]]] = [[] for _ in tasks]
    # Workers that are threads restore each other's settings, so those must hold throughout.
    with repeatable(), progress_bar(len(tasks), "Sweeping", "run") as bar:
        for index, found, new in Parallel(n_jobs, return_as="generator_unordered")(calls):
            name, seed, _ = tasks[index]
            store.add(name, seed, new)
            rows[index] = [{"reservoir": name, **row} for row in found]
            bar.update()
    table = pd.DataFrame([row for part in rows for row in part])
    _report_failures(table)
    return table


def _report_failures(table: pd.DataFrame) -> None:
    reasons = table.loc[table["mse"].isna(), "warning"]
    if len(reasons) == len(table):
        raise ValueError(reasons.iloc[0])
    if len(reasons):
        warn(
            f"{len(reasons):,} of {len(table):,} cells could not be computed. Their mse is NaN, "
            f"and the column 'warning' says why. The first: {reasons.iloc[0]}"
        )


def _axis(name: str, given: Any, check: Callable[[Any], Any]) -> list[Any]:
    several = np.iterable(given) and not isinstance(given, str)
    values = [check(value) for value in (given if several else [given])]
    if not values or len(set(values)) < len(values):
        raise ValueError(f"{name} must list one or more different values, got {describe(values)}.")
    return values


def _named_reservoirs(reservoirs: Any) -> dict[Any, ReservoirSource]:
    named = dict(reservoirs) if isinstance(reservoirs, Mapping) else {"reservoir": reservoirs}
    for name, source in named.items() or [("", named)]:
        if isinstance(source, ReservoirArray):
            check_single("Each of reservoirs", source)
        if not isinstance(source, Reservoir) and not callable(source):
            raise TypeError(
                "reservoirs must be a Reservoir, a function that returns one when called with "
                f"seed=, or a dictionary from names to either, got {describe(source)}."
            )
        if not isinstance(name, str | numbers.Real):
            raise TypeError(f"reservoirs must be named by text or numbers, got {describe(name)}.")
    return named


def _named_targets(target: Any) -> dict[str, TargetLike]:
    if not isinstance(target, Mapping):
        default = getattr(target, "name", getattr(target, "__name__", None))
        name = target if isinstance(target, str) else default
        target = {name if isinstance(name, str) and name != "<lambda>" else "target": target}
    if not target or not all(isinstance(name, str) for name in target):
        raise ValueError(f"target must name one or more targets by text, got {describe(target)}.")
    for part in target.values():
        if is_labels(part):
            raise TypeError(
                "target must be a property of states, since a sweep draws its own, got "
                f"{describe(part)}. For a matrix, pass observable(matrix)."
            )
    return dict(target)


def _checked_backend(backend: Any) -> BackendV2 | str | None:
    """Keep a name as it is, because it travels to the workers faster than its backend."""
    resolved = cached_backend(backend) if isinstance(backend, str) else backend
    if resolved is None:
        return None
    if not runner_kind(resolved).exact:
        raise ValueError(
            "backend must be None, an AerSimulator or a fake backend, since a sweep needs exact "
            f"probabilities, got {describe(backend)}. For a real device's noise, pass "
            "AerSimulator.from_backend(backend)."
        )
    return backend
