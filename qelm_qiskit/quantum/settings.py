"""Settings: the one-qubit rotations that come between the source and an array's blocks.

Code `4 * turn + frame` applies the Pauli I, X, Y or Z numbered `frame`, and then `turn` times the
rotation that takes Z to X, X to Y and Y to Z. Letters are numbered as frames are.
"""

import numpy as np

from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import read_only

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_TURN = (_PAULIS[0] - 1j * _PAULIS[1:].sum(axis=0)) / 2

UNITARIES = read_only(
    np.array(
        [np.linalg.matrix_power(_TURN, turn) @ frame for turn in range(3) for frame in _PAULIS]
    )
)
# `[code, b, a]`: how much of the Pauli b a setting makes of the Pauli a.
TRANSFERS = read_only(
    np.einsum("bij,cajk->cbaik", _PAULIS, UNITARIES[:, None] @ _PAULIS @ dagger(UNITARIES)[:, None])
    .trace(axis1=3, axis2=4)
    .real.round()
    / 2
)
# `[code, a]`: the Pauli that a setting turns the Pauli a into, and its sign.
IMAGES = read_only(np.abs(TRANSFERS).argmax(axis=1))
SIGNS = read_only(TRANSFERS.sum(axis=1).astype(np.int8))
# `[a]`: the turn that takes the Pauli a to Z.
TURN_TO_Z = read_only(np.array([0, 2, 1, 0], dtype=np.uint8))
