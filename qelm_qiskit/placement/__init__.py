"""The chip, layouts, transpiling and timing."""

from qelm_qiskit.placement.array_layouts import BlocksDoNotFitError

__all__ = ["BlocksDoNotFitError"]
