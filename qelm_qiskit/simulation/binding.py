"""Circuits in gates that Aer runs, and whose parameters it binds correctly."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.transpiler import Target
from qiskit.transpiler.preset_passmanagers import generate_translation_passmanager

# Aer silently ignores the angles of several other gates, such as cp and crx.
_BOUND_BY_AER = {"p", "rx", "ry", "rz", "rxx", "ryy", "rzz", "rzx", "u", "u1", "u2", "u3"}


def translated(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Translate gates and nothing else. `transpile` would refuse delays in mixed units."""
    passes = generate_translation_passmanager(
        target, list(target.operation_names), qubits_initially_zero=False
    )
    return passes.run(circuit)


def bindable_circuit(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return an equivalent circuit whose parameters are all in gates that Aer is known to bind.

    Any other swept gate is written out in gates with a label that no noise model knows. The gate
    itself follows at zero angles, where it is the identity, so that its own noise still applies.
    """
    rewritten = circuit.copy_empty_like()
    for instruction in circuit.data:
        operation = instruction.operation
        if instruction.is_control_flow():
            operation = operation.replace_blocks(map(bindable_circuit, operation.blocks))
        elif isinstance(operation, Gate) and _needs_rewriting(instruction):
            for part in _noiseless_parts(instruction):
                rewritten.append(part)
            operation = operation.copy()
            operation.params = [0.0] * len(operation.params)
        rewritten.append(instruction.replace(operation))
    return rewritten


def _needs_rewriting(instruction: CircuitInstruction) -> bool:
    return instruction.is_parameterized() and instruction.name not in _BOUND_BY_AER


def _noiseless_parts(instruction: CircuitInstruction) -> Iterator[CircuitInstruction]:
    definition = instruction.operation.definition
    outer = dict(zip(definition.qubits, instruction.qubits, strict=True))
    for part in definition.data:
        part = part.replace(qubits=[outer[qubit] for qubit in part.qubits])
        if _needs_rewriting(part):
            yield from _noiseless_parts(part)
        else:
            operation = part.operation.to_mutable()
            operation.label = "noiseless"
            yield part.replace(operation)
