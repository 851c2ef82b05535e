"""What all the estimators do: encode rows, draw a reservoir, and measure."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from qelm_qiskit.circuits.arrays import check_single
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.families import random_reservoir
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.estimators.encoding import EncodedRows, Encoder, block_columns
from qelm_qiskit.runners.ibm import IBMRunner
from qelm_qiskit.runners.resolve import resolve_runner, runner_kind
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.running.run import run
from qelm_qiskit.simulation.shot_noise import draw_shots
from qelm_qiskit.support.checks import (
    MAX_BYTES,
    Array,
    check_integer,
    check_shots,
    check_size,
    check_type,
    describe,
    row_chunks,
)
from qelm_qiskit.support.routes import cheapest
from qelm_qiskit.theory.simulation import state_routes
from qelm_qiskit.theory.step import Step

# Small inputs need many injections for a rich set of polynomials. Large ones have it already.
_DEFAULT_INJECTIONS = {1: 6, 2: 3, 3: 2, 4: 2}
_CHUNK_BYTES = 2**26


class ReservoirEstimator(BaseEstimator):
    """The settings and the measurement that `ReservoirFeatures` documents."""

    def __init__(
        self,
        *,
        encoding: str | QuantumCircuit = "amplitude",
        scale: float | None = 0.7,
        num_nodes: int | None = None,
        injections: int | None = None,
        reps: int | None = None,
        reservoir: Reservoir | None = None,
        shots: int | None = None,
        backend: BackendV2 | str | None = None,
        layout: Any = None,
        allow_hardware: bool = False,
        random_state: Any = None,
    ) -> None:
        self.encoding = encoding
        self.scale = scale
        self.num_nodes = num_nodes
        self.injections = injections
        self.reps = reps
        self.reservoir = reservoir
        self.shots = shots
        self.backend = backend
        self.layout = layout
        self.allow_hardware = allow_hardware
        self.random_state = random_state

    def encode(self, X: Any) -> Preparation | Array:
        """Return rows as the `states` of `run`, `plan` or `submit`, to go with `reservoir_`."""
        X = self._checked(X)
        if self.blocks_:
            raise ValueError(
                f"encode needs one reservoir, but these {X.shape[1]} features have "
                f"{len(self.blocks_)}. For each block, columns in blocks_, use block.reservoir_ "
                "and block.encode(X[:, columns])."
            )
        inputs = self.encoder_.inputs(X)
        return EncodedRows(inputs) if isinstance(inputs, Preparation) else inputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.shots is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_entropy")

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)

    def _fit_reservoir(self, X: Array) -> None:
        for name in ("_entropy", "encoder_", "reservoir_", "layout_"):
            self.__dict__.pop(name, None)  # Nothing of an earlier fit may remain.
        if self.shots is not None:
            check_shots(self.shots)
        runner = self._permitted_runner(self.layout)
        reservoir_seed, shot_seed = _draw_seeds(self.random_state)
        self.blocks_ = self._fit_blocks(X, reservoir_seed)
        if not self.blocks_:
            self._fit_single(X, runner, reservoir_seed)
        self._entropy = shot_seed

    def _fit_blocks(self, X: Array, seed: int) -> list[tuple[Any, slice]]:
        """Return a fitted transformer with its columns for each block, if there are any."""
        from qelm_qiskit.estimators.features import ReservoirFeatures

        given = self.reservoir
        qubits = None if given is None else check_single("reservoir", given).num_inputs
        columns = block_columns(self.encoding, X.shape[1], qubits) or []
        settings = {name: getattr(self, name) for name in ReservoirFeatures().get_params()}
        seeds = np.random.default_rng(seed).integers(2**32, size=len(columns)).tolist()
        return [
            (ReservoirFeatures(**settings | {"random_state": own}).fit(X[:, part]), part)
            for part, own in zip(columns, seeds, strict=True)
        ]

    @property
    def _num_outcomes(self) -> int:
        blocks = [block for block, _ in self.blocks_] or [self]
        return sum(block.reservoir_.num_outcomes for block in blocks)

    def _fit_single(self, X: Array, runner: Runner, reservoir_seed: int) -> None:
        self.encoder_ = Encoder.fit(X, self.encoding, self.scale)
        self.reservoir_ = self._make_reservoir(self.encoder_.num_qubits, reservoir_seed)
        self.layout_ = self.layout
        if runner.has_qubits:
            # A readout holds only on its own qubits, so a new calibration must not move them.
            experiment = Experiment(self.reservoir_, self.encoder_.inputs(X))
            (placement,) = runner.place([experiment])
            self.layout_ = placement and placement.layout

    def _make_reservoir(self, num_inputs: int, seed: int) -> Reservoir:
        if self.reservoir is not None:
            return self._given_reservoir(num_inputs)
        nodes = min(max(8 - num_inputs, 2), 4) if self.num_nodes is None else self.num_nodes
        injections = _DEFAULT_INJECTIONS.get(num_inputs, 1)
        return random_reservoir(
            nodes,
            num_inputs=num_inputs,
            injections=injections if self.injections is None else self.injections,
            # Each layer carries the input one qubit further along the line.
            reps=num_inputs + check_integer("num_nodes", nodes) if self.reps is None else self.reps,
            seed=seed,
        )

    def _given_reservoir(self, num_inputs: int) -> Reservoir:
        reservoir = check_single("reservoir", self.reservoir)
        for name in ("num_nodes", "injections", "reps"):
            if (value := getattr(self, name)) is not None:
                raise ValueError(f"{name} must be None with a reservoir, got {describe(value)}.")
        if reservoir.num_inputs != num_inputs:
            raise ValueError(
                f"reservoir must have num_inputs={num_inputs} for this encoding of "
                f"{self.n_features_in_} feature(s), got {reservoir.num_inputs}."
            )
        return reservoir

    def _permitted_runner(self, layout: Any) -> Runner:
        device: Any = self.backend
        if runner_kind(device) is IBMRunner:
            raise ValueError(
                "backend must not be an IBM device, where every fit and predict would be paid "
                f"for and not kept, got {device.name}. Fit ReservoirFeatures() without a "
                "backend, pass its reservoir_ and encode(X) to submit, and train on the "
                "collected counts."
            )
        runner = resolve_runner(self.backend, None, DeviceSettings(layout=layout))
        if not runner.simulated and not check_type("allow_hardware", self.allow_hardware, bool):
            raise ValueError(
                f"allow_hardware must be True to run on {runner.name}, which is no known "
                "simulator and may charge for every fit and predict, got False."
            )
        return runner

    def _measure(self, X: Array) -> Iterator[tuple[slice, Array]]:
        """Yield the frequencies of checked rows in chunks, since their states can be large."""
        # One stream for all calls would give training and test rows the same noise.
        batch = hashlib.sha256(np.ascontiguousarray(X).data).digest()
        rng = np.random.default_rng([self._entropy, *batch])
        if not self.blocks_:
            yield from self._measure_block(self, X, rng)
            return
        for rows in row_chunks(len(X), 8 * self._num_outcomes, _CHUNK_BYTES):
            chunks = [self._measure_block(block, X[rows, own], rng) for block, own in self.blocks_]
            yield rows, np.hstack([np.vstack([table for _, table in each]) for each in chunks])

    def _measure_block(
        self, block: "ReservoirEstimator", X: Array, rng: np.random.Generator
    ) -> Iterator[tuple[slice, Array]]:
        """Run a block's reservoir with the present `shots` and `backend` of the whole."""
        encoder, reservoir, layout = block.encoder_, block.reservoir_, block.layout_
        backend = self._permitted_runner(layout).backend
        shots = None if self.shots is None else check_shots(self.shots)
        ideal = backend is None and layout is None
        if ideal and isinstance(encoder.encoding, str):
            # These rows are kets, whose density matrices would be waste.
            route = cheapest(state_routes(Step(reservoir), encoder.kets(X[:1]), len(X)))
            if route.num_bytes <= MAX_BYTES:
                evaluate = route.compute()
                for rows in row_chunks(len(X), 48 * 2**reservoir.num_qubits):
                    table = np.concatenate([*evaluate(encoder.kets(X[rows]))])
                    yield rows, draw_shots(table, shots, rng) / (shots or 1)
                return
        bytes_per_row = 16 * 4**reservoir.num_inputs + 8 * reservoir.num_outcomes
        for rows in row_chunks(len(X), bytes_per_row, _CHUNK_BYTES):
            states = encoder.inputs(X[rows])
            data = run(
                reservoir,
                states,
                shots=shots,
                backend=backend,
                layout=layout,
                seed=rng,
                calibration=False,
            )
            yield rows, data.frequencies

    def _frequencies(self, X: Array) -> Array:
        remedy = "Use fewer rows, features or nodes."
        check_size("The table of frequencies", 8 * len(X) * self._num_outcomes, remedy)
        table = np.empty((len(X), self._num_outcomes))
        for rows, frequencies in self._measure(X):
            table[rows] = frequencies
        return table


def _draw_seeds(random_state: Any) -> list[int]:
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**62, size=2).tolist()
    return check_random_state(random_state).randint(2**62, size=2, dtype=np.int64).tolist()
