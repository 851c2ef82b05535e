"""Running the measurements of one estimate, under one budget."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.hardware.folder import holds_run, measurement_folder, measurements
from qelm_qiskit.hardware.submitting import Submission, run_together, submit
from qelm_qiskit.placement import BlocksDoNotFitError
from qelm_qiskit.runners.arrangement import Arrangement, arrange
from qelm_qiskit.runners.kinds import is_ibm_name
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_device, resolve_runner
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.running.run import run
from qelm_qiskit.support.checks import Array, make_rng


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


class Placer:
    """Places each measurement of one question once, whatever shots it is tried with."""

    def __init__(
        self, options: Mapping[str, Any], resolve: Callable[..., Runner] | None = None
    ) -> None:
        self._options = options
        self._resolve = resolve or (
            resolve_device
            if is_ibm_name(options["backend"])
            else partial(resolve_runner, sampler=options["sampler"])
        )
        self._placed: dict[tuple[Any, ...], Arrangement | BlocksDoNotFitError] = {}

    def arranged(self, one: Run, shots: int) -> Arrangement:
        """Return a measurement with its qubits and these shots."""
        request = Request(one.reservoir, one.inputs, shots, self._options["calibration"])
        if (key := (one.reservoir, one.tapped)) not in self._placed:
            try:
                self._placed[key] = arrange(request, self._runner)
            except BlocksDoNotFitError as error:
                self._placed[key] = error
        if isinstance(known := self._placed[key], BlocksDoNotFitError):
            raise known
        if known.request.shots == shots:
            return known
        return replace(known, request=request).shared_among(len(known.qubits))

    def fits(self, one: Run, shots: int) -> bool:
        """Return whether the device has room for a measurement."""
        try:
            self.arranged(one, shots)
        except BlocksDoNotFitError:
            return False
        return True

    @cached_property
    def _runner(self) -> Runner:
        settings = DeviceSettings(**taken_by(DeviceSettings, self._options))
        return self._resolve(self._options["backend"], settings=settings)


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

    shared = taken_by(submit, options)
    max_seconds, first = shared.pop("max_seconds"), shared.pop("folder")
    shared |= {"backend": resolve_device(options["backend"]).backend, "labels": labels}
    submissions = [
        Submission(
            each.reservoir,
            each.inputs,
            folder=measurement_folder(first, number),
            seed=seed,
            tapped=each.tapped,
            **shared,
        )
        for number, (each, seed) in enumerate(zip(runs, seeds, strict=True), 1)
    ]
    return run_together(submissions, max_seconds)


def taken_by(function: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the options that a function takes."""
    return {
        name: options[name] for name in inspect.signature(function).parameters if name in options
    }


def _seeds(seed: Any, count: int) -> list[Any]:
    """Return independent seeds. Each is the same however many follow it."""
    if seed is None:
        return [None] * count
    further = make_rng(deepcopy(seed)).integers(2**62, size=count - 1).tolist()
    # A folder compares a number with the seed that it was stored with, and never a generator.
    return [seed, *(map(make_rng, further) if isinstance(seed, np.random.Generator) else further)]
