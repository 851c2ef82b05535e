"""`qelm smoke`."""

from pathlib import Path

import click

from qelm_qiskit.cli.hardware import account_option, backend_option, reporting
from qelm_qiskit.cli.outputs import FOLDER, json_option, to_json


@click.command(epilog="Example: qelm smoke first_run --backend ibm_fez")
@click.argument("folder", type=FOLDER)
@backend_option
@account_option
@json_option
def smoke(folder: Path, backend: str, account: str | None, as_json: bool) -> None:
    """Check this library on a device, in about 10 s of device time and at most 30 s.

    It checks the bit order, the reset, decoupling, a purity and our estimate of the cost. Repeating
    the command finishes an interrupted run. FOLDER/report.json names no account, so you can send
    it to us.
    """
    from qelm_qiskit.data.archive import atomic_write
    from qelm_qiskit.runners.resolve import resolve_device
    from qelm_qiskit.studies.smoke import FAILED, smoke_test

    device = resolve_device(backend, account=account).backend
    with reporting("Stopped. Any jobs go on: repeat the command to finish."):
        report = smoke_test(device, folder)
    with atomic_write(folder / "report.json") as file:
        file.write(to_json(report, indent=1).encode())
    lines = ["{name:<12}{verdict:<13}{finding}".format(**check) for check in report["checks"]]
    click.echo(to_json(report) if as_json else "\n".join(lines))
    click.echo(f"The report is in {folder / 'report.json'}.", err=True)
    if any(check["verdict"] == FAILED for check in report["checks"]):
        raise click.exceptions.Exit(1)


COMMANDS: list[click.Command] = [smoke]
