"""Where a dataset came from, and whether two datasets came from the same measurement."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, Self

# Travels with a job whose rows are out of order, so that its raw result is never taken for counts.
SHUFFLED_MARK = "qelm_qiskit shuffled these rows"


class Layout(tuple[Any, ...]):
    """A tuple of the reservoir's physical qubits, or of one such tuple per copy.

    Attributes:
        preparation_time: The seconds for which the nodes wait, and decay, while each input is
            prepared. A run on this layout makes quicker inputs take as long.
        purified: Whether states were made with ancillas, as mixed ones are. A run on this layout
            then makes pure states in the same way, and so with the same noise.
    """

    preparation_time: float
    purified: bool

    def __new__(
        cls, qubits: Iterable[Any], preparation_time: float = 0.0, purified: bool = False
    ) -> Self:
        """Make a layout."""
        layout = super().__new__(cls, qubits)
        layout.preparation_time, layout.purified = preparation_time, purified
        return layout


@cache
def _versions() -> dict[str, str]:
    packages = ("qelm-qiskit", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy")
    return {package: metadata.version(package) for package in packages}


@dataclass(frozen=True)
class Provenance:
    """The record of a run.

    Attributes:
        reservoir: The reservoir's `fingerprint`.
        backend: The name of the backend or sampler, or `"ideal"`.
        layout: The physical qubit of each qubit of the reservoir circuit, or one such tuple per
            copy. None where there is no device.
        physical_gates: A digest of the reservoir's gates as the device ran them.
        details: What else is known, as JSON values: the reservoir's shape, the qubits that
            prepared the inputs, the reset error, job ids.
        versions: Package versions.
        time: When the run finished, in ISO 8601 and UTC.
    """

    reservoir: str
    backend: str
    layout: Layout | None = None
    physical_gates: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=lambda: dict(_versions()))
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON values."""
        return asdict(self)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Provenance":
        """Invert `to_json`."""
        layout = record["layout"]
        if layout is not None:
            qubits = (item if isinstance(item, int) else tuple(item) for item in layout)
            details = record["details"]
            purified = details.get("preparation") == "purified"
            layout = Layout(qubits, details.get("preparation_time", 0.0), purified)
        return cls(**{**record, "layout": layout})

    def difference(self, other: "Provenance") -> str | None:
        """Say how another run's measurement differs from this one's, or return None."""
        if other.reservoir != self.reservoir:
            return f"another reservoir ({other.reservoir}, not {self.reservoir})"
        if other._place() != self._place():
            return f"other physical qubits ({other._place()}, not {self._place()})"
        if other.physical_gates != self.physical_gates:
            return "other physical gates (the same reservoir, transpiled differently)"
        return None

    def _place(self) -> str:
        if self.layout is None:
            return "no device"
        # Pooled counts do not depend on the order of the copies.
        layout = self.layout if isinstance(self.layout[0], int) else tuple(sorted(self.layout))
        return f"{layout} on {self.backend}"
