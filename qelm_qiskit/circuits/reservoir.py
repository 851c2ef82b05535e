"""The fixed circuit that states are fed into."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.frozen import FrozenCircuit
from qelm_qiskit.circuits.matrices import has_branches
from qelm_qiskit.circuits.plain import plain_circuit
from qelm_qiskit.circuits.qpy_format import circuit_from_qpy, circuit_to_qpy
from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.support.checks import (
    MAX_MEASURED_BITS,
    Array,
    check_choice,
    check_integer,
    read_only,
)

MAX_INPUTS = 8
MAX_INJECTIONS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Reservoir:
    """One injection step, and how it is repeated and measured.

    Attributes:
        circuit: The step. Its lowest `num_inputs` qubits take the input. The others are the
            nodes, which start in zero and keep their state between injections. With one
            injection and `measure="all"` there may be none. Composite gates are written out
            and final measurements dropped. Reading this attribute gives a copy.
        num_inputs: Qubits in each input state.
        injections: How many copies of the input each shot uses.
        measure: `"nodes"`, as in the paper, or `"all"` to measure the input qubits too at the
            end. Nodes are the low bits of an outcome.
    """

    circuit: FrozenCircuit = FrozenCircuit()  # noqa: RUF009 (It is a descriptor.)
    _: KW_ONLY
    num_inputs: int = 1
    injections: int = 1
    measure: str = "all"

    def __post_init__(self) -> None:
        circuit = plain_circuit(vars(self)["circuit"])
        if "measure" in circuit.count_ops() or has_branches(circuit):
            raise ValueError(
                "circuit must have no measurements before its end and no classical control flow, "
                "got one that has. A reservoir is measured once, after its last injection."
            )
        if circuit.num_parameters:
            raise ValueError(
                f"circuit must have no free parameters, got {circuit.num_parameters}. "
                "Bind them with assign_parameters."
            )
        vars(self).update(
            circuit=circuit,
            num_inputs=check_integer("num_inputs", self.num_inputs, maximum=MAX_INPUTS),
            injections=check_integer("injections", self.injections, maximum=MAX_INJECTIONS),
        )
        check_choice("measure", self.measure, ("all", "nodes"))
        if self.num_nodes < (0 if self.measure == "all" and self.injections == 1 else 1):
            raise ValueError(
                f"circuit must have at least one node beside its {self.num_inputs} input "
                f"qubit(s), got {circuit.num_qubits} qubit(s) in all. Only one injection with "
                "measure='all' can do without nodes."
            )
        check_integer("The number of measured bits", self.num_bits, maximum=MAX_MEASURED_BITS)

    @property
    def num_qubits(self) -> int:
        """Input qubits and nodes together."""
        return vars(self)["circuit"].num_qubits

    @property
    def num_nodes(self) -> int:
        """Qubits that are never reset."""
        return self.num_qubits - self.num_inputs

    @property
    def measured_qubits(self) -> list[int]:
        """The qubit that gives each bit of an outcome, lowest bit first."""
        inputs = range(self.num_inputs if self.measure == "all" else 0)
        return [*range(self.num_inputs, self.num_qubits), *inputs]

    @property
    def num_bits(self) -> int:
        """Bits in an outcome."""
        return len(self.measured_qubits)

    @property
    def num_outcomes(self) -> int:
        """Columns in a dataset."""
        return 2**self.num_bits

    @property
    def settings(self) -> dict[str, int | str]:
        """The keyword arguments that built this reservoir."""
        return {name: getattr(self, name) for name in ("num_inputs", "injections", "measure")}

    @cached_property
    def fingerprint(self) -> str:
        """Text that is equal for reservoirs with the same gates and settings."""
        return "-".join([circuit_digest(self.circuit), *map(str, self.settings.values())])

    @cached_property
    def _qpy(self) -> Array:
        """The circuit as a file holds it. Every dataset of this reservoir shares these bytes."""
        return read_only(circuit_to_qpy(self.circuit))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reservoir) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return (
            f"<Reservoir: {self.num_inputs} input qubit(s), {self.num_nodes} node(s), "
            f"{self.injections} injection(s), {self.num_outcomes} outcomes>"
        )

    def save(self, path: PathLike) -> None:
        """Write the reservoir to an `.npz` file, atomically."""
        write_archive(path, "Reservoir", self.settings, {"circuit": self._qpy})

    @staticmethod
    def load(path: PathLike) -> "Reservoir":
        """Read a reservoir that `save` wrote."""
        with read_archive(path, "Reservoir") as (settings, arrays):
            del settings["version"]
            return Reservoir(circuit_from_qpy(arrays["circuit"]), **settings)
