"""The experiment that makes a run's calibration rows."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.preparation import preparation_in_order
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.calibration import calibration_vectors
from qelm_qiskit.support.checks import Array


class CalibrationExperiment(Experiment):
    """One rotation for each input qubit, with angles of its own at each injection.

    Its `preparation` is that of the first injection. A row has no single state.

    Attributes:
        angles: The polar angle and the azimuth, `(rows, injections, num_inputs, 2)`.
    """

    def __init__(self, reservoir: Reservoir) -> None:
        width = reservoir.num_inputs
        x, y, z = np.moveaxis(calibration_vectors(width, reservoir.injections), -1, 0)
        self.angles = np.stack([np.arccos(z), np.arctan2(y, x)], axis=-1)
        self._parameters = ParameterVector("calibration", self.angles[0].size)
        rotations = QuantumCircuit(width)
        for qubit in range(width):
            rotations.ry(self._parameters[2 * qubit], qubit)
            rotations.rz(self._parameters[2 * qubit + 1], qubit)
        first = self.angles[:, 0].reshape(-1, 2 * width)
        super().__init__(reservoir, preparation_in_order(rotations, range(width), first))

    @property
    def states(self) -> None:
        """None, since the state changes from one injection to the next."""
        return None

    @property
    def preparation_kind(self) -> str:
        """`"calibration"`, since its circuit is not the user's own."""
        return "calibration"

    @property
    def kets(self) -> Array:
        """The state of each injection, `(rows, injections, 2**num_inputs)`."""
        polar, azimuth = np.moveaxis(self.angles, -1, 0)
        qubits = np.stack([np.cos(polar / 2), np.exp(1j * azimuth) * np.sin(polar / 2)], axis=-1)
        kets = qubits[:, :, 0]
        for higher in np.moveaxis(qubits, 2, 0)[1:]:
            kets = (higher[..., None] * kets[..., None, :]).reshape(*kets.shape[:2], -1)
        return kets

    def values(self, circuit: QuantumCircuit) -> Array:
        """Return one row of angles per calibration row, for the parameters of a circuit."""
        column = {parameter: index for index, parameter in enumerate(self._parameters)}
        return self.angles.reshape(len(self), -1)[:, [column[p] for p in circuit.parameters]]

    def source_at(self, injection: int, prepare: QuantumCircuit) -> QuantumCircuit:
        """Return the rotations with the parameters of this injection."""
        if not injection:
            return prepare
        size = self.angles[0, 0].size
        own = self._parameters[injection * size :][:size]
        return prepare.assign_parameters(dict(zip(self._parameters[:size], own, strict=True)))
