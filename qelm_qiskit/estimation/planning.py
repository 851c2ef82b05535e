"""What an estimate would cost, and how many shots a wanted error takes."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from qelm_qiskit import hardware
from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.estimation.measuring import Placer, Run, run_options, taken_by
from qelm_qiskit.estimation.question import Question
from qelm_qiskit.hardware.budget import safe_budget
from qelm_qiskit.hardware.limits import SECONDS_PER_JOB
from qelm_qiskit.hardware.planning import plan_arranged
from qelm_qiskit.runners.kinds import is_ibm_name
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_device, resolve_model
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.running.run import run_on
from qelm_qiskit.support.checks import Array, QELMWarning, check_number, check_shots

# A rehearsal of this size gives an error bar to a few percent.
_REHEARSAL_SHOTS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class EstimatePlan:
    """What `estimate` would run. Print it for a summary.

    Attributes:
        shots: For each input and measurement. Pass it to `estimate`.
        plans: The `Plan` of each measurement. There are none without a device.
        errors: The error bars to expect, if an error was asked for.
    """

    shots: int
    plans: tuple[hardware.Plan, ...]
    errors: Array | None

    @property
    def executions(self) -> int:
        """How often the device would run a circuit, calibration included."""
        return sum(each.executions for each in self.plans)

    @property
    def seconds(self) -> float:
        """The estimated device time of all measurements."""
        return sum(each.seconds for each in self.plans)

    @property
    def max_seconds(self) -> int:
        """A limit to pass to `estimate`, with room for jobs that take longer than estimated."""
        return safe_budget([seconds for each in self.plans for seconds in each.job_seconds])

    def to_json(self) -> dict[str, Any]:
        """Return the figures as JSON values."""
        figures = {"shots": self.shots, "executions": self.executions, "seconds": self.seconds}
        largest = None if self.errors is None else float(self.errors.max())
        return {
            **figures,
            "largest_error": largest,
            "plans": [each.to_json() for each in self.plans],
        }

    def __repr__(self) -> str:
        parts = [f"{self.shots:,} shots for each input"]
        if self.errors is not None:
            parts.append(f"error bars up to about {self.errors.max():.2g}")
        if self.plans:
            parts.append(
                f"about {self.seconds:,.1f} s of device time in {len(self.plans)} measurement(s)"
            )
            parts.append(f"safe with max_seconds={self.max_seconds}")
        return "\n".join([", ".join(parts), *map(repr, self.plans)])


def plan(*arguments: Any, **settings: Any) -> Any:
    """Place and check a run or an estimate, and tell its cost. No job is sent.

    `plan(reservoir, states, shots=..., backend=...)` takes the arguments of `submit` that describe
    a run, and returns a `Plan`.

    `plan(inputs, targets, backend=...)` takes those of `estimate`, and returns an `EstimatePlan`.
    In place of `shots` it also takes one of these:

    - `error`: the largest error bar wanted. The estimate is rehearsed with the device's listed
      noise, and its error bars are scaled as one over the root of the shots.
    - `max_seconds`: the most device time. The plan's estimate is about half of it, since a job
      that reaches its limit is charged and returns nothing.

    Raises:
        ValueError: If the device or the service could not run it.
    """
    first = arguments[0] if arguments else None
    if isinstance(first, Reservoir | ReservoirArray) or "states" in settings:
        return hardware.plan(*arguments, **settings)
    return _plan_estimate(*arguments, **settings)


def _plan_estimate(
    inputs: Any, targets: Any, *, reservoir: Any = None, error: float | None = None, **settings: Any
) -> EstimatePlan:
    question = Question(inputs, targets, reservoir)
    wanted = [name for name in ("shots", "max_seconds") if name in settings] + ["error"] * (
        error is not None
    )
    if len(wanted) > 1:
        raise ValueError(
            f"At most one of shots, error and max_seconds must be given, got {wanted}."
        )
    options, errors = run_options(**settings), None
    if is_ibm_name(options["backend"]):
        options["backend"] = resolve_device(options["backend"]).backend
    model = resolve_model(options["backend"], DeviceSettings(**taken_by(DeviceSettings, options)))
    placer = Placer(taken_by(hardware.plan, options), resolve_device)

    def plans(shots: int) -> list[hardware.Plan]:
        return question.attempt(
            lambda runs: [plan_arranged(placer.arranged(each, shots)) for each in runs],
            {**options, "shots": shots},
            placer,
        )[1]

    def rehearse(shots: int) -> Array:
        def measure(runs: list[Run]) -> list[Dataset]:
            return [
                run_on(
                    model, Request(each.reservoir, each.inputs, shots, options["calibration"], 0)
                )
                for each in runs
            ]

        with warnings.catch_warnings(action="ignore", category=QELMWarning):
            measured = question.attempt(measure, {**options, "shots": shots}, placer)
            return question.answer(*measured).errors

    shots = check_shots(options["shots"])
    if error is not None:
        shots, errors = _shots_for_error(check_number("error", error, 1e-6), rehearse)
    elif "max_seconds" in settings:
        shots = _shots_for_seconds(check_number("max_seconds", options["max_seconds"]), plans)
    return EstimatePlan(shots, tuple(plans(shots)) if model.has_qubits else (), errors)


def _shots_for_error(error: float, rehearse: Any) -> tuple[int, Array]:
    """Rehearse with more shots until every purity stands out from zero, and scale from there."""
    for tried in _REHEARSAL_SHOTS * 8 ** np.arange(3):
        if np.isfinite(errors := rehearse(int(tried))).all():
            shots = _rounded(tried * (errors.max() / error) ** 2, math.ceil)
            return shots, errors * math.sqrt(tried / shots)
    raise ValueError(
        f"error cannot be planned for, since a rehearsal with {tried:,} shots leaves some targets "
        "without an error bar. A purity may be too close to zero: take a smaller subsystem."
    )


def _shots_for_seconds(seconds: float, plans: Any) -> int:
    """Scale the shots by the time that is left once each job has started."""
    shots, best = _REHEARSAL_SHOTS, 0
    for _ in range(6):
        jobs = [each for planned in plans(shots) for each in planned.job_seconds]
        needed, fixed = safe_budget(jobs), safe_budget([SECONDS_PER_JOB] * len(jobs))
        best = max(best, shots * (needed <= seconds))
        following = _rounded(shots * max(seconds - fixed, 0) / (needed - fixed), math.floor)
        if following in (best, shots):
            break
        shots = following
    if not best:
        raise ValueError(f"max_seconds must be at least about {needed}, got {seconds:g}.")
    return best


def _rounded(shots: float, direction: Any) -> int:
    """Round to two digits, and to whole hundreds, which many numbers of settings divide."""
    step = max(10 ** (math.floor(math.log10(max(shots, 1))) - 1), 100)
    return int(max(direction(shots / step), 1) * step)
