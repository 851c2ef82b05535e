"""scikit-learn estimators for classical data."""

from qelm_qiskit.estimators.features import ReservoirFeatures
from qelm_qiskit.estimators.models import QELMClassifier, QELMRegressor

__all__ = ["QELMClassifier", "QELMRegressor", "ReservoirFeatures"]
