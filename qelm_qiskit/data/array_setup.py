"""What is known of an array's run before it starts, and gives its bits their meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qelm_qiskit.data.array_dataset import ArrayDataset
from qelm_qiskit.data.pooling import Tables
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.data.shots import BlockRecord, Shots, blocks_from_file, blocks_to_file
from qelm_qiskit.support.checks import Array


@dataclass(frozen=True, eq=False)
class ArraySetup:
    """The blocks and settings of a run.

    Attributes:
        blocks: The blocks as they run.
        settings: `(rows, count, injections, inputs)` for each circuit, the calibration's last.
        reset_errors: `(copies, inputs)`: the chance that each input's reset leaves it in 1.
    """

    blocks: tuple[BlockRecord, ...]
    settings: tuple[Array, ...]
    reset_errors: Array

    def dataset(self, bits: Tables, provenance: Provenance | None, **known: Any) -> ArrayDataset:
        """Return the dataset of each circuit's packed bits, `(copies, PUB rows, shots, bytes)`."""
        inputs = _shots(with_equal_shots(bits[:-1]), np.concatenate(self.settings[:-1]))
        calibration = _shots(np.asarray(bits[-1]), self.settings[-1])
        executions = int(inputs.shots.sum() + calibration.shots.sum()) // len(inputs.bits)
        record = provenance and replace(provenance, executions=executions)
        return ArrayDataset(
            inputs, self.blocks, calibration, self.reset_errors, provenance=record, **known
        )

    def to_file(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return its entries in a file's header, and its arrays."""
        header, arrays = blocks_to_file(self.blocks)
        arrays |= {f"settings_{i}": codes for i, codes in enumerate(self.settings)}
        header["settings"] = len(self.settings)
        return header, {**arrays, "reset_errors": self.reset_errors}

    @classmethod
    def from_file(
        cls, header: Mapping[str, Any], arrays: Mapping[str, Array]
    ) -> "ArraySetup | None":
        """Invert `to_file`, or return None if the file is not that of an array."""
        if "blocks" not in header:
            return None
        settings = tuple(arrays[f"settings_{i}"] for i in range(header["settings"]))
        return cls(blocks_from_file(header, arrays), settings, arrays["reset_errors"])


def with_equal_shots(bits: Sequence[Any]) -> Array:
    """Join the rows of `(copies, rows, shots, bytes)` arrays, with the shots that all rows have."""
    parts = [np.asarray(each) for each in bits]
    fewest = min(part.shape[2] for part in parts)
    return np.concatenate([part[:, :, :fewest] for part in parts], axis=1)


def _shots(bits: Array, settings: Array) -> Shots:
    by_row = bits.reshape(len(bits), *settings.shape[:2], *bits.shape[2:])
    return Shots(by_row, np.broadcast_to(settings, (len(bits), *settings.shape)))
