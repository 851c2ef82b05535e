"""Reading rows out with the calibration that ran beside them."""

import numpy as np

from qelm_qiskit.data.calibration import Calibration
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.readout.linear import Rows
from qelm_qiskit.readout.methods import invert_calibration
from qelm_qiskit.support.checks import Array


def recalibrated_rows(method: str, data: Dataset, polynomials: Array, anchor: float) -> Rows:
    """Return the rows under the weights that their own calibration gives.

    With the copy on the chip as a part of the outcome, each copy gets the weights that its own
    calibration earns it. That fits more numbers, so where the calibration is too short for it, the
    copies are added up. The choice rests on the calibration and the anchor's shots alone.
    """
    calibration = data.calibration
    assert calibration is not None
    readings = [(calibration, data.frequencies)]
    if calibration.copy_counts is not None and data.copy_counts is not None:
        apart = Calibration(np.hstack([*calibration.copy_counts]), calibration.flips)
        readings.append((apart, np.hstack([*data.copy_counts]) / data.shots[:, None]))
    solvers = [invert_calibration(method, own, polynomials) for own, _ in readings]
    best = 0
    if len(solvers) > 1:
        best = int(np.argmin([solver.worst_over_guess(anchor).sum() for solver in solvers]))
    return Rows(solvers[best], anchor, readings[best][1], data.shots)
