"""Experiments without resets, in which each injection has a copy of the source to itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qelm_qiskit.circuits.classical import append_with_fresh_bits
from qelm_qiskit.circuits.wiring import OUTCOME_REGISTER
from qelm_qiskit.placement.footprint import Footprint
from qelm_qiskit.placement.sources import Draft, Source


def side_by_side(
    source: Source,
    count: int,
    source_at: Callable[[int, QuantumCircuit], QuantumCircuit] | None = None,
) -> Source:
    """Return several copies of a source as one. Qubits that the user chose go to the first.

    `source_at` gives a draft's gates for each copy, where the copies differ.
    """
    if count == 1:
        return source

    def repeated(draft: Draft) -> Draft:
        width = draft.circuit.num_qubits
        circuit = QuantumCircuit(count * width)
        for copy in range(count):
            part = source_at(copy, draft.circuit) if source_at else draft.circuit
            append_with_fresh_bits(circuit, part, range(copy * width, (copy + 1) * width))
        fed = tuple(copy * width + qubit for copy in range(count) for qubit in draft.fed)
        return replace(draft, circuit=circuit, fed=fed)

    drafts = [draft for draft in source.drafts if source.fixed_sites or draft.sites is None]
    return Source(tuple(map(repeated, drafts)), count * source.unrouted_gates)


def assemble_fresh(
    footprint: Footprint,
    prepare: QuantumCircuit,
    wires: Sequence[int],
    rotations: Sequence[QuantumCircuit],
    steps: Sequence[Sequence[QuantumCircuit]],
) -> QuantumCircuit:
    """Make all copies at once on `wires`, and then take them in one after the other.

    The barriers are those of `Wiring.assemble`. Only the first injection's source has gates.
    """
    outcome = ClassicalRegister(len(footprint.measured_qubits), OUTCOME_REGISTER)
    width, size = len(wires) + footprint.num_nodes, footprint.num_inputs // footprint.at_once
    circuit = QuantumCircuit(QuantumRegister(width, "q"), outcome, name="qelm")
    append_with_fresh_bits(circuit, prepare, wires)
    for copy, blocks in enumerate(steps):
        circuit.barrier()
        if rotations:
            circuit.compose(rotations[copy], range(copy * size, (copy + 1) * size), inplace=True)
            circuit.barrier()
        for step, own in zip(blocks, footprint.block_wires, strict=True):
            circuit.compose(step, own, inplace=True)
        circuit.barrier()
    circuit.measure(footprint.measured_qubits, outcome)
    return circuit
