"""`qelm plan`, `submit`, `status`, `collect` and `cancel`."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.options import Setup, build_experiment, experiment_options
from qelm_qiskit.cli.outputs import (
    FOLDER,
    OUTPUT_FILE,
    check_dataset_name,
    check_outputs,
    force_option,
    json_option,
    option_group,
    show_figures,
    to_json,
    width_figures,
    with_flags,
)

backend_option = click.option(
    "--backend",
    required=True,
    metavar="NAME",
    help="A device of the saved account, such as ibm_fez, or a snapshot, such as fake_fez.",
)
_RUNTIME_OPTIONS = [
    click.option("--decouple", is_flag=True, help="Add dynamical decoupling."),
    click.option("--twirl", type=click.Choice(["gates", "measure", "all"]), help="Add twirling."),
    click.option(
        "--options",
        "runtime_options",
        metavar="JSON",
        help='Other sampler options, such as \'{"execution": {"rep_delay": 0.0005}}\'.',
    ),
    click.option(
        "--reset",
        metavar="NAME",
        help="The reset, or none for fresh qubits.  [default: reset_2 where it exists]",
    ),
]
_folder_argument = click.argument("folder", type=FOLDER)
account_option = click.option(
    "--account", metavar="NAME", help="The name of a saved account.  [default: the default one]"
)
runtime_options = option_group(*_RUNTIME_OPTIONS, account_option)
_device_options = option_group(backend_option, runtime_options)


def budget_option(text: str) -> Callable[[Any], Any]:
    """Give a command `--max-seconds`."""
    return click.option("--max-seconds", default=60.0, show_default=True, help=text)


@click.command(epilog="Example: qelm plan --backend fake_fez --injections 2 --states 300")
@_device_options
@experiment_options
@click.option(
    "--dry-run", is_flag=True, help="Also have IBM check and cost it, on plans that offer that."
)
@force_option
@json_option
def plan(dry_run: bool, force: bool, as_json: bool, **options: Any) -> None:
    """Show what a run on a device would cost. It takes no device time."""
    setup, settings = _build(options, force)
    del settings["seed"]
    planned = qelm.plan(setup.reservoir, setup.states, **settings)
    figures, texts = planned.to_json(), [str(planned)]
    if dry_run:
        with reporting("Stopped."):
            checked = qelm.dry_run(planned)
        figures["dry_run"] = asdict(checked)
        texts.append(str(checked))
    click.echo(to_json(figures) if as_json else "\n".join(texts))


@click.command(epilog="Example: qelm submit run1 --backend ibm_fez --injections 2 --copies max")
@_folder_argument
@_device_options
@budget_option("The most device time that the run may take.")
@experiment_options
@force_option
@json_option
def submit(folder: Path, max_seconds: float, force: bool, as_json: bool, **options: Any) -> None:
    """Store a run in FOLDER and send its jobs.

    Repeating the command sends only what is missing. The account is the one saved with
    QiskitRuntimeService.save_account.
    """
    setup, settings = _build(options, force)
    with reporting("Stopped. Repeat the command to send what is missing."):
        jobs = qelm.submit(
            setup.reservoir,
            setup.states,
            folder=folder,
            max_seconds=max_seconds,
            labels=setup.labels,
            **settings,
        )
    _show_jobs(jobs, as_json)
    click.echo(f"Next: qelm collect {folder} -o data.npz", err=True)


@click.command(epilog="Example: qelm collect run1 -o data.npz")
@_folder_argument
@click.option("-o", "--output", type=OUTPUT_FILE, help="Also save the dataset (.npz).")
@click.option("--timeout", type=float, help="Seconds to wait; 0 looks once.  [default: no limit]")
@click.option("--partial", is_flag=True, help="Accept what did finish, with fewer shots.")
@click.option("--resubmit", is_flag=True, help="Send failed and unsent jobs. Costs device time.")
@account_option
@force_option
@json_option
def collect(
    folder: Path,
    output: Path | None,
    account: str | None,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Wait for the jobs of FOLDER, and store their counts there."""
    from qelm_qiskit.hardware.folder import measurements

    if output is not None:
        check_dataset_name(output)
        own = [folder / "experiment.npz", folder / "run_reservoir.npz"]
        own += folder.glob("counts/*.npz")
        check_outputs([output], own, force=force)
    with reporting("Stopped. The jobs go on: collect again later, or use qelm cancel."):
        data = qelm.collect(folder, service=account, **settings)
    if output is not None:
        check_outputs([output], force=force)  # Another command may have written it meanwhile.
        data.save(output)
    if (count := len(measurements(folder))) > 1:
        click.echo(
            f"This is the first of {count} measurements, all of which are stored. Repeat the "
            "command that started the run for its estimates.",
            err=True,
        )
    assert data.provenance is not None
    figures = {
        "dataset": output and str(output),
        "rows": len(data),
        **width_figures(data),
        "shots": int(data.shots.min()),
        "backend": data.provenance.backend,
        "simulated": data.provenance.simulated,
        "layout": data.layout,
        "job_ids": list(data.provenance.job_ids or ()),
    }
    show_figures(figures, as_json)


@click.command(epilog="Example: qelm status run1")
@_folder_argument
@account_option
@json_option
def status(folder: Path, account: str | None, as_json: bool) -> None:
    """List the jobs of FOLDER and their states."""
    _show_jobs(qelm.status(folder, service=account), as_json)


@click.command(epilog="Example: qelm cancel run1")
@_folder_argument
@account_option
@json_option
def cancel(folder: Path, account: str | None, as_json: bool) -> None:
    """Cancel the unfinished jobs of FOLDER."""
    _show_jobs(qelm.cancel(folder, service=account), as_json)


def _build(options: dict[str, Any], force: bool) -> tuple[Setup, dict[str, Any]]:
    """Return the experiment, and the keyword arguments that `plan` and `submit` share."""
    from qelm_qiskit.runners.resolve import resolve_device

    if options["shots"] is None:
        raise ValueError("--shots must be a number on a device, got 'exact'.")
    settings = runtime_settings(options)
    runner = resolve_device(options["backend"], account=options["account"])
    device = runner.backend
    # A design for today's calibration would be another reservoir when the command is repeated.
    setup = build_experiment(options, device if runner.simulated else None, force=force)
    return setup, {**setup.settings, **settings, "backend": device}


def runtime_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `run` that the values of `runtime_options` stand for."""
    text = options["runtime_options"] or "{}"
    try:
        settings = json.loads(text)
        if options["decouple"]:
            settings.setdefault("dynamical_decoupling", {})["enable"] = True
        for part in ("gates", "measure"):
            if options["twirl"] in (part, "all"):
                settings.setdefault("twirling", {})[f"enable_{part}"] = True
    except (ValueError, TypeError, AttributeError):
        raise ValueError(f"--options must be a JSON object of options, got {text!r}.") from None
    return {"options": settings or None, "reset": options["reset"]}


def _show_jobs(jobs: Sequence[Any], as_json: bool) -> None:
    click.echo(to_json([*map(asdict, jobs)]) if as_json else "\n".join(map(str, jobs)))


@contextmanager
def reporting(on_interrupt: str) -> Iterator[None]:
    """Show each change of a job on stderr, and explain an interruption or a failed job."""
    log, handler = logging.getLogger("qelm_qiskit"), logging.StreamHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except KeyboardInterrupt:
        click.echo(on_interrupt, err=True)
        raise click.exceptions.Exit(130) from None
    except (RuntimeError, OSError, ValueError) as error:
        raise click.ClickException(with_flags(str(error))) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


COMMANDS: list[click.Command] = [plan, submit, status, collect, cancel]
