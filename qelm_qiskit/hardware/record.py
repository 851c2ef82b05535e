"""What a run records, and the dataset that it returns."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.simulation.backends import is_snapshot
from qelm_qiskit.support.checks import Array

if TYPE_CHECKING:
    from qelm_qiskit.placement.placing import Placement


def describe_run(
    experiment: Experiment, backend: str, placement: "Placement | None" = None, **details: Any
) -> Provenance:
    """Return the provenance of a run, with any further JSON values among its details."""
    reservoir = experiment.reservoir
    details = {**reservoir.settings, "num_nodes": reservoir.num_nodes, **details}
    if placement is None:
        return Provenance(reservoir.fingerprint, backend, details=details)
    details["ancillas"] = [list(copy.qubits[reservoir.num_qubits :]) for copy in placement.copies]
    details.update(
        preparation=placement.experiment.preparation_kind,
        preparation_error=float(np.mean([copy.preparation_error for copy in placement.copies])),
        preparation_time=placement.preparation_time,
        node_t2=placement.node_t2,
    )
    return Provenance(
        reservoir.fingerprint, backend, placement.layout, placement.physical_gates, details
    )


def simulation_details(backend: object, reset_error: float | None) -> dict[str, Any]:
    """Return what a run on Aer adds to the record."""
    default = "readout error" if is_snapshot(backend) else 0.0
    return {"reset_error": default if reset_error is None else reset_error}


def now() -> str:
    """Return the time as a record holds it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def pool_copies(
    tables: Sequence[Array], states: Array | None, injections: int, provenance: Provenance
) -> Dataset:
    """Join the counts, or the exact probabilities, of each copy into one dataset."""
    details: dict[str, Any] = {"injections": injections, "provenance": provenance}
    single = len(tables) == 1
    if tables[0].dtype.kind == "f":
        mean = tables[0] if single else np.mean(tables, axis=0)
        return Dataset.from_probabilities(mean, states, **details)
    if single:
        return Dataset(tables[0], states, **details)
    return Dataset(np.sum(tables, axis=0), states, copy_counts=np.stack(tables), **details)
