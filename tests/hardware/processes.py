"""Work for other processes, which share only the folder and the saved account with a test."""

import multiprocessing
import os
import signal

import numpy as np
import pytest
from qiskit_ibm_runtime import SamplerV2

import qelm_qiskit as qelm
from qelm_qiskit.hardware import limits
from tests.hardware import experiment, isolation

# Children start from a clean process that has paid for the slow imports once.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["pytest", "qiskit_ibm_runtime", "qelm_qiskit.running.run", "scipy.stats"]
)


def start(work, server, folder, *arguments):
    process = CONTEXT.Process(target=_isolated, args=(work, server.port, folder, *arguments))
    process.start()
    return process


def exit_code(process):
    process.join(120)
    process.kill()
    return process.exitcode


def _isolated(work, port, folder, *arguments):
    isolation.isolate(pytest.MonkeyPatch(), port, folder.parent)
    limits.MAX_EXECUTIONS = experiment.EXECUTIONS_PER_JOB
    work(folder, *arguments)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_second_job(folder, after_sending):
    send, jobs = SamplerV2.run, []

    def run(*arguments, **settings):
        if not jobs or after_sending:
            jobs.append(send(*arguments, **settings))
            if len(jobs) == 1:
                return jobs[0]
        _die()

    SamplerV2.run = run
    experiment.submit("ibm_manila", folder)


def die_writing_second_counts(folder):
    save = np.savez

    def savez(file, **arrays):
        save(file, **arrays)
        if any(folder.glob("counts/*.npz")):
            file.truncate(100)
            file.flush()
            _die()

    np.savez = savez
    qelm.collect(folder)


def run_with_another(folder, barrier, output):
    barrier.wait(60)
    experiment.submit("ibm_manila", folder)
    qelm.collect(folder).save(output)


def collect(folder, output):
    qelm.collect(folder).save(output)
