"""What a run on a device would send and cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import PassManager

from qelm_qiskit.circuits.experiment import AnyReservoir, Inputs
from qelm_qiskit.data.provenance import Layout
from qelm_qiskit.hardware import limits
from qelm_qiskit.placement.placing import Copy, Placement
from qelm_qiskit.runners.account import remaining_seconds
from qelm_qiskit.runners.arrangement import Arrangement, arrange
from qelm_qiskit.runners.kinds import is_ibm
from qelm_qiskit.runners.options import Options, randomise, twirls_gates
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.resolve import resolve_device
from qelm_qiskit.runners.settings import DeviceSettings
from qelm_qiskit.support.checks import Array, check_shots, read_only

_FIGURES = (
    *("backend", "layout", "qubits", "copies", "depth", "two_qubit_gates", "routing_gates"),
    *("duration", "preparation_time", "node_t2", "shots", "jobs", "executions", "seconds"),
    *("calibration_rows", "calibration_shots", "calibration_executions", "calibration_seconds"),
    *("max_copies", "seconds_with_max_copies", "settings", "remaining_seconds"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A run as a device would get it. Print it for a summary. Times are in seconds.

    Attributes:
        backend: The device's name.
        pubs: Each circuit with its rows of values: those of the inputs, and last that of the
            calibration. A circuit holds all copies in the device's gates, on its physical qubits,
            with waits as delays. A simulation of the device runs the same gates and delays.
        options: The runtime options that differ from its defaults.
        job_shots: The shots that each job asks of every row and copy. With calibration, a job
            repeats some rows.
        job_seconds: The estimated device time of each job.
        remaining_seconds: What the instance had left of its quota, or None without a limit.
    """

    backend: str
    pubs: tuple[tuple[QuantumCircuit, Array], ...]
    options: Options
    job_shots: tuple[int, ...]
    job_seconds: tuple[float, ...]
    remaining_seconds: float | None
    _arranged: Arrangement

    @property
    def circuit(self) -> QuantumCircuit:
        """The circuit of the inputs; of a list of circuits, the first."""
        return self.pubs[0][0]

    @property
    def values(self) -> Array:
        """One row per input of `circuit`, and per setting of an array, as its parameters go."""
        return self.pubs[0][1]

    @property
    def _placement(self) -> Placement:
        return self._arranged.placements[0]

    @property
    def _all_copies(self) -> list[Copy]:
        return [copy for placement in self._arranged.placements for copy in placement.copies]

    @property
    def layout(self) -> Layout:
        """The reservoir's physical qubits, as `layout=` takes them."""
        return self._placement.layout

    @property
    def qubits(self) -> tuple[tuple[int, ...], ...]:
        """The physical qubits of each copy: inputs, nodes, and then ancillas."""
        return self._arranged.qubits

    @property
    def copies(self) -> int:
        """How many copies share the shots."""
        return len(self.qubits)

    @property
    def depth(self) -> int:
        """The depth of the deepest copy, without its delays."""
        return max(copy.unscheduled.depth() for copy in self._all_copies)

    @property
    def two_qubit_gates(self) -> int:
        """The two-qubit gates of one copy, over all injections."""
        return max(limits.count_two_qubit_gates(copy.circuit) for copy in self._all_copies)

    @property
    def routing_gates(self) -> int:
        """Those of `two_qubit_gates` that are there only because the device lacks some links."""
        return max(placement.routing_gates for placement in self._arranged.placements)

    @property
    def duration(self) -> float:
        """The length of one shot, leaving out any conditional branches."""
        return max(placement.duration for placement in self._arranged.placements)

    @property
    def preparation_time(self) -> float:
        """How long the nodes wait for each later input to be prepared, after its reset."""
        return self._placement.preparation_time

    @property
    def node_t2(self) -> float | None:
        """The shortest T2 of any node, or None if the device gives none."""
        return self._placement.node_t2

    @property
    def shots(self) -> int:
        """The shots that each state gets. Copies and twirling round them up."""
        runs = self._arranged.parts[0].repeats * (self.settings or 1)
        return self.copies * runs * self._shots_per_row

    @property
    def settings(self) -> int | None:
        """How many settings share the shots of each state, or None for a single reservoir."""
        settings = self._arranged.parts[0].settings
        return None if settings is None else settings.shape[1]

    @property
    def _shots_per_row(self) -> int:
        return sum(randomise(self.options, share)[1] for share in self.job_shots)

    @property
    def calibration_rows(self) -> int:
        """The number of calibration rows, or 0."""
        return len(self.pubs[-1][1]) if self._arranged.calibration else 0

    @property
    def calibration_shots(self) -> int:
        """The shots that each calibration row gets, over all copies."""
        repeats = self._arranged.parts[-1].repeats if self._arranged.calibration else 0
        return self.copies * repeats * self._shots_per_row

    @property
    def calibration_executions(self) -> int:
        """Calibration's part of `executions`."""
        return self.calibration_rows * self.calibration_shots // self.copies

    @property
    def calibration_seconds(self) -> float:
        """Calibration's part of `seconds`."""
        return self.calibration_executions * _seconds_per_execution(self._arranged)[-1]

    @property
    def jobs(self) -> int:
        """The number of jobs."""
        return len(self.job_shots)

    @property
    def executions(self) -> int:
        """How often the device runs a circuit, calibration included. This is what it bills."""
        return self._arranged.rows_per_job * self._shots_per_row

    @property
    def seconds(self) -> float:
        """The estimated device time of all jobs."""
        return sum(self.job_seconds)

    @property
    def max_copies(self) -> int:
        """How many copies `copies="max"` would run."""
        return self._placement.max_copies

    @property
    def seconds_with_max_copies(self) -> float:
        """The estimated device time with `copies="max"`."""
        return sum(_jobs(self._arranged.shared_among(self.max_copies))[1])

    def to_json(self) -> dict[str, Any]:
        """Return the figures as JSON values."""
        figures = {name: getattr(self, name) for name in _FIGURES}
        return {"states": self._arranged.request.rows, **figures}

    def __repr__(self) -> str:
        t2 = self.node_t2
        against = f", {self.duration / t2:.0%} of the nodes' shortest T2 ({_us(t2)})" if t2 else ""
        calibration = (
            f"{self.calibration_shots:,} shots for each of {self.calibration_rows:,} rows: "
            f"{self.calibration_executions / self.executions:.0%} of the executions, "
            f"about {self.calibration_seconds:,.1f} s"
        )
        settings = f", under {self.settings:,} settings each" if self.settings else ""
        lines = {
            "layout": f"{tuple(self.layout)}",
            "copies": f"{self.copies}, on {sum(map(len, self.qubits))} qubits with the ancillas",
            "circuit": f"depth {self.depth}, {self.two_qubit_gates} two-qubit gates per copy",
            "routing": f"{self.routing_gates} of those gates",
            "duration": _us(self.duration) + against,
            "preparation": f"{_us(self.preparation_time)} between injections, while nodes decay",
            "shots": f"{self.shots:,} for each of {self._arranged.request.rows:,} states{settings}",
            "calibration": calibration if self.calibration_rows else "none",
            "executions": f"{self.executions:,} in {self.jobs} job(s)",
            "device time": f"about {self.seconds:,.1f} s, and at most submit's max_seconds",
        }
        if (left := self.remaining_seconds) is not None:
            lines["quota"] = f"{left:,.0f} s left" + ", which is too little" * (left < self.seconds)
        if self.max_copies > self.copies:
            saving = f"about {self.seconds_with_max_copies:,.1f} s with {self.max_copies} copies"
            lines["copies='max'"] = saving
        rows = [f"  {name:<14}{text}" for name, text in lines.items()]
        return "\n".join([f"Plan for {self.backend}", *rows])


def plan(
    reservoir: AnyReservoir,
    states: Inputs,
    *,
    shots: int,
    backend: BackendV2 | str,
    calibration: bool | float | None = None,
    layout: Any = None,
    initial_layout: Any = None,
    pass_manager: PassManager | None = None,
    copies: int | str = 1,
    options: Any = None,
    reset: str | None = None,
) -> Plan:
    """Place and check a run, and estimate its cost. No job is sent.

    Args:
        reservoir: The reservoir, or a `ReservoirArray`.
        states: Input states, a `Preparation`, or a list of them.
        shots: Shots per state, over all copies.
        backend: An IBM device or a fake backend, or the name of either.
        calibration: As in `run`. By default a `Preparation` gets calibration rows.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        initial_layout: As in `run`, the physical qubits of your own circuit.
        pass_manager: As in `run`, transpiles your own circuit.
        copies: How many disjoint copies share the shots, or `"max"`.
        options: The runtime's sampler options, as a dictionary or `SamplerOptions`.
        reset: The device's instruction for a reset. The default is the one that `layout` was
            used with, or else the faster `"reset_2"` where the device has it. With `"none"`, the
            default on a device without a reset, each injection gets fresh qubits.

    Raises:
        ValueError: If the device or the service could not run it.
    """
    request = Request(reservoir, states, check_shots(shots), calibration)
    settings = DeviceSettings(
        layout=layout,
        initial_layout=initial_layout,
        pass_manager=pass_manager,
        copies=copies,
        reset=reset,
        options=options,
    )
    return plan_arranged(arrange(request, resolve_device(backend, settings)))


def plan_arranged(arranged: Arrangement) -> Plan:
    """Check and cost a run that has its qubits."""
    backend, options = arranged.runner.backend, arranged.runner.settings.options
    circuits, rewritten = [], []
    for placement in arranged.placements:
        circuits.append(placement.circuit())
        sent = circuit_to_send(placement, options) if twirls_gates(options) else circuits[-1]
        rewritten.append(limits.checked_as_sent(sent, options, backend, placement.chip))
    arranged = _within_one_job(arranged, circuits, rewritten)
    pubs = []
    for part, circuit in zip(arranged.parts, circuits, strict=True):
        pubs.append((circuit, read_only(part.values(circuit))))
        limits.check_angles(*pubs[-1])
    left = remaining_seconds(backend) if is_ibm(backend) else None
    return Plan(arranged.runner.name, tuple(pubs), options, *_jobs(arranged), left, arranged)


def _within_one_job(
    arranged: Arrangement, circuits: list[QuantumCircuit], rewritten: list[QuantumCircuit]
) -> Arrangement:
    """Give an array fewer settings until a job holds all rows, or refuse the run."""
    options, copies = arranged.runner.settings.options, len(arranged.qubits)
    most = limits.most_executions(max(_seconds_per_execution(arranged))) // randomise(options, 1)[1]
    if arranged.rows_per_job > most:
        arranged = arranged.shared_among(copies, most)
    while True:
        rows = [part.rows * part.repeats for part in arranged.parts]
        columns = [circuit.num_parameters for circuit in circuits]
        randomisations = max(randomise(options, share)[0] for share in set(_jobs(arranged)[0]))
        most = limits.most_rows([*zip(rewritten, columns, rows, strict=True)], randomisations)
        fewer = arranged.shared_among(copies, most) if sum(rows) > most else arranged
        if fewer.rows_per_job >= sum(rows):
            limits.check_job_size(sum(rows), most, randomisations)
            return arranged
        arranged = fewer


def circuit_to_send(placement: Placement, options: Options) -> QuantumCircuit:
    """Return the circuit for the sampler. Gate twirling needs it bare, and times it anew."""
    return placement.circuit(scheduled=not twirls_gates(options))


def _seconds_per_execution(arranged: Arrangement) -> list[float]:
    backend, options = arranged.runner.backend, arranged.runner.settings.options
    return [limits.seconds_per_execution(backend, p.duration, options) for p in arranged.placements]


def _jobs(arranged: Arrangement) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """Return the shots and the estimated seconds of each job."""
    assert arranged.shots is not None
    rows = [part.rows * part.repeats for part in arranged.parts]
    each = float(np.average(_seconds_per_execution(arranged), weights=rows))
    options = arranged.runner.settings.options
    shares = limits.split_shots(sum(rows), arranged.shots, each, options)
    return shares, limits.job_seconds(sum(rows), shares, each, options)


def _us(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us"
