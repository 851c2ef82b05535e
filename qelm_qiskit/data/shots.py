"""Single shots of an array, packed, with the settings that they were taken under."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qelm_qiskit.quantum.settings import IMAGES
from qelm_qiskit.support.checks import Array, check_entries, frozen_copy


@dataclass(frozen=True, eq=False, repr=False)
class Shots:
    """Each row is measured under several settings, and each setting gets the same shots.

    Attributes:
        bits: `(copies, rows, settings, shots, bytes)`, packed as in a `BitArray`: bit 0 is the
            lowest of the last byte.
        settings: `(copies, rows, settings, injections, inputs)`: the code of each input's rotation.
    """

    bits: Array
    settings: Array

    def __post_init__(self) -> None:
        bits, settings = self.bits, self.settings
        if not (
            bits.ndim == settings.ndim == 5 and bits.shape[:3] == settings.shape[:3] and bits.size
        ):
            raise ValueError(
                "bits and settings must have five axes, of which the first three agree, got "
                f"shapes {bits.shape} and {settings.shape}."
            )
        check_entries("settings", settings, (settings >= 0) & (settings < 12), "codes from 0 to 11")
        vars(self).update(
            bits=frozen_copy(bits, np.uint8), settings=frozen_copy(settings, np.uint8)
        )

    @property
    def shots(self) -> Array:
        """The shots of each row, over all settings and copies."""
        return np.full(len(self), self.bits[:, 0, :, :, 0].size)

    def __len__(self) -> int:
        return self.bits.shape[1]

    def __getitem__(self, rows: Array | slice) -> "Shots":
        return Shots(self.bits[:, rows], self.settings[:, rows])

    def __repr__(self) -> str:
        settings = self.bits.shape[2]
        return f"<Shots: {len(self)} row(s) of {self.shots[0]} shots under {settings} settings>"


@dataclass(frozen=True, eq=False)
class BlockRecord:
    """What a readout needs to know of one block.

    Attributes:
        inputs: Its inputs, among those of the array.
        first_bit: Where its outcome begins among the bits of a shot.
        response: Its measurement without noise, `(outcomes, strings)`: probabilities are this
            times the expectation values of Pauli strings. Base-4 digit
            `injection * len(inputs) + input` of a string's index is that qubit's letter.
    """

    inputs: tuple[int, ...]
    first_bit: int
    response: Array

    @property
    def injections(self) -> int:
        """How many copies it takes in."""
        return self.response.shape[1].bit_length() // (2 * len(self.inputs))

    @property
    def end_bit(self) -> int:
        """Where the next block's outcome begins."""
        return self.first_bit + len(self.response).bit_length() - 1

    @cached_property
    def letters(self) -> Array:
        """Those of each string, `(strings, injections, inputs)`."""
        places = np.arange(self.injections * len(self.inputs)).reshape(self.injections, -1)
        return np.arange(4**places.size)[:, None, None] // 4**places % 4

    @cached_property
    def visible(self) -> Array:
        """Which strings the block responds to, of those with at most one axis on each input."""
        one_axis = (self.letters == 0) | (self.letters == self.letters.max(axis=1, keepdims=True))
        return one_axis.all(axis=(1, 2)) & (np.abs(self.response).max(axis=0) > 1e-9)

    @cached_property
    def calibration_settings(self) -> Array:
        """`(cells, injections, inputs)`: the settings that turn zeros into the states it needs.

        Each input takes every axis that is visible on it, with either sign at each injection.
        """
        count, cells = self.injections, np.zeros((1, self.injections, 0), dtype=np.uint8)
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
        for letters in self.letters[self.visible].transpose(2, 0, 1):
            turns = [turn for turn in range(3) if IMAGES[4 * turn, 3] in letters] or [0]
            own = np.concatenate([4 * turn + flips for turn in turns]).astype(np.uint8)
            cells = np.dstack([cells.repeat(len(own), axis=0), np.tile(own, (len(cells), 1))])
        return cells

    def outcomes(self, bits: Array) -> Array:
        """Return its outcome in each of some packed shots `(..., bytes)`."""
        size, (byte, shift) = len(self.response), divmod(self.first_bit, 8)
        kind = np.min_scalar_type((size - 1) << shift)
        value = bits[..., -1 - byte].astype(kind)
        for further in range(1, (shift + size.bit_length() + 6) // 8):
            value |= bits[..., -1 - byte - further].astype(kind) << 8 * further
        return value >> shift & (size - 1)


def blocks_to_file(blocks: Sequence[BlockRecord]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the blocks' entry in a file's header, and each of their responses once."""
    responses = {id(block.response): block.response for block in blocks}
    names = {key: f"response_{i}" for i, key in enumerate(responses)}
    listed = [(block.inputs, block.first_bit, names[id(block.response)]) for block in blocks]
    return {"blocks": listed}, {names[key]: response for key, response in responses.items()}


def blocks_from_file(
    header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[BlockRecord, ...]:
    """Invert `blocks_to_file`."""
    return tuple(BlockRecord(tuple(own), bit, arrays[name]) for own, bit, name in header["blocks"])
