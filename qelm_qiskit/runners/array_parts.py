"""The parts of an array's run: their settings, and their simulated shots."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qelm_qiskit.runners.allotment import array_calibration_shots, split_over_settings
from qelm_qiskit.runners.options import randomise
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.runner import Part, Runner
from qelm_qiskit.support.checks import Array, Seed, make_rng


def with_settings(
    request: Request, runner: Runner, parts: Sequence[Part], copies: int, most_rows: int
) -> tuple[tuple[Part, ...], int]:
    """Return the parts with their settings, and the shots of each setting on each copy.

    Args:
        request: What was asked for.
        runner: What will run it.
        parts: The circuits of the inputs, and last that of the calibration.
        copies: How many copies share the shots. They all have the same settings.
        most_rows: The settings of all parts stay within this, unless the fewest exceed it.
    """
    assert request.shots is not None
    array, rows = parts[-1].experiment.reservoir, request.rows
    shots, bases = -(-request.shots // copies), len(array.bases or "I")
    share = request.calibration_share(True)
    extra = array_calibration_shots(shots, rows, array.injections, share)
    fewest = min(request.shots, max(2, bases))
    # Calibration's settings are rounded up to whole periods.
    most = int((most_rows - array.calibration_period) / (rows + extra / shots))
    count, size = split_over_settings(
        shots,
        array.settings,
        range(fewest, max(fewest, most) + 1),
        bases,
        lambda asked: randomise(runner.settings.options, asked)[1],
    )
    calibration = math.ceil(extra / size)
    total = copies * (rows * count + calibration + array.calibration_period)
    request.check_shots_fit(total * size, total)
    rng = _own_stream(runner.own_seed if request.seed is None else request.seed)
    drawn = [array.draw_settings(len(part.experiment), count, rng) for part in parts[:-1]]
    drawn.append(array.draw_calibration(calibration, rng)[None])
    return tuple(replace(p, settings=own) for p, own in zip(parts, drawn, strict=True)), size


def sampled_bits(part: Part, shots: int | None, rng: np.random.Generator, runner: Runner) -> Array:
    """Simulate a part, and return its packed bits `(copies, PUB rows, shots, bytes)`."""
    from qelm_qiskit.simulation.arrays import sample_array

    assert part.settings is not None and shots is not None
    bits = sample_array(
        part.experiment,
        part.settings,
        shots,
        rng,
        backend=runner.backend,
        placement=part.placement,
        reset_error=runner.settings.reset_error,
        coherent_noise=runner.settings.coherent_noise,
        report=runner.note_truncation,
    )
    return bits.reshape(len(bits), part.rows, shots, -1)


def _own_stream(seed: Seed) -> np.random.Generator:
    """Return numbers that are independent of those that the same seed gives simulated shots.

    A generator is left where it is, so that the run's record can hold its state.
    """
    return make_rng(np.random.SeedSequence(make_rng(copy.deepcopy(seed)).integers(2**62, size=4)))
