"""Where a dataset came from, and whether two datasets came from the same measurement."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, NoReturn, Self

from qelm_qiskit import __version__
from qelm_qiskit.data.migrations import record_from_version_1
from qelm_qiskit.support.frozen import frozen, thawed

# Travels with a job whose rows are out of order, so that its raw result is never taken for counts.
SHUFFLED_MARK = "qelm_qiskit shuffled these rows"
TICK_SECONDS = 1e-8  # Delays are rounded to less than this.

# Older files lack these entries.
_LATER_ENTRIES = ("billed_seconds", "calibrated_at_run", "coherent_noise", "truncation")
# The entries of a stored record that are plain JSON values. Each is also a field of `Provenance`.
_PLAIN_ENTRIES = (
    *("reservoir", "num_inputs", "num_nodes", "injections", "measure"),
    *("backend", "backend_kind", "simulated", "noisy", "calibrated_at"),
    *("physical_gates", "ancillas", "node_t2", "reset", "reset_error", "options"),
    *("initial_layout", "pass_manager"),
    *("shots", "calibration", "seed", "executions", "estimated_seconds", "job_ids"),
    *("joined_runs", "versions", "time", *_LATER_ENTRIES),
)
_PREPARATION_ENTRIES = ("kind", "digest", "error", "seconds")


class Layout(tuple[Any, ...]):
    """A tuple of the reservoir's physical qubits, or of one such tuple per copy.

    Like any tuple, it equals another that has the same qubits.

    Attributes:
        preparation_time: The seconds for which the nodes wait, and decay, while each input is
            prepared. A run on this layout makes quicker inputs take as long.
        purified: Whether states were made with ancillas, as mixed ones are. A run on this layout
            then makes pure states in the same way, and so with the same noise.
        reset: The device's instruction for a reset, which a run on this layout then uses too.
            None leaves the choice to the run.
    """

    preparation_time: float
    purified: bool
    reset: str | None

    def __new__(
        cls,
        qubits: Iterable[Any],
        preparation_time: float = 0.0,
        purified: bool = False,
        reset: str | None = None,
    ) -> Self:
        """Make a layout."""
        layout = super().__new__(cls, frozen(tuple(qubits)))
        vars(layout).update(preparation_time=preparation_time, purified=purified, reset=reset)
        return layout

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A Layout is frozen. Make a new one to change its {name}.")

    def __repr__(self) -> str:
        held = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"Layout({tuple(self)}{held})"


def now() -> str:
    """Return the time as a record holds it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def _versions() -> dict[str, str]:
    packages = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy")
    return {"qelm-qiskit": __version__, **{name: metadata.version(name) for name in packages}}


@dataclass(frozen=True)
class PreparationRecord:
    """How a run made its inputs.

    Attributes:
        kind: `"own"` for your circuits, and `"purified"` or `"pure"` for given states made with
            or without ancillas. None where an old file does not tell.
        digest: Identifies your circuits and the qubits that they feed in, whatever their values.
        error: The summed error rates of the gates that prepare one input; of several circuits,
            the largest. None where unknown.
        seconds: How long the nodes wait for each later input.
    """

    kind: str | None = None
    digest: str | None = None
    error: float | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Provenance:
    """The record of a run. What does not apply to it, or is not known, is None.

    Attributes:
        reservoir: The reservoir's `fingerprint`.
        backend: The name of the backend or sampler, or `"ideal"`.
        layout: The physical qubit of each qubit of the reservoir circuit, or one such tuple per
            copy.
        physical_gates: A digest of the reservoir's gates as the device ran them.
        num_inputs: The reservoir's input qubits.
        num_nodes: Its nodes.
        injections: Its injections.
        measure: Which of its qubits were measured.
        backend_kind: `"ideal"`, `"aer"`, `"snapshot"`, `"sampler"` or `"ibm"`.
        simulated: Whether the counts come from a simulation.
        noisy: Whether there may have been noise other than that of the shots.
        calibrated_at: When the device's error rates were measured.
        preparation: How the inputs were made.
        ancillas: For each copy, the other physical qubits that prepared the inputs.
        node_t2: The shortest T2 of any node, in seconds.
        reset: The device's instruction for a reset.
        reset_error: The simulated chance that a reset fails, or `"readout error"` for that of
            each qubit.
        coherent_noise: The size of simulated detuning and static ZZ, in hertz.
        truncation: For a simulated array, the share of a state's squared norm that was dropped to
            keep its bonds small: summed over the state, and the largest of any row.
        options: The runtime's sampler options that differ from its defaults.
        initial_layout: The physical qubits that you chose for your circuit.
        pass_manager: Whether your own pass manager transpiled it.
        shots: The shots asked for each input.
        calibration: Calibration's share of the executions as asked for, True for the default
            share, or False if the run had none.
        seed: The seed as given, or the state in which a generator was given.
        executions: How often the whole run executed a circuit, calibration included.
        estimated_seconds: The plan's estimate of the device time.
        billed_seconds: What IBM charged for all jobs, failed ones included, once it has said.
        calibrated_at_run: The dates of the device's error rates while the jobs ran.
        job_ids: The jobs whose shots the dataset holds.
        joined_runs: For a join of datasets, a digest of each run in it.
        knows_delay_units: False for a record from format version 1, whose digests leave them out.
        versions: Package versions.
        time: When the run finished, in ISO 8601 and UTC.
    """

    reservoir: str
    backend: str
    layout: Layout | None = None
    physical_gates: str | None = None
    _: KW_ONLY
    num_inputs: int | None = None
    num_nodes: int | None = None
    injections: int | None = None
    measure: str | None = None
    backend_kind: str | None = None
    simulated: bool | None = None
    noisy: bool = False
    calibrated_at: str | None = None
    preparation: PreparationRecord = PreparationRecord()
    ancillas: tuple[tuple[int, ...], ...] | None = None
    node_t2: float | None = None
    reset: str | None = None
    reset_error: float | str | None = None
    coherent_noise: float | None = None
    truncation: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    initial_layout: tuple[int, ...] | None = None
    pass_manager: bool = False
    shots: int | None = None
    calibration: bool | float = False
    seed: int | Mapping[str, Any] | None = None
    executions: int | None = None
    estimated_seconds: float | None = None
    billed_seconds: float | None = None
    calibrated_at_run: tuple[str, ...] | None = None
    job_ids: tuple[str, ...] | None = None
    joined_runs: tuple[str, ...] | None = None
    knows_delay_units: bool = True
    versions: Mapping[str, str] = field(default_factory=_versions)
    time: str = field(default_factory=now)

    def __post_init__(self) -> None:
        vars(self).update({name: frozen(getattr(self, name)) for name in _PLAIN_ENTRIES})

    @property
    def details(self) -> dict[str, Any]:
        """The known facts as a flat dictionary of JSON values. Changing it changes nothing."""
        facts = {name: thawed(getattr(self, name)) for name in _PLAIN_ENTRIES}
        facts.update(
            preparation=self.preparation.kind,
            preparation_error=self.preparation.error,
            preparation_time=self.preparation.seconds,
        )
        return {name: value for name, value in facts.items() if value is not None}

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON values."""
        layout = self.layout
        return {
            **{name: thawed(getattr(self, name)) for name in _PLAIN_ENTRIES},
            "preparation": {name: getattr(self.preparation, name) for name in _PREPARATION_ENTRIES},
            "knows_delay_units": self.knows_delay_units,
            "layout": layout and thawed(layout),
            "layout_settings": layout and dict(vars(layout)),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Provenance":
        """Invert `to_json`. A record of format version 1 is known by its entry `details`."""
        if "details" in record:
            record = record_from_version_1(record)
        record = {**dict.fromkeys(_LATER_ENTRIES), **record}
        made = PreparationRecord(*(record["preparation"][name] for name in _PREPARATION_ENTRIES))
        settings = {"reset": record["reset"] or "reset", **(record["layout_settings"] or {})}
        return cls(
            **{name: record[name] for name in _PLAIN_ENTRIES},
            preparation=made,
            knows_delay_units=record.get("knows_delay_units", True),
            layout=record["layout"] and Layout(record["layout"], **settings),
        )

    def comparable(self, digest: str) -> str:
        """Return a fingerprint or a circuit's digest as this record would have spelled it."""
        return digest if self.knows_delay_units else re.sub(r"@\w+", "", digest)

    def difference(self, other: "Provenance") -> str | None:
        """Say how another run's measurement differs from this one's, or return None."""
        if self.comparable(other.reservoir) != other.comparable(self.reservoir):
            return f"another reservoir ({other.reservoir}, not {self.reservoir})"
        if other._place() != self._place():
            return f"other physical qubits ({other._place()}, not {self._place()})"
        if other.physical_gates != self.physical_gates:
            if self.reset and other.reset and other.reset != self.reset:
                return f"other physical gates (reset={other.reset!r}, not {self.reset!r})"
            return "other physical gates (the same reservoir, transpiled differently)"
        return None

    def _place(self) -> str:
        if self.layout is None:
            return "no device"
        # Pooled counts do not depend on the order of the copies.
        qubits = self.layout if isinstance(self.layout[0], int) else sorted(self.layout)
        return f"{tuple(qubits)} on {self.backend}"
