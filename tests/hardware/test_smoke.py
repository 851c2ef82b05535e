"""A few seconds on a real device, only for those who ask:

QELM_SMOKE_BACKEND=ibm_fez QELM_SMOKE_FOLDER=smoke pytest tests/hardware/test_smoke.py -k real
"""

import os

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qelm_qiskit as qelm
from tests import oracle


def smoke(backend, folder):
    """Check the bit order, the shuffle and the reset, with outcomes that noise cannot hide."""
    step = QuantumCircuit(2)
    step.cx(0, 1)
    step.x(0)
    reservoir, states = (
        qelm.Reservoir(step, injections=3),
        qelm.as_states(["0", "1", "1", "+", "0"]),
    )
    data = qelm.run(reservoir, states, shots=400, backend=backend, folder=folder, max_seconds=10)
    distances = np.abs(data.frequencies - oracle.probabilities(reservoir, states)).sum(axis=1) / 2
    assert distances.max() < 0.3


def test_the_smoke_test_on_the_loopback_server(service, folder):
    smoke("ibm_manila", folder)


@pytest.mark.skipif("QELM_SMOKE_BACKEND" not in os.environ, reason="It spends device time.")
class TestOnARealDevice:
    @pytest.fixture(autouse=True)
    def server(self):
        """Leave the user's own account and network in place."""

    def test_smoke(self):
        smoke(os.environ["QELM_SMOKE_BACKEND"], os.environ.get("QELM_SMOKE_FOLDER", "qelm_smoke"))
