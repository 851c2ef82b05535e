"""`qelm smoke` passes on a sound device, and names what is wrong with a faulty one."""

import json

import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit

from qelm_qiskit.cli import main
from tests.hardware.isolation import INSTANCE, TOKEN


def smoke(folder, backend="ibm_manila"):
    """Return the verdicts by name."""
    result = CliRunner().invoke(main, ["smoke", str(folder), "--backend", backend])
    text = (folder / "report.json").read_text()
    assert not [secret for secret in (TOKEN, "crn", "a/1", str(folder.parent)) if secret in text]
    verdicts = {check["name"]: check["verdict"] for check in json.loads(text)["checks"]}
    assert result.exit_code == ("FAILED" in verdicts.values())
    return verdicts


def test_a_sound_device_passes_and_is_paid_once(server, service, folder):
    server.on_submit.extend([(True, 200), (False, 409)])
    server.accounting = "pending"
    assert smoke(folder) == {"jobs": "FAILED"}
    assert smoke(folder)["cost"] == "not checked"
    server.accounting = "complete"
    names = ["bit order", "reset", "decoupling", "purity", "cost"]
    assert smoke(folder) == dict.fromkeys(names, "ok")
    assert (len(server.jobs), sum(job.request["cost"] for job in server.jobs)) == (3, 30)
    runs = json.loads((folder / "report.json").read_text())["runs"]
    assert 8 < sum(run["estimated_seconds"] for run in runs.values()) < 12


def without_resets(circuit):
    circuit.data = [entry for entry in circuit.data if entry.name != "reset"]
    return circuit


def with_bits_reversed(circuit):
    wide = QuantumCircuit(circuit.qubits, *circuit.cregs)
    return wide.compose(circuit, clbits=circuit.clbits[::-1])


@pytest.mark.filterwarnings("ignore::qelm_qiskit.QELMWarning")
@pytest.mark.parametrize(
    ("fault", "found"), [(without_resets, "reset"), (with_bits_reversed, "bit order")]
)
def test_a_fault_and_a_high_bill_are_named(server, service, folder, fault, found):
    server.fault, server.bill = fault, 9
    verdicts = smoke(folder)
    assert verdicts[found] == verdicts["cost"] == "FAILED"


def test_the_report_of_a_failed_job_names_no_account(server, service, folder):
    server.new_status, server.new_reason = "Failed", f"{TOKEN} of {INSTANCE}, ada@example.org"
    assert smoke(folder) == {"jobs": "FAILED"}
    assert "<token> of <account> <account>" in (folder / "report.json").read_text()


def test_too_little_quota_sends_nothing(server, service, folder):
    server.limits[INSTANCE] = 8
    result = CliRunner().invoke(main, ["smoke", str(folder), "--backend", "ibm_manila"])
    assert "quota has 8 s left" in result.stderr
    assert server.posts == 0


def test_a_rehearsal_checks_what_a_snapshot_can_show(server, folder):
    verdicts = smoke(folder, "fake_guadalupe")
    assert [name for name in verdicts if verdicts[name] != "ok"] == ["decoupling", "cost"]
    assert server.requests == 0
