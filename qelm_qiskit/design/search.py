"""A global search over angles: many starts, hops from the best of them, and a final polish."""

from typing import NamedTuple

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

from qelm_qiskit.data.checks import Array
from qelm_qiskit.data.progress import progress_bar
from qelm_qiskit.design.objective import Objective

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
    objective: Objective, shots: int, starts: int, rng: np.random.Generator
) -> list[Array]:
    """Return the angles of the best few optima, best first."""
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

    # Threads only slow down matrices this small.
    with progress_bar(starts + _FINALISTS, "Designing", "run") as bar, threadpool_limits(1):
        points = [own, *rng.uniform(-np.pi, np.pi, (starts - 1, len(own)))]
        leaders = _best([descend(angles) for angles in points], max(starts // 4, _FINALISTS))
        # Where the starts disagree, better optima lie near good ones, not only the best.
        if leaders[:_FINALISTS][-1].log_mse > leaders[0].log_mse + _TIE:
            leaders = [hop(leader) for leader in leaders]
        polished = [
            descend(angles, _POLISHING_STEPS, 1e-7) for _, angles in _best(leaders, _FINALISTS)
        ]
    return [angles for _, angles in _best(polished, _FINALISTS)]


def nudge_angles(objective: Objective, shots: int, angles: Array, radius: float) -> Array:
    """Return the best angles within a distance of these."""
    bounds = optimize.Bounds(angles - radius, angles + radius)
    settings = {"jac": True, "bounds": bounds, "options": {"maxiter": _SCOUTING_STEPS}}
    return optimize.minimize(
        objective.log_mse, angles, min(shots, _MAX_SHOTS), "L-BFGS-B", **settings
    ).x


def _best(optima: list[_Optimum], count: int) -> list[_Optimum]:
    return sorted(optima, key=lambda optimum: optimum.log_mse)[:count]
