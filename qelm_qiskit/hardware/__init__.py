"""Runs on IBM devices, in steps that can be interrupted. The IBM runtime loads only when needed."""

from qelm_qiskit.hardware.collecting import cancel, collect, status
from qelm_qiskit.hardware.dry_runs import DryRun, dry_run
from qelm_qiskit.hardware.ledger import JobStatus
from qelm_qiskit.hardware.planning import Plan, plan
from qelm_qiskit.hardware.submitting import submit

__all__ = [
    "DryRun",
    "JobStatus",
    "Plan",
    "cancel",
    "collect",
    "dry_run",
    "plan",
    "status",
    "submit",
]
