"""What we use outside public interfaces must still be where we look for it."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import Batch

from qelm_qiskit.runners import internals
from tests.hardware.experiment import submit
from tests.hardware.isolation import OTHER_INSTANCE


def coin():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.measure_all()
    return circuit


def test_the_clients_private_parts(server, service, folder):
    device = service.backend("ibm_manila", instance=OTHER_INSTANCE)
    service.backend("ibm_manila")
    server.limits[OTHER_INSTANCE] = 77
    assert internals.instance_of(device) == OTHER_INSTANCE
    assert internals.usage_of(device)["usage_limit_seconds"] == 77
    assert internals.session_device(Batch(device)) is device
    submit(device, folder)
    vars(server.jobs[0]).update(status="Cancelled", reason="Batch closed")
    job = service.job("job0")
    assert (job.status(), internals.cancel_reason(job)) == ("CANCELLED", "Batch closed")


def test_the_clients_rewriting(device):
    assert internals.twirled_shots(1000, 16, "auto") == (16, 63)
    circuit = QuantumCircuit(5, 1)
    circuit.measure(0, 0)
    options = {"twirling": {"enable_measure": True}}
    assert internals.prepared_circuit((circuit,), options, device).num_parameters


@pytest.mark.parametrize(
    "make", [StatevectorSampler, AerSampler, lambda: BackendSamplerV2(backend=AerSimulator())]
)
def test_a_samplers_seed_can_be_set(make):
    def shots(seed):
        return internals.with_seed(make(), seed).run([coin()], shots=99).result()[0].data.meas.array

    assert np.array_equal(shots(10**6), shots(10**6))
    assert not np.array_equal(shots(10**6), shots(10**7))


def test_aers_sampler_has_its_simulator():
    simulator = AerSimulator(method="density_matrix")
    assert internals.aer_backend(AerSampler.from_backend(simulator)) is simulator
