"""A reservoir's one-qubit rotations as free angles, with derivatives by the adjoint method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from qelm_qiskit.circuits.matrices import Block, apply_blocks, apply_matrix, u_matrices
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.design.layers import Layers
from qelm_qiskit.quantum.states import dagger
from qelm_qiskit.support.checks import Array
from qelm_qiskit.theory.step import ground_state, tensor_product

_HALF = np.pi / 2
# Each rotation as a U gate: its three angles are offset + slopes @ parameters.
_AS_U_GATE = {
    "u": ([0, 0, 0], np.eye(3)),
    "u3": ([0, 0, 0], np.eye(3)),
    "u2": ([_HALF, 0, 0], np.eye(3)[:, 1:]),
    "u1": ([0, 0, 0], np.eye(3)[:, 2:]),
    "p": ([0, 0, 0], np.eye(3)[:, 2:]),
    "rz": ([0, 0, 0], np.eye(3)[:, 2:]),
    "ry": ([0, 0, 0], np.eye(3)[:, :1]),
    "rx": ([0, -_HALF, _HALF], np.eye(3)[:, :1]),
    "r": ([0, -_HALF, _HALF], np.array([[1, 0], [0, 1], [0, -1]])),
}


class TunableStep:
    """A reservoir's step as a function of the angles of its one-qubit rotations.

    Attributes:
        angles: The reservoir's own angles.
        sequence: That of its `Layers`.
    """

    def __init__(self, reservoir: Reservoir) -> None:
        self._reservoir = reservoir
        circuit = reservoir.circuit
        rotations = [gate for gate in circuit.data if gate.name in _AS_U_GATE]
        if not rotations:
            raise ValueError(
                f"reservoir must have one-qubit rotations to tune ({', '.join(_AS_U_GATE)}), "
                f"got only {', '.join(circuit.count_ops()) or 'an empty circuit'}."
            )
        self.angles = np.array([float(angle) for gate in rotations for angle in gate.params])
        self._offsets = np.array([_AS_U_GATE[gate.name][0] for gate in rotations], dtype=float)
        self._slopes = sparse.block_diag([_AS_U_GATE[gate.name][1] for gate in rotations], "csr")
        self._slopes_transposed = self._slopes.T
        self._layers = Layers(circuit, _AS_U_GATE)
        self.sequence = self._layers.sequence

    def reservoir(self, angles: Array) -> Reservoir:
        """Return the reservoir with these angles."""
        # Wrapping by a whole turn changes only a global phase.
        remaining = iter(((angles + np.pi) % (2 * np.pi) - np.pi).tolist())
        circuit = self._reservoir.circuit.copy_empty_like()
        for gate in self._reservoir.circuit.data:
            if gate.name in _AS_U_GATE:
                gate = gate.replace(params=[next(remaining) for _ in gate.params])
            circuit.append(gate)
        return replace(self._reservoir, circuit=circuit)

    def isometry(self, angles: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Send each basis state of all the inputs through the injections, as `Step.inject` does.

        Returns:
            The result `V`, and a function that takes a `G` of the same size to the gradient of
            `2 Re <G, V>` with respect to the angles.
        """
        euler = self._offsets + (self._slopes @ angles).reshape(-1, 3)
        matrices = u_matrices(*euler.T)
        layers, windows = self._layers.matrices(matrices), self._layers.windows
        node_size, input_size = 2**self._reservoir.num_nodes, 2**self._reservoir.num_inputs
        seen = []
        vectors = ground_state(node_size, 1)
        for _ in range(self._reservoir.injections):
            vectors = tensor_product(vectors.reshape(1, node_size, -1), np.eye(input_size)[None])
            for item in self.sequence:
                if isinstance(item, Block):
                    vectors = apply_blocks([item], vectors)
                else:
                    vectors = apply_matrix(layers[item], windows[item], vectors)
                    seen.append(vectors)

        def gradient(cotangent: Array) -> Array:
            overlaps, adjoints = np.zeros_like(layers), dagger(layers)
            after = reversed(seen)
            for _ in range(self._reservoir.injections):
                cotangent = cotangent.reshape(1, node_size * input_size, -1)
                for item in reversed(self.sequence):
                    if isinstance(item, Block):
                        cotangent = _apply_adjoint(item, cotangent)
                        continue
                    shape = (-1, layers.shape[-1], cotangent.shape[2] << windows[item][0])
                    outputs = next(after).reshape(shape).mT
                    overlaps[item] += (cotangent.reshape(shape).conj() @ outputs).sum(axis=0)
                    cotangent = apply_matrix(adjoints[item], windows[item], cotangent)
                cotangent = np.einsum(
                    "nici->nc", cotangent.reshape(node_size, input_size, -1, input_size)
                )
            # Changing a rotation g by dg applies dg g^dagger to its layer's output.
            by_entry = self._layers.partial_traces(overlaps) @ matrices.conj()
            weighted = by_entry * matrices
            by_angle = [
                (by_entry * u_matrices(euler[:, 0] + np.pi, *euler.T[1:])).sum(axis=(1, 2)) / 2,
                1j * weighted[:, 1, :].sum(axis=1),
                1j * weighted[:, :, 1].sum(axis=1),
            ]
            return self._slopes_transposed @ (2 * np.column_stack(by_angle).real.ravel())

        return vectors.reshape(1, node_size, -1), gradient


def _apply_adjoint(block: Block, cotangent: Array) -> Array:
    if len(block.kraus) == 1:
        return apply_matrix(dagger(block.kraus[0]), block.qubits, cotangent)
    branches = zip(dagger(block.kraus), np.split(cotangent, len(block.kraus), axis=2), strict=True)
    return np.sum([apply_matrix(matrix, block.qubits, part) for matrix, part in branches], axis=0)
