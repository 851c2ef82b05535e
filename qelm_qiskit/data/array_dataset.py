"""The dataset of an array: single shots in place of a table of counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.shots import BlockRecord, Shots
from qelm_qiskit.support.checks import Array, frozen_copy


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ArrayDataset(Dataset):
    """A `Dataset` that keeps every shot, since estimates multiply the blocks within a shot.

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
        totals = single_shots.shots[:, None]
        super().__init__(totals, injections=single_shots.settings.shape[3], **details)
        vars(self).update(
            single_shots=single_shots,
            blocks=tuple(blocks),
            calibration=calibration,
            reset_errors=frozen_copy(reset_errors, float),
        )

    @property
    def num_inputs(self) -> int:
        """The qubits that the array took in."""
        return self.single_shots.settings.shape[4]
