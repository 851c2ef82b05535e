"""The dataset of an array: single shots in place of a table of counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.shots import BlockRecord, Shots, blocks_from_file, blocks_to_file
from qelm_qiskit.support.checks import (
    Array,
    check_entries,
    check_real_array,
    check_type,
    frozen_copy,
)

_DETAILS = ("states", "ids", "labels", "provenance", "tapped", "recipe")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ArrayDataset(Dataset):
    """A `Dataset` that keeps every shot, since estimates multiply the blocks within a shot.

    It has no `counts` or `frequencies`, whose table would have a column for each bit string.

    Args:
        single_shots: Those of the inputs.
        blocks: The blocks as they ran.
        calibration: The calibration's shots, as one row with many settings.
        reset_errors: `(copies, inputs)`: the chance that each input's reset left it in 1, as far
            as the backend tells.
        **details: `states`, `ids`, `labels`, `provenance`, `tapped` and `recipe`, as for `Dataset`.
    """

    single_shots: Shots
    blocks: tuple[BlockRecord, ...]
    calibration: Shots | None  # type: ignore[assignment]
    reset_errors: Array

    def __init__(
        self,
        single_shots: Shots,
        blocks: Sequence[BlockRecord],
        calibration: Shots | None,
        reset_errors: Array,
        **details: Any,
    ) -> None:
        if others := [name for name in details if name not in _DETAILS]:
            raise TypeError(f"An array's dataset takes {', '.join(_DETAILS)}, got {others[0]}.")
        copies = len(check_type("single_shots", single_shots, Shots).bits)
        _check_fits("single_shots", single_shots, blocks, copies)
        if calibration is not None:
            _check_fits(
                "calibration", check_type("calibration", calibration, Shots), blocks, copies
            )
        *_, injections, inputs = single_shots.settings.shape
        errors = check_real_array("reset_errors", reset_errors)
        check_entries("reset_errors", errors, (errors >= 0) & (errors <= 1), "from 0 to 1")
        if errors.shape != (copies, inputs):
            raise ValueError(
                f"reset_errors must have shape {(copies, inputs)}, got {errors.shape}."
            )
        super().__init__(single_shots.shots[:, None], injections=injections, **details)
        vars(self).update(
            single_shots=single_shots,
            blocks=tuple(blocks),
            calibration=calibration,
            reset_errors=frozen_copy(errors, float),
        )

    @property
    def num_inputs(self) -> int:
        """The qubits that the array took in."""
        return self.single_shots.settings.shape[4]

    def _refuse_table(self) -> NoReturn:
        raise ValueError(
            "An array's dataset has no table of counts, since each shot has a setting of its own. "
            "Read it with train and predict, keep it with save, or take the packed bits and "
            "settings from its single_shots."
        )

    counts = frequencies = num_outcomes = property(_refuse_table)

    def __repr__(self) -> str:
        source = f", from {self.provenance.backend}" if self.provenance else ""
        return (
            f"<ArrayDataset: {len(self)} rows, {self.num_inputs} qubits in {len(self.blocks)} "
            f"block(s), {self.shots[0]} shots under {self.single_shots.bits.shape[2]} "
            f"settings{source}>"
        )

    def _select(self, rows: Array, **changes: Any) -> "ArrayDataset":
        return self.replace(single_shots=self.single_shots[rows], **changes)

    def replace(self, **changes: Any) -> "ArrayDataset":
        """Return the same shots with other `states`, `labels` or `ids`."""
        names = ("single_shots", "blocks", "calibration", "reset_errors", *_DETAILS)
        return ArrayDataset(**{**{name: getattr(self, name) for name in names}, **changes})

    def _measured_to_file(self) -> tuple[dict[str, Any], dict[str, Any]]:
        header, arrays = blocks_to_file(self.blocks)
        for name, shots in (("single", self.single_shots), ("calibration", self.calibration)):
            if shots is not None:
                arrays |= {f"{name}_bits": shots.bits, f"{name}_settings": shots.settings}
        return header, {**arrays, "reset_errors": self.reset_errors}

    @classmethod
    def _with_measured(
        cls, header: Mapping[str, Any], arrays: Mapping[str, Array], **details: Any
    ) -> "ArrayDataset":
        def shots(name: str) -> Shots:
            return Shots(arrays[f"{name}_bits"], arrays[f"{name}_settings"])

        calibration = shots("calibration") if "calibration_bits" in arrays else None
        blocks = blocks_from_file(header, arrays)
        return cls(shots("single"), blocks, calibration, arrays["reset_errors"], **details)


def _check_fits(name: str, shots: Shots, blocks: Sequence[BlockRecord], copies: int) -> None:
    inputs = sum(len(block.inputs) for block in blocks)
    needed = (copies, blocks[0].injections, inputs, -(-blocks[-1].end_bit // 8))
    found = (len(shots.bits), *shots.settings.shape[3:], shots.bits.shape[4])
    if not np.array_equal(found, needed):
        raise ValueError(
            f"{name} must have {needed} copies, injections, inputs and bytes a shot, got {found}."
        )
