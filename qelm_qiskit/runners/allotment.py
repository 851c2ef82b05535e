"""Sharing the shots between inputs and calibration, in jobs whose rows all have equal shots."""

import math
from collections.abc import Callable
from dataclasses import dataclass

# How far calibration's shots may be from the wanted number, so that few repeats are needed.
_TOLERANCE = 0.1
_MAX_CANDIDATES = 10_000
# By injections, at about 1% readout error. An array's calibration has nearly certain outcomes.
_CALIBRATION_VARIANCES = {1: 1 / 25, 2: 1 / 4}
# Dividing by a noisy gain gives a bias. This many shots take a tenth of the time to start a job.
_FEWEST_FOR_GAINS = 512


@dataclass(frozen=True)
class Allotment:
    """Each copy on the chip runs every row a number of times, with the same shots each time."""

    shots: int
    input_repeats: int = 1
    calibration_repeats: int = 0


def calibration_shots(shots: int, rows: int, calibration_rows: int, share: bool | float) -> float:
    """Return the shots wanted for each calibration row.

    An estimate's variance goes as 1/shots + D/M, for M shots on D calibration rows. At a fixed
    cost rows * shots + M, that is least for M = shots * sqrt(D * rows), which `True` asks for.
    """
    if share is True:
        return shots * math.sqrt(rows / calibration_rows)
    return shots * rows * share / (1 - share) / calibration_rows


def allot(shots: int, wanted: float, rounded: Callable[[int], int] = int) -> Allotment:
    """Give each input at least `shots`, and each calibration row about `wanted`.

    Args:
        shots: For each input. They are rounded up only if no suitable divisor exists.
        wanted: For each calibration row.
        rounded: The shots that a job really takes when asked for a number.
    """
    wanted = max(wanted, rounded(1))
    fewest = min(shots, math.ceil(shots / math.floor(wanted * (1 + _TOLERANCE))))
    most = min(shots, math.ceil(fewest / _TOLERANCE), fewest + _MAX_CANDIDATES)
    sizes = {rounded(-(-shots // repeats)) for repeats in range(fewest, most + 1)}
    choices = [Allotment(size, -(-shots // size), max(1, round(wanted / size))) for size in sizes]

    def rank(choice: Allotment) -> tuple[float, int, int]:
        missed = abs(choice.shots * choice.calibration_repeats / wanted - 1)
        return max(missed, _TOLERANCE), choice.shots * choice.input_repeats, choice.input_repeats

    return min(choices, key=rank)


def array_calibration_shots(shots: int, rows: int, injections: int, share: bool | float) -> float:
    """Return all the shots wanted for an array's calibration, by the same rule.

    In place of D stands the variance of a calibration shot relative to that of an input's shot.
    """
    if share is True:
        return max(shots * math.sqrt(rows * _CALIBRATION_VARIANCES[injections]), _FEWEST_FOR_GAINS)
    return calibration_shots(shots, rows, 1, share)


def split_over_settings(
    shots: int, wanted: int, allowed: range, bases: int, rounded: Callable[[int], int] = int
) -> tuple[int, int]:
    """Return a number of settings, and the shots of each, which together give at least `shots`.

    Args:
        shots: For each input. They are rounded up only if no suitable divisor exists.
        wanted: The settings to come within a factor of two of, as far as `allowed` lets them.
        allowed: The possible numbers of settings.
        bases: How many bases take turns. Each is to get about as many settings as any other.
        rounded: The shots that a job really takes when asked for a number.
    """
    wanted = max(allowed[0], min(wanted, shots, allowed[-1]))
    low = max(allowed[0], -(-wanted // 2), wanted - _MAX_CANDIDATES)
    high = min(allowed[-1], 2 * wanted, wanted + _MAX_CANDIDATES)
    choices = set()
    for count in range(low, high + 1):
        size = rounded(-(-shots // count))
        # Twirling may round a setting's shots up so far that fewer settings give them all.
        needed = max(allowed[0], -(-shots // size))
        choices |= {(needed, size), (min(count, -(-needed // bases) * bases), size)}

    def rank(choice: tuple[int, int]) -> tuple[float, ...]:
        count, size = choice
        uneven = count % bases / count
        near = abs(math.log(count / wanted))
        return max(uneven, _TOLERANCE), count * size, near > math.log(2), uneven > 0, near, count

    return min(choices, key=rank)
