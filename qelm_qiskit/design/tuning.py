"""Designing a reservoir for a target, and predicting its error."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.providers import BackendV2
from qiskit.quantum_info import Kraus

from qelm_qiskit.circuits.arrays import check_single
from qelm_qiskit.circuits.experiment import Experiment, Inputs
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.design.objective import Objective
from qelm_qiskit.design.search import nudge_angles, search_angles
from qelm_qiskit.quantum.states import random_states
from qelm_qiskit.quantum.targets import TargetLike, evaluate_target, known_degrees
from qelm_qiskit.runners.resolve import resolve_model
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.running.run import run
from qelm_qiskit.support.checks import (
    Array,
    Seed,
    check_integer,
    check_shots,
    make_rng,
    warn,
)
from qelm_qiskit.support.progress import progress_steps
from qelm_qiskit.theory.frames import best_mse

_DESIGN_STATES = 400
_DECAY = 0.02
# Decay needs density matrices, which would cost more than the search beyond this.
_MAX_DECAYING_NODES = 6
_ROUNDS = 8
_FIRST_RADIUS = 0.08
_WORTHWHILE_GAIN = 0.015
_TOLERABLE_MISS = 0.05
# On more inputs, random starts for a nonlinear target take minutes and end far from the optimum.
_MAX_SEARCHED_INPUTS = 2


class _Candidate(NamedTuple):
    mse: float
    reservoir: Reservoir
    table: Array
    angles: Array | None


@dataclass(frozen=True)
class DesignReport:
    """Predicted mean squared errors on the design's states, under the backend's noise if any.

    Attributes:
        before: With the given reservoir.
        after: With the designed one.
        baseline: From guessing the mean.
    """

    before: float
    after: float
    baseline: float


def design_reservoir(
    reservoir: Reservoir,
    target: TargetLike,
    states: Inputs | None = None,
    *,
    shots: int = 4096,
    backend: BackendV2 | str | None = None,
    layout: Any = None,
    seed: Seed = None,
    starts: int = 24,
    return_report: bool = False,
) -> Any:
    """Tune a reservoir's one-qubit rotations so that it learns a target from fewer shots.

    Everything is simulated, also for a real device. The readout is still trained on the device's
    own counts, so the device need not match the design. A `QELMWarning` says why, if the target
    stays out of reach.

    For a nonlinear target of three or more qubits, the reservoir is only adjusted, and one that
    cannot measure the target is refused. For purity, start from `bell_reservoir`.

    Args:
        reservoir: The starting point. Its other gates stay as they are.
        target: Anything that `train` takes as a target.
        states: Inputs like those to be measured. A few hundred suffice. The default stands
            for all states: `random_states` of the kind `"varied"`.
        shots: The shots per state that the experiment will have.
        backend: A device, whose noise then picks among the best candidates and adjusts the
            winner.
        layout: The physical qubits on that device, as for `run`.
        seed: Seeds the starting points.
        starts: How many starting points to try, the reservoir's own angles first. If they
            disagree, the search goes on around the best quarter.
        return_report: Whether to return a `DesignReport` too.

    Returns:
        The designed `Reservoir`; or that and the report.
    """
    if states is None:
        states = _all_states(check_single("reservoir", reservoir), _DESIGN_STATES)
    experiment, shots = Experiment(reservoir, states), check_shots(shots)
    starts, rng = check_integer("starts", starts, maximum=10_000), make_rng(seed)
    model = resolve_model(backend, DeviceSettings(layout=layout))
    labels = _labels(experiment, target)
    baseline = float(labels.var(axis=0).mean())
    if baseline <= 1e-20 * (labels**2).mean():
        raise ValueError(
            "target must vary over states, got one value on all of them. Purity needs mixed states."
        )
    assert experiment.states is not None
    objective = Objective(reservoir, experiment.states, labels)

    def rate(angles: Array | None) -> _Candidate:
        tuned = reservoir if angles is None else objective.tunable.reservoir(angles)
        table = model.probabilities(Experiment(tuned, states))
        return _Candidate(best_mse(table, labels, shots), tuned, table, angles)

    def fragility(angles: Array) -> float:
        if reservoir.injections == 1 or reservoir.num_nodes > _MAX_DECAYING_NODES:
            return 0.0
        decaying = _with_decay(objective.tunable.reservoir(angles))
        # At more shots, the bias that decay leaves outweighs the differences in shot noise.
        return best_mse(run(decaying, states, shots=None).frequencies, labels, 100 * shots)

    degree = _degree(target, reservoir.num_inputs)
    if degree > 1 and reservoir.num_inputs > _MAX_SEARCHED_INPUTS and objective.can_overfit:
        _check_start(reservoir, target)
        starts = 1
    given = rate(None)
    finalists = search_angles(objective, shots, starts, rng, fragility)[
        : 1 if model.backend is None else None
    ]
    best = min([given, *map(rate, finalists)], key=lambda candidate: candidate.mse)
    radius = _FIRST_RADIUS
    for _ in progress_steps(_ROUNDS if model.backend else 0, "Adapting to the noise", "round"):
        objective.assume_noise(run(best.reservoir, states, shots=None).frequencies, best.table)
        angles = objective.tunable.angles if best.angles is None else best.angles
        nudged = rate(nudge_angles(objective, shots, angles, radius))
        gain = 1 - nudged.mse / best.mse
        best, radius = (nudged, radius) if gain > 0 else (best, radius / 3)
        if abs(gain) < _WORTHWHILE_GAIN:
            break
    _explain_shortfall(reservoir, degree, _missed(best.table, labels))
    report = DesignReport(given.mse, best.mse, baseline)
    return (best.reservoir, report) if return_report else best.reservoir


def predicted_mse(
    reservoir: Reservoir,
    target: TargetLike,
    states: Inputs,
    *,
    shots: int = 4096,
    backend: BackendV2 | str | None = None,
    layout: Any = None,
) -> float:
    """Return the MSE that `method="bayes"` approaches with many training states like `states`.

    Nothing is sent to a device: its noise is simulated from its calibration. The arguments are
    those of `design_reservoir`. Use several times more states than the reservoir has outcomes.
    """
    experiment, shots = Experiment(reservoir, states), check_shots(shots)
    labels = _labels(experiment, target)
    model = resolve_model(backend, DeviceSettings(layout=layout))
    return best_mse(model.probabilities(experiment), labels, shots)


def _all_states(reservoir: Reservoir, count: int) -> Array:
    return random_states(count, num_qubits=reservoir.num_inputs, kind="varied", seed=0)


def _with_decay(reservoir: Reservoir) -> Reservoir:
    """Let the nodes relax before each step, as they would on any device."""
    damping = Kraus([np.diag([1, np.sqrt(1 - _DECAY)]), np.sqrt(_DECAY) * np.eye(2, k=1)])
    circuit = reservoir.circuit.copy_empty_like()
    for node in range(reservoir.num_inputs, reservoir.num_qubits):
        circuit.append(damping.to_instruction(), [node])
    return replace(reservoir, circuit=circuit.compose(reservoir.circuit))


def _labels(experiment: Experiment, target: TargetLike) -> Array:
    if experiment.states is None:
        raise ValueError("states must be computable, got a Preparation too wide to simulate.")
    check_integer("The number of states", len(experiment), minimum=2)
    return evaluate_target(target, experiment.states, len(experiment))[0].reshape(
        len(experiment), -1
    )


def _degree(target: TargetLike, num_inputs: int) -> float:
    degrees = known_degrees(target, num_inputs)
    return 0 if degrees is None else degrees[np.isfinite(degrees)].max(initial=0)


def _missed(table: Array, labels: Array) -> float:
    """Return the share of the labels' variance that no number of shots explains."""
    return best_mse(table, labels, 1e9) / labels.var(axis=0).mean()


def _check_start(reservoir: Reservoir, target: TargetLike) -> None:
    # A readout has a weight for each outcome, and could fit that many states by chance.
    states = _all_states(reservoir, max(_DESIGN_STATES, 4 * reservoir.num_outcomes))
    labels = _labels(Experiment(reservoir, states), target)
    missed = _missed(run(reservoir, states, shots=None).frequencies, labels)
    if missed > _TOLERABLE_MISS:
        raise ValueError(
            f"reservoir must already measure a nonlinear target of {reservoir.num_inputs} qubits, "
            "since a search would fit the design's states and fail on others. Got one that misses "
            f"{missed:.0%} of the target's variance. For purity, start from "
            f"bell_reservoir({reservoir.num_inputs}), or call estimate, which needs no design."
        )


def _explain_shortfall(reservoir: Reservoir, degree: float, missed: float) -> None:
    if degree > reservoir.injections:
        reason = (
            f"too few injections. A target of degree {degree:g} in the state needs {degree:g}, "
            f"and the reservoir has {reservoir.injections}."
        )
    elif missed > _TOLERABLE_MISS:
        reason = (
            f"{missed:.0%} of its variance stays out of reach at any shots, with "
            f"{reservoir.num_outcomes} outcomes and these gates. Add nodes, layers or injections, "
            "or measure all qubits."
        )
    else:
        return
    warn(f"Cannot learn the target, even by design: {reason}")
