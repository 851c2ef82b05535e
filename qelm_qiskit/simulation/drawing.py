"""Draws an array's shots from the chains of its copies, block by block and many shots at once.

Each shot carries a matrix between the copies' bonds, which holds all that the outcomes so far say
about the rest of the state. Shots lie on two axes, settings and repeats. Where the bonds close,
all repeats have the same matrix again and share it, so that a product state costs almost nothing.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from qelm_qiskit.quantum.polynomials import pauli_operators
from qelm_qiskit.quantum.settings import UNITARIES
from qelm_qiskit.simulation.chain import Chain
from qelm_qiskit.support.checks import Array, row_chunks
from qelm_qiskit.support.progress import progress_bar

_CHUNK_BYTES = 2**24
_ROUNDING = 1e-12


class Detector(NamedTuple):
    """A block as it acts on Pauli vectors, or on amplitudes.

    Attributes:
        inputs: Its inputs, among those of the array.
        first_bit: Where its outcome begins among the bits of a shot.
        rows: `(rows, second copy, first copy)`: each gives a probability, or an amplitude.
        outcomes: The outcome of each row.
        rotations: `(injections, inputs, 12, d, d)`: what each setting does to each input.
    """

    inputs: tuple[int, ...]
    first_bit: int
    rows: Array
    outcomes: Array
    rotations: Array

    def under(self, settings: Array) -> Array:
        """Return its rows under each of some settings `(count, injections, inputs)`."""
        rows = self.rows[None]
        for injection, own in enumerate(self.rotations):
            joint = np.ones((len(settings), 1, 1))
            for qubit, matrices in zip(self.inputs, own, strict=True):
                matrix = matrices[settings[:, injection, qubit]]
                joint = matrix[:, :, None, :, None] * joint[:, None, :, None, :]
                joint = joint.reshape(len(settings), -1, joint.shape[1] * joint.shape[2])
            rows = joint[:, None].swapaxes(2, 3) @ rows if injection else rows @ joint[:, None]
        return np.broadcast_to(rows, (len(settings), *self.rows.shape))


def amplitude_detector(inputs: tuple[int, ...], first_bit: int, response: Array) -> Detector:
    """Return a block without noise. An outcome gets a row for each eigenvector of its operator."""
    weights, vectors = np.linalg.eigh(pauli_operators(response * response.shape[1] ** 0.25))
    outcomes, which = np.nonzero(weights > _ROUNDING)
    rows = np.sqrt(weights[outcomes, which, None]) * vectors[outcomes, :, which].conj()
    rows = rows.reshape(len(rows), -1, 2 ** len(inputs))
    rotations = np.broadcast_to(UNITARIES, (1 + (rows.shape[1] > 1), len(inputs), 12, 2, 2))
    return Detector(inputs, first_bit, rows, outcomes, rotations)


def forgetful_detector(injections: int) -> Detector:
    """Return what traces a qubit out of amplitudes: a measurement that nobody reads."""
    rows = np.eye(2**injections).reshape(2**injections, -1, 2)
    return Detector((), 0, rows, np.zeros(len(rows), dtype=int), np.empty(0))


def draw_bits(
    chains: Sequence[Chain],
    stops: Sequence[tuple[Detector, Sequence[int]]],
    settings: Array,
    bits: Array,
    rng: np.random.Generator,
) -> None:
    """Add the outcomes to zeros `bits`, `(count, shots, bytes)`.

    Args:
        chains: The state at each injection, with its centre at the start.
        stops: Each detector with the positions of its inputs, in the order of the chains.
        settings: `(count, injections, inputs)`.
        bits: The packed shots.
        rng: The source of chance.
    """
    pure = np.iscomplexobj(chains[0].tensors[0])
    kind, step = (np.complex64, _measure_amplitudes) if pure else (np.float32, _measure_paulis)
    copies = [_sites(chain, [places for _, places in stops], kind) for chain in chains]
    sites = list(zip(*copies, strict=True))
    per_shot = np.dtype(kind).itemsize * max(
        _entries(detector, own, pure) for (detector, _), own in zip(stops, sites, strict=True)
    )
    per_setting = per_shot * bits.shape[1] + 32 * max(stop.rows.size for stop, _ in stops)
    chunks = product(
        row_chunks(len(bits), per_setting, _CHUNK_BYTES),
        row_chunks(bits.shape[1], per_shot, _CHUNK_BYTES),
    )
    with progress_bar(bits[..., 0].size, "Drawing a state's shots", "shot", 0) as bar:
        for some, repeats in chunks:
            part = bits[some, repeats]
            carried = start = np.ones((len(part), 1, 1, 1), dtype=kind)
            for (detector, _), own in zip(stops, sites, strict=True):
                rows = detector.under(settings[some]).astype(kind)
                chosen, after = step(carried, own, rows, rng.random(part.shape[:2]))
                closed = all(site.tensor.shape[2] == 1 for site in own)
                carried = start if closed else after()
                _write(part, detector, chosen)
            bar.update(part[..., 0].size)


class _Site(NamedTuple):
    """A block's part of a chain, `(inputs, left, right)`, and that with the rest traced out."""

    tensor: Array
    traced: Array


_Step = tuple[Array, Callable[[], Array]]


def _sites(chain: Chain, stops: Sequence[Sequence[int]], kind: type) -> list[_Site]:
    sites, rest = [], np.ones(1)
    for places in reversed(stops):
        first = min(places)
        axes = [1 + place - first for place in reversed(places)]
        tensor = chain.merged(first, len(places)).transpose(*axes, 0, -1)
        tensor = traced = tensor.reshape(-1, *tensor.shape[-2:])
        if kind is np.float32:
            traced = tensor @ rest
            # This keeps the numbers near 1, and makes the trace positive wherever a bond closes.
            scale = traced[0, 0] if traced.shape[1] == 1 else np.linalg.norm(traced[0])
            tensor, traced = tensor / scale, traced / scale
            rest = traced[0]
        # Products of rounding errors would underflow, which processors handle slowly.
        cleaned = (np.where(abs(part) > _ROUNDING, part, 0) for part in (tensor, traced))
        sites.append(_Site(*(part.astype(kind, order="C") for part in cleaned)))
    return sites[::-1]


def _entries(detector: Detector, sites: Sequence[_Site], pure: bool) -> int:
    """Return about how many numbers one shot holds at a time in this block."""
    bonds = math.prod(site.tensor.shape[2] for site in sites)
    size, _, right = sites[0].tensor.shape
    halfway = size * right * math.prod(site.tensor.shape[1] for site in sites[1:])
    outcomes, strings = len(detector.rows), detector.rows[0].size
    return 2 * halfway + (bonds * (outcomes + strings) if pure else bonds) + 4 * outcomes + strings


def _measure_paulis(carried: Array, sites: Sequence[_Site], rows: Array, dice: Array) -> _Step:
    first, *second = sites
    count, repeats, height, width = carried.shape
    local = (carried.reshape(-1, width) @ first.traced.T).reshape(count, repeats, height, -1)
    if second:
        local = second[0].traced @ local
    flat = rows.reshape(count, rows.shape[1], -1)
    chosen, chance = _choose(local.reshape(count, repeats, -1) @ flat.swapaxes(1, 2), dice)

    def after() -> Array:
        mixing = rows[np.arange(count)[:, None], chosen] / chance[:, :, None, None]
        mixed = mixing @ _through_first(carried, first).reshape(count, repeats, rows.shape[3], -1)
        if not second:
            return mixed
        tensor = second[0].tensor
        mixed = mixed.reshape(*dice.shape, len(tensor) * height, -1)
        return tensor.reshape(-1, tensor.shape[2]).T @ mixed

    return chosen, after


def _measure_amplitudes(carried: Array, sites: Sequence[_Site], rows: Array, dice: Array) -> _Step:
    first, *second = sites
    count, repeats = carried.shape[:2]
    joint = _through_first(carried, first)
    if second:
        joint = second[0].tensor.swapaxes(1, 2)[:, None] @ joint[:, :, None]
    bonds = joint.shape[-2:]
    joint = joint.reshape(count, repeats, rows[0, 0].size, -1)
    branches = rows.reshape(count, 1, rows.shape[1], -1) @ joint
    parts = branches.view(np.float32)
    chosen, chance = _choose(np.einsum("srkx,srkx->srk", parts, parts), dice)

    def after() -> Array:
        picked = branches[np.arange(count)[:, None], np.arange(repeats), chosen]
        return (picked / np.sqrt(chance)[:, :, None]).reshape(*dice.shape, *bonds)

    return chosen, after


def _through_first(carried: Array, site: _Site) -> Array:
    """Return `(settings, repeats, first copy's inputs, second bond, new first bond)`."""
    joint = carried.reshape(-1, carried.shape[3]) @ site.tensor
    return np.moveaxis(joint.reshape(len(joint), *carried.shape[:3], -1), 0, 2)


def _choose(weights: Array, dice: Array) -> tuple[Array, Array]:
    """Return a row for each shot, and its weight. Truncation can leave weights just below zero."""
    weights = weights.clip(0)
    ends = np.cumsum(np.moveaxis(weights, 2, 0), axis=0)
    if not (ends[-1] > 0).all():
        raise RuntimeError("The simulation gave probabilities that do not add up to 1.")
    chosen = (ends[:-1] <= dice * ends[-1]).sum(axis=0)
    count, repeats, _ = weights.shape
    return chosen, weights[np.arange(count)[:, None], np.arange(repeats), chosen]


def _write(bits: Array, detector: Detector, chosen: Array) -> None:
    byte, shift = divmod(detector.first_bit, 8)
    shifted = detector.outcomes << shift
    for further in range((int(shifted.max()).bit_length() + 7) // 8):
        bits[:, :, -1 - byte - further] |= (shifted >> 8 * further).astype(np.uint8)[chosen]
