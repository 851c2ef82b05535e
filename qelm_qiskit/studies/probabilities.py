"""The exact probabilities of one reservoir and seed, from which all its cells are drawn.

States are drawn and evaluated in blocks of a fixed size, and routes are chosen for a fixed amount
of work. Not even a rounding error then depends on which other cells a sweep holds.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.quantum.states import as_states, check_batch_size, random_states
from qelm_qiskit.runners.kinds import named_backend
from qelm_qiskit.running.run import run
from qelm_qiskit.support.checks import MAX_BYTES, Array
from qelm_qiskit.support.routes import cheapest
from qelm_qiskit.theory.compilation import compile_each_injection
from qelm_qiskit.theory.simulation import FROM_MONOMIALS, Evaluator, povm_chunks, state_routes
from qelm_qiskit.theory.step import Step

_BLOCK = 100
_TYPICAL_STATES = 1000

cached_backend = cache(named_backend)


def digest(*parts: Any) -> str:
    """Hash arrays and JSON values."""
    hashed = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode()
        hashed.update(hashlib.sha256(content).digest())
    return hashed.hexdigest()[:32]


def stream(*coordinates: Any) -> np.random.Generator:
    """Return the random stream that belongs to these JSON values, and to no others."""
    return np.random.default_rng(int(digest(*coordinates), 16))


def draw_states(
    source: str | Callable[..., Any], count: int, num_qubits: int, *coordinates: Any
) -> Array:
    """Return whole blocks of at least `count` states. A larger count only adds to them."""
    if isinstance(source, str):
        source = partial(random_states, num_qubits=num_qubits, kind=source)
    check_batch_size(count, 2**num_qubits)
    blocks = []
    for start in range(0, count, _BLOCK):
        drawn = source(_BLOCK, seed=stream("states", *coordinates, start))
        blocks.append(as_states(drawn, num_qubits=num_qubits, name="The result of states"))
        if len(blocks[-1]) != _BLOCK:
            raise ValueError(
                f"states must return the {_BLOCK} states asked for, got {len(blocks[-1])}."
            )
    return np.concatenate(blocks)


@dataclass(frozen=True)
class Simulator:
    """What computes a sweep's probabilities. The fields are arguments of `run`."""

    backend: BackendV2 | str | None
    layout: Any
    reset_error: float | None

    @property
    def ideal(self) -> bool:
        """Whether there is no backend, and nothing for `run` to say about its options."""
        return self.backend is None and self.layout is None and not self.reset_error

    def signature(self, reservoir: Reservoir, states: Array) -> Array | None:
        """Identify the backend by what it does, which covers any calibration, option or layout."""
        return None if self.ideal else np.rint(self._run(reservoir, states[:2]) * 1e10).astype(int)

    def probabilities(self, reservoirs: Sequence[Reservoir], states: Array) -> Iterator[Array]:
        """Yield those of blocks of states, for one circuit at rising numbers of injections."""
        if self.ideal:
            return _ideal_probabilities(reservoirs, np.split(states, len(states) // _BLOCK))
        return (self._run(reservoir, states) for reservoir in reservoirs)

    def _run(self, reservoir: Reservoir, states: Array) -> Array:
        backend = cached_backend(self.backend) if isinstance(self.backend, str) else self.backend
        options = vars(replace(self, backend=backend))
        return run(reservoir, states, shots=None, calibration=False, **options).frequencies


def _ideal_probabilities(reservoirs: Sequence[Reservoir], blocks: list[Array]) -> Iterator[Array]:
    steps = [Step(reservoir) for reservoir in reservoirs]
    routes = [cheapest(state_routes(step, blocks[0], _TYPICAL_STATES)) for step in steps]
    # One pass over the monomials serves all fewer injections too.
    carried = [
        step
        for step, route in zip(steps, routes, strict=True)
        if route.name == FROM_MONOMIALS and route.num_bytes <= MAX_BYTES
    ]
    one_pass = enumerate(compile_each_injection(carried[-1]) if carried else (), start=1)
    for reservoir, step, route in zip(reservoirs, steps, routes, strict=True):
        if route.num_bytes > MAX_BYTES:
            yield np.concatenate([run(reservoir, b, shots=None).frequencies for b in blocks])
            continue
        if step in carried:
            matrix = next(matrix for done, matrix in one_pass if done == step.injections)
            evaluate: Evaluator = partial(povm_chunks, matrix, step.injections)
        else:
            evaluate = route.compute()
        yield np.concatenate([chunk for block in blocks for chunk in evaluate(block)])
