"""What a run on a device would send and cost."""

from dataclasses import dataclass
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.experiment import Experiment, Inputs
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.counts import check_counts_size
from qelm_qiskit.data.provenance import Layout
from qelm_qiskit.hardware import limits
from qelm_qiskit.hardware.account import resolve_device
from qelm_qiskit.hardware.options import (
    Options,
    as_rewritten,
    check_options,
    randomise,
    twirls_gates,
)
from qelm_qiskit.placement.placing import Placement, place
from qelm_qiskit.support.checks import Array, check_shots, read_only

_FIGURES = (
    *("backend", "layout", "qubits", "copies", "depth", "two_qubit_gates", "duration"),
    *("preparation_time", "node_t2", "shots", "jobs", "executions", "seconds"),
    *("max_copies", "seconds_with_max_copies"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A run as a device would get it. Print it for a summary. Times are in seconds.

    Attributes:
        backend: The device's name.
        circuit: All copies in the device's gates, on its physical qubits, with waits as delays.
            A simulation of the device runs the same gates and delays.
        values: One row per state, in the order of `circuit.parameters`.
        options: The runtime options that differ from its defaults.
        job_shots: The shots that each job asks of every state and copy.
        job_seconds: The estimated device time of each job.
    """

    backend: str
    circuit: QuantumCircuit
    values: Array
    options: Options
    job_shots: tuple[int, ...]
    job_seconds: tuple[float, ...]
    _placement: Placement
    _wanted_shots: int
    _seconds_per_execution: float

    @property
    def layout(self) -> Layout:
        """The reservoir's physical qubits, as `layout=` takes them."""
        return self._placement.layout

    @property
    def qubits(self) -> tuple[tuple[int, ...], ...]:
        """The physical qubits of each copy: inputs, nodes, and then ancillas."""
        return tuple(copy.qubits for copy in self._placement.copies)

    @property
    def copies(self) -> int:
        """How many copies share the shots."""
        return len(self.qubits)

    @property
    def depth(self) -> int:
        """The depth of the deepest copy, without its delays."""
        return max(copy.unscheduled.depth() for copy in self._placement.copies)

    @property
    def two_qubit_gates(self) -> int:
        """The two-qubit gates of one copy, over all injections."""
        return max(limits.count_two_qubit_gates(copy.circuit) for copy in self._placement.copies)

    @property
    def duration(self) -> float:
        """The length of one shot, leaving out any conditional branches."""
        return self._placement.duration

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
        return self.copies * sum(randomise(self.options, share)[1] for share in self.job_shots)

    @property
    def jobs(self) -> int:
        """The number of jobs."""
        return len(self.job_shots)

    @property
    def executions(self) -> int:
        """How often the device runs the circuit, which is what it bills."""
        return len(self.values) * self.shots // self.copies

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
        rows, settings = len(self.values), (self._seconds_per_execution, self.options)
        shares = limits.split_shots(rows, -(-self._wanted_shots // self.max_copies), *settings)
        return sum(limits.job_seconds(rows, shares, *settings))

    def to_json(self) -> dict[str, Any]:
        """Return the figures as JSON values."""
        return {"states": len(self.values), **{name: getattr(self, name) for name in _FIGURES}}

    def __repr__(self) -> str:
        t2 = self.node_t2
        against = f", {self.duration / t2:.0%} of the nodes' shortest T2 ({_us(t2)})" if t2 else ""
        lines = {
            "layout": f"{self.layout}",
            "copies": f"{self.copies}, on {sum(map(len, self.qubits))} qubits with the ancillas",
            "circuit": f"depth {self.depth}, {self.two_qubit_gates} two-qubit gates per copy",
            "duration": _us(self.duration) + against,
            "preparation": f"{_us(self.preparation_time)} between injections, while nodes decay",
            "shots": f"{self.shots:,} for each of {len(self.values):,} states",
            "executions": f"{self.executions:,} in {self.jobs} job(s)",
            "device time": f"about {self.seconds:,.1f} s",
        }
        if self.max_copies > self.copies:
            saving = f"about {self.seconds_with_max_copies:,.1f} s with {self.max_copies} copies"
            lines["copies='max'"] = saving
        rows = [f"  {name:<14}{text}" for name, text in lines.items()]
        return "\n".join([f"Plan for {self.backend}", *rows])


def plan(
    reservoir: Reservoir,
    states: Inputs,
    *,
    shots: int,
    backend: BackendV2 | str,
    layout: Any = None,
    copies: int | str = 1,
    options: Any = None,
    reset: str = "reset",
) -> Plan:
    """Place and check a run, and estimate its cost. No job is sent.

    Args:
        reservoir: The reservoir.
        states: Input states, or a `Preparation`.
        shots: Shots per state, over all copies.
        backend: An IBM device or a fake backend, or the name of either.
        layout: Physical qubits for the inputs and then the nodes, such as `data.layout`. The
            default takes the best by the device's calibration.
        copies: How many disjoint copies share the shots, or `"max"`.
        options: The runtime's sampler options, as a dictionary or `SamplerOptions`.
        reset: The device's instruction for a reset, such as `"reset_2"` where it has one.

    Raises:
        ValueError: If the device or the service could not run it.
    """
    experiment, shots = Experiment(reservoir, states), check_shots(shots)
    checked, device = check_options(options), resolve_device(backend)
    placement = place(experiment, device, sendable_layout(layout, checked), copies, reset)
    return plan_placed(placement, device, shots, checked)


def sendable_layout(layout: Any, options: Options) -> Any:
    """Drop a layout's timing under gate twirling, which takes no delays."""
    if isinstance(layout, Layout) and twirls_gates(options):
        return Layout(layout, purified=layout.purified)
    return layout


def plan_placed(placement: Placement, backend: BackendV2, shots: int, options: Options) -> Plan:
    """Plan an experiment that has its qubits."""
    experiment, circuit = placement.experiment, placement.circuit()
    check_counts_size(len(experiment) * len(placement.copies), experiment.reservoir.num_bits)
    values = read_only(experiment.values(circuit))
    limits.check_runs_on(circuit, backend)
    limits.check_angles(circuit, values)
    each = limits.seconds_per_execution(backend, placement.duration, options)
    shares = limits.split_shots(len(values), placement.shots_per_copy(shots), each, options)
    rewritten = as_rewritten(circuit_to_send(placement, options), values, options, backend)
    limits.check_job_size(rewritten, values, max(randomise(options, n)[0] for n in set(shares)))
    seconds = limits.job_seconds(len(values), shares, each, options)
    return Plan(backend.name, circuit, values, options, shares, seconds, placement, shots, each)


def circuit_to_send(placement: Placement, options: Options) -> QuantumCircuit:
    """Return the circuit for the sampler. Gate twirling needs it bare, and times it anew."""
    return placement.circuit(scheduled=not twirls_gates(options))


def _us(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us"
