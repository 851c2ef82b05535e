"""The small experiment that the tests send, and what must hold once it is collected."""

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel

import qelm_qiskit as qelm
from tests import oracle

RESERVOIR = qelm.random_reservoir(1, injections=2, seed=1)
STATES = qelm.random_states(5, seed=2)
SHOTS = 900
# With this limit the shots take three jobs.
EXECUTIONS_PER_JOB = len(STATES) * SHOTS // 3


def submit(backend, folder, **changes):
    settings = {"reservoir": RESERVOIR, "states": STATES, "shots": SHOTS, **changes}
    return qelm.submit(backend=backend, folder=folder, **settings)


def assert_exact(data, reservoir=RESERVOIR, states=STATES):
    np.testing.assert_allclose(data.states, states, atol=1e-12)
    assert oracle.chi_squared_p(data.counts, oracle.probabilities(reservoir, states)) > 1e-4


def assert_paid_once(server, data, jobs=3, shots=SHOTS):
    """IBM has `jobs` jobs, and the data hold each shot of the completed ones exactly once."""
    assert len(server.jobs) == jobs
    completed = [job for job in server.jobs if job.status == "Completed" and job.result]
    assert sorted(data.provenance.details["job_ids"]) == [job.id for job in completed]
    measured = 0
    for job in completed:
        tensor = job.result["data"][0]["results"]["meas"]
        bits = CompressedTensorModel.model_validate(tensor).to_numpy()
        measured += np.bincount((bits @ [1, 2]).ravel(), minlength=4)
    np.testing.assert_array_equal(data.counts.sum(axis=0), measured)
    assert (data.shots == shots).all()
    assert_exact(data)
