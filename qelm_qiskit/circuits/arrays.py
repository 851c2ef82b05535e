"""Small reservoirs side by side, each on one or two qubits of a wide state."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qelm_qiskit.circuits.array_file import decode_blocks, encode_blocks
from qelm_qiskit.circuits.matrices import apply_blocks, circuit_blocks
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.shots import BlockRecord
from qelm_qiskit.quantum.polynomials import pauli_coordinates
from qelm_qiskit.quantum.settings import TURN_TO_Z
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import (
    Array,
    check_integer,
    check_size,
    check_type,
    describe,
    read_only,
)

MAX_ARRAY_INPUTS = 1000
# Random axes need more, for every Pauli of four qubits to meet its own a dozen times.
_SETTINGS, _SETTINGS_OF_RANDOM_AXES = 256, 1024


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ReservoirArray:
    """Reservoirs that share no qubit, so that their measurement is a tensor product.

    Before each injection, every input gets a random Pauli, which the readout undoes. Whatever a
    block's noise, it then only shrinks each Pauli's signal by a factor that calibration measures.
    With one injection, each input is also turned so that a chosen axis takes the place of Z.
    One such choice for all inputs is a setting.

    Args:
        blocks: Reservoirs of one or two inputs, all with one injection or all with two.
        last_steps: For each block, a circuit that replaces its own at the last injection, or None.
        inputs: For each block, which inputs it takes. By default they follow each other.
        bases: With one injection, Pauli labels such as `"XXZ"` for the settings to cycle through.
            An `I`, or the default, leaves the axis to chance.
        settings: About how many settings share the shots of each input state. The default is 1024
            for random axes, and otherwise 256.
    """

    blocks: tuple[Reservoir, ...]
    last_blocks: tuple[Reservoir, ...]
    inputs: tuple[tuple[int, ...], ...]
    bases: tuple[str, ...] | None
    settings: int

    def __init__(
        self,
        blocks: Sequence[Reservoir],
        *,
        last_steps: Sequence[QuantumCircuit | None] | None = None,
        inputs: Sequence[Sequence[int]] | None = None,
        bases: Sequence[str] | None = None,
        settings: int | None = None,
    ) -> None:
        blocks = _checked_blocks(blocks)
        sizes = [block.num_inputs for block in blocks]
        if inputs is None:
            inputs = [
                range(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)
            ]
        taken = tuple(tuple(check_integer("Each of inputs", q, 0) for q in own) for own in inputs)
        if [*map(len, taken)] != sizes or sorted(sum(taken, ())) != [*range(sum(sizes))]:
            raise ValueError(
                f"inputs must share 0 to {sum(sizes) - 1} among the blocks, got {describe(inputs)}."
            )
        if settings is None:
            random_axes = blocks[0].injections == 1 and bases is None
            settings = _SETTINGS_OF_RANDOM_AXES if random_axes else _SETTINGS
        vars(self).update(
            blocks=blocks,
            last_blocks=_last_blocks(blocks, last_steps),
            inputs=taken,
            bases=_checked_bases(bases, sum(sizes), blocks[0].injections),
            settings=check_integer("settings", settings, minimum=2),
        )

    @property
    def num_inputs(self) -> int:
        """Qubits in each input state."""
        return sum(map(len, self.inputs))

    @property
    def injections(self) -> int:
        """How many copies of the input each shot uses."""
        return self.blocks[0].injections

    @property
    def num_nodes(self) -> int:
        """The nodes of all blocks."""
        return sum(block.num_nodes for block in self.blocks)

    @property
    def num_qubits(self) -> int:
        """Inputs and nodes together."""
        return self.num_inputs + self.num_nodes

    @property
    def num_bits(self) -> int:
        """Bits in a shot. The first block gives the lowest."""
        return sum(block.num_bits for block in self.blocks)

    @property
    def nodes(self) -> list[range]:
        """The wires of each block's nodes. They follow the inputs, which are wires 0 and up."""
        ends = accumulate((block.num_nodes for block in self.blocks), initial=self.num_inputs)
        return [
            range(start, start + block.num_nodes)
            for start, block in zip(ends, self.blocks, strict=False)
        ]

    @cached_property
    def records(self) -> tuple[BlockRecord, ...]:
        """The blocks as a dataset describes them."""
        starts = accumulate((block.num_bits for block in self.blocks), initial=0)
        parts = zip(self.inputs, starts, self.blocks, self.last_blocks, strict=False)
        return tuple(BlockRecord(own, start, _response(*steps)) for own, start, *steps in parts)

    @cached_property
    def fingerprint(self) -> str:
        """Text that is equal for arrays with the same gates and arguments."""
        gates = [block.fingerprint for block in (*self.blocks, *self.last_blocks)]
        digest = hashlib.sha256(repr((gates, self.inputs, self.bases, self.settings)).encode())
        return f"{digest.hexdigest()[:16]}-{self.num_inputs}-{self.injections}-array"

    def draw_settings(self, rows: int, count: int, rng: np.random.Generator) -> Array:
        """Return settings for input rows, `(rows, count, injections, num_inputs)`."""
        codes = rng.integers(
            4, size=(rows, count, self.injections, self.num_inputs), dtype=np.uint8
        )
        if self.injections > 1:
            return codes
        turns = rng.integers(3, size=codes.shape, dtype=np.uint8)
        if self.bases:
            letters = np.array([[*map("IXYZ".index, reversed(basis))] for basis in self.bases])
            letters = letters[np.arange(count) % len(letters), None]
            turns = np.where(letters > 0, TURN_TO_Z[letters], turns)
        return 4 * turns + codes

    @property
    def calibration_period(self) -> int:
        """The fewest settings under which every block meets each of its states equally often."""
        return int(np.lcm.reduce([len(block.calibration_settings) for block in self.records]))

    def draw_calibration(self, count: int, rng: np.random.Generator) -> Array:
        """Return at least `count` settings for calibration, `(settings, injections, num_inputs)`.

        Every block meets each of its states equally often, in an order of its own.
        """
        period = self.calibration_period
        count = -(-max(count, 1) // period) * period
        codes = np.empty((count, self.injections, self.num_inputs), dtype=np.uint8)
        for block in self.records:
            cells = block.calibration_settings
            codes[:, :, block.inputs] = cells[rng.permutation(count) % len(cells)]
        # A further Z changes no state, and makes the rotations as varied as those of the inputs.
        return codes ^ 3 * rng.integers(2, size=codes.shape, dtype=np.uint8)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReservoirArray) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return (
            f"<ReservoirArray: {len(self.blocks)} block(s), {self.num_inputs} input qubit(s), "
            f"{self.num_nodes} node(s), {self.injections} injection(s)>"
        )

    def save(self, path: PathLike) -> None:
        """Write the array to an `.npz` file, atomically."""
        description, circuits = self._encoded
        write_archive(path, "ReservoirArray", description, {"circuits": circuits})

    @staticmethod
    def load(path: PathLike) -> "ReservoirArray":
        """Read an array that `save` wrote."""
        with read_archive(path, "ReservoirArray") as (description, arrays):
            return decode_array(description, arrays["circuits"])

    @cached_property
    def _encoded(self) -> tuple[dict[str, Any], Array]:
        description, circuits = encode_blocks([*self.blocks, *self.last_blocks])
        arguments = {name: getattr(self, name) for name in ("inputs", "bases", "settings")}
        return {**description, "arguments": arguments}, circuits


def decode_array(description: Mapping[str, Any], circuits: Array) -> ReservoirArray:
    """Return the array that a file or a recipe holds."""
    both = decode_blocks(description, circuits)
    blocks, last = both[: len(both) // 2], both[len(both) // 2 :]
    steps = {block: block.circuit for block in dict.fromkeys(last)}
    own = [None if a == b else steps[b] for a, b in zip(blocks, last, strict=True)]
    return ReservoirArray(blocks, last_steps=own, **description["arguments"])


def reservoir_array(
    num_inputs: int,
    *,
    injections: int = 1,
    block: Reservoir | None = None,
    bases: Sequence[str] | None = None,
    settings: int | None = None,
) -> ReservoirArray:
    """Return an array for a state of this many qubits.

    Args:
        num_inputs: Qubits in the state.
        injections: With 1, each qubit is measured directly, which is best for Paulis. With 2, its
            first copy moves into a node and meets the second in the Bell basis, for purities.
        block: Your own reservoir to repeat, in place of those. It brings its own injections.
        bases: As for `ReservoirArray`.
        settings: As for `ReservoirArray`.
    """
    num_inputs = check_integer("num_inputs", num_inputs, maximum=MAX_ARRAY_INPUTS)
    injections, last = check_integer("injections", injections, maximum=2), None
    if block is not None:
        if (
            num_inputs % check_type("block", block, Reservoir).num_inputs
            or injections > block.injections
        ):
            raise ValueError(
                f"block must fit {num_inputs} inputs and {injections} injection(s), got {block}."
            )
    elif injections == 1:
        block = Reservoir(QuantumCircuit(1))
    else:
        move, last = QuantumCircuit(2), QuantumCircuit(2)
        move.cx(0, 1)
        move.cx(1, 0)
        last.cx(0, 1)
        last.h(0)
        block = Reservoir(move, injections=2)
    count = num_inputs // block.num_inputs
    return ReservoirArray(
        [block] * count, last_steps=[last] * count, bases=bases, settings=settings
    )


def check_single(name: str, value: Any) -> Reservoir:
    """Return `value`, if it is one reservoir. An array has no single table of outcomes."""
    if isinstance(value, ReservoirArray):
        raise TypeError(
            f"{name} must be a single Reservoir here, got a ReservoirArray. Pass one of its "
            "blocks, such as array.blocks[0]."
        )
    return check_type(name, value, Reservoir)


def _checked_blocks(blocks: Any) -> tuple[Reservoir, ...]:
    if not isinstance(blocks, list | tuple) or not blocks:
        raise TypeError(f"blocks must be a list of reservoirs, got {describe(blocks)}.")
    for block in blocks:
        check_type("Each of blocks", block, Reservoir)
        if block.num_inputs > 2 or not 2 >= block.injections == blocks[0].injections:
            raise ValueError(
                "blocks must have one or two inputs each, and all one injection or all two, "
                f"got {block}."
            )
    check_integer("The number of inputs", sum(b.num_inputs for b in blocks), 1, MAX_ARRAY_INPUTS)
    return tuple(blocks)


def _last_blocks(blocks: tuple[Reservoir, ...], steps: Any) -> tuple[Reservoir, ...]:
    if steps is None:
        return blocks
    if not isinstance(steps, list | tuple) or len(steps) != len(blocks):
        raise ValueError(f"last_steps must list {len(blocks)} circuits, got {describe(steps)}.")
    made: dict[tuple[int, int], Reservoir] = {}
    for block, step in zip(blocks, steps, strict=True):
        if (id(block), id(step)) not in made:
            last = made[id(block), id(step)] = (
                block if step is None else replace(block, circuit=step)
            )
            if last.num_qubits != block.num_qubits:
                raise ValueError(
                    f"Each of last_steps must have its block's {block.num_qubits} qubits, "
                    f"got {last.num_qubits}."
                )
    return tuple(made[id(block), id(step)] for block, step in zip(blocks, steps, strict=True))


def _checked_bases(bases: Any, num_inputs: int, injections: int) -> tuple[str, ...] | None:
    if bases is None:
        return None
    listed = [bases] if isinstance(bases, str) else list(bases) if np.iterable(bases) else []
    spelled = all(
        isinstance(b, str) and len(b) == num_inputs and set(b) <= set("IXYZ") for b in listed
    )
    if injections > 1 or not listed or not spelled:
        raise ValueError(
            f"bases must list Pauli labels of {num_inputs} letters, and needs one injection, got "
            f"{describe(bases)} and {injections} injection(s)."
        )
    return tuple(listed)


@lru_cache(maxsize=64)
def _response(block: Reservoir, last: Reservoir) -> Array:
    """Send every basis state of a block's copies through it, the first copy as the low qubits."""
    inputs, nodes = 2**block.num_inputs, 2**block.num_nodes
    size = inputs**block.injections
    check_size("A block's measurement", 48 * nodes * inputs * size**2, "Use fewer nodes in it.")
    state = np.eye(nodes, 1)[:, None]  # Nodes, all that is thrown away, and the copies so far.
    for step in [block] * (block.injections - 1) + [last]:
        joint = np.einsum("nrc,ij->nirjc", state, np.eye(inputs, dtype=complex))
        vectors = apply_blocks(circuit_blocks(step.circuit), joint.reshape(1, nodes * inputs, -1))
        state = vectors.reshape(nodes, -1, inputs * state.shape[2])
    by_outcome = state.reshape(nodes, block.num_outcomes // nodes, -1, size).swapaxes(0, 1)
    isometry = by_outcome.reshape(block.num_outcomes, -1, size)
    return read_only(pauli_coordinates(dagger(isometry) @ isometry) / np.sqrt(size))
