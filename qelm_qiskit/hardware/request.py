"""What a caller asks for, and whether a folder holds that same experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.hardware.folder import Folder
from qelm_qiskit.hardware.options import Options
from qelm_qiskit.simulation.backends import is_ibm
from qelm_qiskit.support.checks import Array, Seed, describe, make_rng

_TICK_SECONDS = 1e-8  # Delays are rounded to less than this.


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `submit` that define an experiment. None depends on a calibration."""

    experiment: Experiment
    backend: BackendV2
    shots: int
    seed: Seed
    layout: Any
    copies: int | str
    options: Options
    reset: str
    reset_error: float | None
    labels: Mapping[str, Array]

    def to_json(self) -> dict[str, Any]:
        """Return all but the arrays and the layout, as JSON values."""
        # A generator moves on with each use, so it cannot name an experiment.
        named = self.seed is not None and not isinstance(self.seed, np.random.Generator)
        return {
            "simulated": not is_ibm(self.backend),
            "backend": self.backend.name,
            "reservoir": self.experiment.reservoir.fingerprint,
            "preparation": self._preparation_digest(),
            "shots": self.shots,
            "options": self.options,
            "reset": self.reset,
            "reset_error": self.reset_error,
            "labels": list(self.labels),
            "copies": np.asarray(self.copies).tolist(),
            "seed": make_rng(self.seed).bytes(8).hex() if named else None,
        }

    def arrays(self) -> dict[str, Array | None]:
        """Return the states where they are known, the values of a `Preparation`, and labels."""
        inputs = self.experiment.inputs
        values = inputs.values if isinstance(inputs, Preparation) else None
        labels = {f"label_{i}": column for i, column in enumerate(self.labels.values())}
        return {"states": self.experiment.states, "preparation_values": values, **labels}

    def check_same(self, folder: Folder) -> None:
        """Refuse a folder that holds another experiment."""
        if difference := self._difference(folder):
            raise ValueError(
                f"folder must be new or hold this same experiment, but {str(folder.path)!r} "
                f"holds {difference}. Choose another folder, or get that run with collect."
            )

    def _difference(self, folder: Folder) -> str | None:
        asked, stored = self.to_json(), folder.header["request"]
        if asked["simulated"] != stored["simulated"]:
            return f"a {'simulation of' if folder.simulated else 'run on'} {stored['backend']}"
        for name in ("backend", "reservoir", "shots", "options", "reset", "reset_error", "labels"):
            if asked[name] != stored[name]:
                return f"one with {name} {stored[name]!r}, not {asked[name]!r}"
        arrays = self.arrays().items()
        same = all(_close(array, folder.arrays.get(name)) for name, array in arrays)
        if not same or asked["preparation"] != stored["preparation"]:
            return "one with other states or labels"
        if asked["seed"] not in (None, stored["seed"]):
            return "one with another seed"
        layout: Any = folder.provenance.layout
        layouts = np.atleast_2d(layout)
        if self.layout is not None and not np.array_equal(np.atleast_2d(self.layout), layouts):
            return f"one with layout {layout}, not {describe(self.layout)}"
        if getattr(self.layout, "preparation_time", 0) > layout.preparation_time + _TICK_SECONDS:
            return "one whose inputs are prepared sooner than this layout asks"
        purified = getattr(self.layout, "purified", False)
        if purified and folder.provenance.details.get("preparation") == "pure":
            return "one whose states are prepared without the ancillas that this layout asks for"
        implied = (1, "max") if self.layout is not None else ("max",) * (stored["copies"] == "max")
        if asked["copies"] not in (len(layouts), *implied):
            return f"one with {len(layouts)} copies, not {self.copies!r}"
        return None

    def _preparation_digest(self) -> str | None:
        inputs = self.experiment.inputs
        if not isinstance(inputs, Preparation):
            return None
        rows = inputs.values[[0, len(inputs) // 2, -1]]
        digests = [circuit_digest(inputs.circuit.assign_parameters(row)) for row in rows]
        return "-".join([*digests, *map(str, inputs.qubits)])


def _close(ours: Array | None, theirs: Array | None) -> bool:
    """Compare within rounding, since another machine may draw the same states a little apart."""
    if ours is None or theirs is None:
        return ours is theirs
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, 1e-10, equal_nan=True)
