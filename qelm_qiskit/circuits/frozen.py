"""A circuit attribute that cannot be changed from outside."""

from typing import Any

from qiskit import QuantumCircuit


class FrozenCircuit:
    """A field of a frozen dataclass that hands out copies, since Qiskit cannot lock a circuit.

    The class itself finds the original in `vars(self)`.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> QuantumCircuit:
        if instance is None:  # This tells dataclasses that the field has no default.
            raise AttributeError(self._name)
        return vars(instance)[self._name].copy()

    def __set__(self, instance: Any, circuit: QuantumCircuit) -> None:
        vars(instance)[self._name] = circuit
