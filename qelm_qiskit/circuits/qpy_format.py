"""Circuits as QPY, the form in which reservoirs, datasets and run folders store them."""

import io

import numpy as np
from qiskit import QuantumCircuit, qpy

from qelm_qiskit.support.checks import Array

# Qiskit would write its newest version, which a colleague's older Qiskit might not read.
QPY_VERSION = 17


def circuit_to_qpy(circuit: QuantumCircuit) -> Array:
    """Return a circuit as an array of bytes."""
    buffer = io.BytesIO()
    qpy.dump(circuit, buffer, version=QPY_VERSION)
    return np.frombuffer(buffer.getvalue(), dtype=np.uint8)


def circuit_from_qpy(content: Array | bytes) -> QuantumCircuit:
    """Return the one circuit in QPY of any version that the installed Qiskit reads."""
    buffer = io.BytesIO(bytes(content))
    if (version := qpy.get_qpy_version(buffer)) > qpy.QPY_VERSION:
        raise ValueError(
            f"The circuit is stored as QPY version {version}, and the installed Qiskit reads "
            f"versions up to {qpy.QPY_VERSION}. Upgrade it with pip install --upgrade qiskit."
        )
    circuits = qpy.load(buffer)
    if len(circuits) != 1:
        raise ValueError(f"One circuit is needed, and the QPY holds {len(circuits)}.")
    return circuits[0]
