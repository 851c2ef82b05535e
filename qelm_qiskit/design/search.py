"""A global search over angles: many starts, hops from the best of them, and a final polish."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

from qelm_qiskit.design.objective import Objective
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.progress import progress_bar

_SCOUTING_STEPS = 130
_POLISHING_STEPS = 1000
_FINALISTS = 4
_HOP_RADIANS = 0.4
_HOP_PATIENCE = 6
# Errors within this share of each other count as equal.
_TIE = 0.03
# Past this, rounding error in the objective would steer the search.
_MAX_SHOTS = 10**7


class _Optimum(NamedTuple):
    log_mse: float
    angles: Array


def search_angles(
    objective: Objective,
    shots: int,
    starts: int,
    rng: np.random.Generator,
    fragility: Callable[[Array], float],
) -> list[Array]:
    """Return the angles of the best few optima, best first. `fragility` breaks ties."""
    own = objective.tunable.angles
    shots = min(shots, _MAX_SHOTS)

    def descend(angles: Array, steps: int = _SCOUTING_STEPS, tolerance: float = 1e-5) -> _Optimum:
        options = {"maxiter": steps, "maxcor": 30, "ftol": tolerance}
        result = optimize.minimize(
            objective.log_mse, angles, shots, "L-BFGS-B", jac=True, options=options
        )
        bar.update()
        return _Optimum(result.fun, result.x)

    def hop(optimum: _Optimum) -> _Optimum:
        failures = 0
        while failures < _HOP_PATIENCE:
            bar.total += 1
            nearby = descend(optimum.angles + rng.normal(0, _HOP_RADIANS, len(own)))
            failures = 0 if nearby.log_mse < optimum.log_mse - _TIE else failures + 1
            optimum = _best([optimum, nearby], 1)[0]
        return optimum

    def ranked(optima: list[_Optimum]) -> list[Array]:
        optima = _best(optima, len(optima))
        tied = sum(optimum.log_mse < optima[0].log_mse + _TIE for optimum in optima)
        angles = [optimum.angles for optimum in optima]
        return [*sorted(angles[:tied], key=fragility), *angles[tied:]][:_FINALISTS]

    # Threads only slow down matrices this small.
    with progress_bar(starts + _FINALISTS, "Designing", "run") as bar, threadpool_limits(1):
        points = [own, *rng.uniform(-np.pi, np.pi, (starts - 1, len(own)))]
        found = _best([descend(angles) for angles in points], starts)
        # Where the starts disagree, better optima lie near good ones, not only the best.
        if found[:_FINALISTS][-1].log_mse > found[0].log_mse + _TIE:
            found = [hop(leader) for leader in found[: max(starts // 4, _FINALISTS)]]
        polished = [descend(angles, _POLISHING_STEPS, 1e-7) for angles in ranked(found)]
        return ranked(polished)


def nudge_angles(objective: Objective, shots: int, angles: Array, radius: float) -> Array:
    """Return the best angles within a distance of these."""
    bounds = optimize.Bounds(angles - radius, angles + radius)
    settings = {"jac": True, "bounds": bounds, "options": {"maxiter": _SCOUTING_STEPS}}
    return optimize.minimize(
        objective.log_mse, angles, min(shots, _MAX_SHOTS), "L-BFGS-B", **settings
    ).x


def _best(optima: list[_Optimum], count: int) -> list[_Optimum]:
    return sorted(optima, key=lambda optimum: optimum.log_mse)[:count]
