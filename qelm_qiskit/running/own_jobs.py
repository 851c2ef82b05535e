"""An array's circuits for jobs that the caller runs, and the dataset of their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.arrays import ReservoirArray
from qelm_qiskit.circuits.experiment import Inputs
from qelm_qiskit.circuits.wiring import OUTCOME_REGISTER
from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.array_setup import ArraySetup
from qelm_qiskit.runners.arrangement import arrange
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_runner
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Array, Seed, check_real_array, check_type, describe, make_rng


@dataclass(frozen=True, eq=False, repr=False)
class ArrayPubs:
    """What to run for an array, and what `array_dataset` needs beside the results.

    Attributes:
        pubs: `(circuit, values, shots)` for each input circuit, and last for the calibration.
            An input's rows follow each other, one for each of its settings.
        array: The array as it runs. On a device, neighbouring blocks may have been merged.
        settings: Those of each PUB, `(inputs, settings, injections, qubits)`.
        reset_errors: The chance that each input's reset leaves it in 1, as the backend tells.
    """

    pubs: list[tuple[QuantumCircuit, Array, int]]
    array: ReservoirArray
    settings: tuple[Array, ...]
    reset_errors: Array

    def dataset(self, results: Any, **details: Any) -> ArrayDataset:
        """Return the dataset of these PUBs' results, as `array_dataset` takes them."""
        return array_dataset(self.array, results, self.settings, self.reset_errors, **details)

    def __repr__(self) -> str:
        rows = sum(len(values) for _, values, _ in self.pubs)
        return f"<ArrayPubs: {len(self.pubs)} PUBs, {rows} rows of {self.pubs[0][2]} shots>"


def build_pubs(
    array: ReservoirArray,
    states: Inputs,
    *,
    shots: int = 4096,
    backend: BackendV2 | str | None = None,
    seed: Seed = None,
    calibration: float | None = None,
    **placement: Any,
) -> ArrayPubs:
    """Return an array's Sampler PUBs, for inputs and calibration, to run by your own means.

    The calibration holds only if all PUBs run on the same qubits, with the same gates in the
    blocks and the same waits. So pass your device as `backend`, and do not transpile the result.

    Args:
        array: The array.
        states: Input states, a `Preparation`, or a list of them.
        shots: Shots per state.
        backend: The device to place the circuits on. Without one they are logical circuits.
        seed: Seeds the settings.
        calibration: Its share of all executions, if not the default.
        **placement: `layout`, `initial_layout`, `pass_manager` and `reset`, as for `run`.
    """
    request = Request(check_type("array", array, ReservoirArray), states, shots, calibration, seed)
    if others := set(placement) - {"layout", "initial_layout", "pass_manager", "reset"}:
        raise TypeError(f"build_pubs takes no argument {min(others)!r}.")
    arranged = arrange(request, resolve_runner(backend, None, DeviceSettings(**placement)))
    make_rng(seed).random()  # A generator moves on, so that its next use gives other settings.
    setup, each = arranged.setup(), arranged.shots
    assert setup is not None and each is not None
    if len(setup.reset_errors) > 1:
        raise ValueError(f"layout must be that of one copy, got {len(setup.reset_errors)}.")
    circuits = [(part.placement or part.experiment).circuit() for part in arranged.parts]
    pubs = [(c, part.values(c), each) for part, c in zip(arranged.parts, circuits, strict=True)]
    placed = arranged.parts[-1].experiment.reservoir
    return ArrayPubs(pubs, placed, setup.settings, setup.reset_errors[0])


def array_dataset(
    array: ReservoirArray,
    results: Any,
    settings: Sequence[Array],
    reset_errors: Any = 0.0,
    **details: Any,
) -> ArrayDataset:
    """Return the dataset of an array's shots from your own jobs.

    Args:
        array: The array as it ran.
        results: For each PUB of `build_pubs`, in their order, its result or its `BitArray`.
        settings: Those of each PUB. The last is the calibration.
        reset_errors: The chance that a reset leaves an input in 1, for each input or for all.
        **details: `states`, `ids` and `labels`, as for `Dataset`.
    """
    check_type("array", array, ReservoirArray)
    listed = (
        list(results) if np.iterable(results) and not isinstance(results, BitArray) else [results]
    )
    if not 2 <= len(listed) == len(settings):
        raise ValueError(
            "results and settings must each have an entry for every input circuit and one for "
            f"the calibration, got {len(listed)} and {len(settings)}."
        )
    codes = tuple(check_real_array("settings", each) for each in settings)
    shape = (array.injections, array.num_inputs)
    if (
        any(each.shape[2:] != shape or each.dtype.kind == "f" for each in codes)
        or len({each.shape[1] for each in codes[:-1]}) > 1
        or len(codes[-1]) != 1
    ):
        raise ValueError(
            f"settings must be integers of shape (inputs, settings, {shape[0]}, {shape[1]}), with "
            "the same number of settings for all inputs, and one row for the calibration, got "
            f"{describe([each.shape for each in codes])}."
        )
    errors = check_real_array("reset_errors", reset_errors)
    errors = errors[None] if errors.ndim else np.full((1, array.num_inputs), errors)
    bits = [_packed(*pair, array.num_bits) for pair in zip(listed, codes, strict=True)]
    if len(shots := {each.shape[2] for each in bits[:-1]}) > 1:
        raise ValueError(f"results must have equal shots for all inputs, got {sorted(shots)}.")
    return ArraySetup(array.records, codes, errors).dataset(bits, None, **details)


def _packed(result: Any, settings: Array, num_bits: int) -> Array:
    """Return one PUB's bits as `(1, rows, shots, bytes)`."""
    bits = getattr(getattr(result, "data", None), OUTCOME_REGISTER, result)
    check_type("Each of results", bits, BitArray)
    rows = settings.shape[0] * settings.shape[1]
    if bits.shape not in ((rows,), settings.shape[:2]) or bits.num_bits != num_bits:
        raise ValueError(
            f"Each of results must have a row for each setting, here {rows} of {num_bits} bits, "
            f"got shape {bits.shape} and {bits.num_bits} bits."
        )
    return bits.array.reshape(1, rows, bits.num_shots, -1)
