"""Running the measurements of one estimate, under one budget."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.hardware import collect, plan, submit
from qelm_qiskit.hardware.budget import divide_among_runs
from qelm_qiskit.hardware.folder import holds_run, measurement_folder, measurements
from qelm_qiskit.placement import BlocksDoNotFitError
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.kinds import is_ibm_name
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_device, resolve_runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.running.run import run
from qelm_qiskit.support.checks import Array, check_number, make_rng


class Run(NamedTuple):
    """A reservoir, its inputs, and which qubits of the whole state they feed in."""

    reservoir: Reservoir | ReservoirArray
    inputs: list[Preparation]
    tapped: tuple[int, ...]


def run_options(**given: Any) -> dict[str, Any]:
    """Return all keyword arguments of `run`, with its defaults and with calibration on."""
    if "error" in given:
        raise TypeError(
            "error is for plan(inputs, targets, error=...). Pass its shots to estimate."
        )
    bound = inspect.signature(run).bind(None, None, **given)
    bound.apply_defaults()
    if (calibration := bound.kwargs["calibration"]) is not None and not calibration:
        raise ValueError(
            "calibration must be True or a share above 0, since estimate learns from those rows, "
            f"got {calibration!r}."
        )
    return {**bound.kwargs, "calibration": True if calibration is None else calibration}


def fits(one: Run, options: Mapping[str, Any]) -> bool:
    """Return whether the device has room for a measurement."""
    settings = DeviceSettings(**taken_by(DeviceSettings, options))
    resolve = (
        resolve_device
        if is_ibm_name(options["backend"])
        else partial(resolve_runner, sampler=options["sampler"])
    )
    try:
        arrange(
            Request(one.reservoir, one.inputs, options["shots"], True),
            resolve(options["backend"], settings=settings),
        )
    except BlocksDoNotFitError:
        return False
    return True


def stored_windows(folder: PathLike | None) -> list[set[int]]:
    """Return the qubits that each measurement in a folder takes two copies of."""
    if folder is None or not holds_run(folder):
        return []
    return [
        set(each.manifest.request.tapped or ())
        if each.manifest.provenance.injections == 2
        else set()
        for each in measurements(folder)
    ]


def measure(
    runs: Sequence[Run], labels: Mapping[str, Array], options: Mapping[str, Any]
) -> list[Dataset]:
    """Run each reservoir on its inputs. Nothing is sent unless all of them can be."""
    options = dict(options)
    if len(runs) > 1 and options["layout"] is not None:
        raise ValueError(
            f"layout must be None for targets that need {len(runs)} measurements, each with its "
            "own reservoir. Place your circuit with initial_layout instead."
        )
    seeds = _seeds(options.pop("seed"), len(runs))
    # `run` also says why a folder cannot go with a sampler or coherent noise.
    if options["folder"] is None or (options["sampler"], options["coherent_noise"]) != (None, None):
        datasets = [
            run(each.reservoir, each.inputs, seed=seed, **options)
            for each, seed in zip(runs, seeds, strict=True)
        ]
        return [data.replace(labels=labels) for data in datasets]

    folders = [measurement_folder(options["folder"], n) for n in range(1, len(runs) + 1)]
    budgets = _budgets(runs, folders, options)
    # All are sent before any is awaited, so that they wait in the queue together.
    for each, folder, seed, budget in zip(runs, folders, seeds, budgets, strict=True):
        own = {**taken_by(submit, options), "folder": folder, "max_seconds": budget}
        submit(each.reservoir, each.inputs, seed=seed, labels=labels, tapped=each.tapped, **own)
    service = getattr(options["backend"], "service", None)
    return [collect(folder, service=service) for folder in folders]


def _budgets(
    runs: Sequence[Run], folders: Sequence[Path], options: Mapping[str, Any]
) -> Sequence[float]:
    """Share `max_seconds` among the measurements, or refuse all if it or the quota is short."""
    budget = check_number("max_seconds", options["max_seconds"])
    if len(runs) == 1:
        return [budget]
    device = resolve_device(options["backend"]).backend
    settings = {**taken_by(plan, options), "backend": device}
    planners = [partial(plan, each.reservoir, each.inputs, **settings) for each in runs]
    return divide_among_runs(device, folders, planners, budget)


def taken_by(function: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the options that a function takes."""
    return {
        name: options[name] for name in inspect.signature(function).parameters if name in options
    }


def _seeds(seed: Any, count: int) -> list[Any]:
    """Return independent seeds. Each is the same however many follow it."""
    if seed is None or isinstance(seed, np.random.Generator):
        return [seed] * count
    return [seed, *make_rng(seed).integers(2**62, size=count - 1).tolist()]
