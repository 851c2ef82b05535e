"""An array's blocks as JSON values and bytes, as files hold them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.circuits.qpy_format import circuit_from_qpy
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.support.checks import Array, read_only


def encode_blocks(blocks: Sequence[Reservoir]) -> tuple[dict[str, Any], Array]:
    """Return a description, and the QPY bytes of the different circuits one after the other."""
    places = {block: place for place, block in enumerate(dict.fromkeys(blocks))}
    description = {
        "reservoirs": [block.settings for block in places],
        "bytes": [len(block._qpy) for block in places],
        "places": [places[block] for block in blocks],
    }
    return description, read_only(np.concatenate([block._qpy for block in places]))


def decode_blocks(description: Mapping[str, Any], encoded: Array) -> list[Reservoir]:
    """Invert `encode_blocks`."""
    circuits = np.split(encoded, np.cumsum(description["bytes"])[:-1])
    different = [
        Reservoir(circuit_from_qpy(circuit), **settings)
        for circuit, settings in zip(circuits, description["reservoirs"], strict=True)
    ]
    return [different[place] for place in description["places"]]
