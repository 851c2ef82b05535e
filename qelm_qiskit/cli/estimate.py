"""`qelm estimate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.hardware import budget_option, reporting, runtime_options, runtime_settings
from qelm_qiskit.cli.inputs import given_options, load_preparations, refuse_options
from qelm_qiskit.cli.options import input_files, options_named, run_settings
from qelm_qiskit.cli.outputs import FOLDER, INPUT_FILE, is_npz, to_json
from qelm_qiskit.cli.results import (
    check_result_files,
    result_options,
    show_result,
    sources_for,
    target_option,
)
from qelm_qiskit.cli.saved import datasets_of, load_saved
from qelm_qiskit.cli.targets import parse_targets

_EXAMPLE = """\b
Example:
  qelm estimate pair.qasm --values theta=0:pi:9 --target renyi_entropy@0
  qelm estimate ansatz.qasm --values best.npy --target hamiltonian.txt
  qelm estimate ghz.qasm --target ZZ@0,9 --backend fake_fez --plan --error 0.01
  qelm estimate result.npz --target mutual_information@0-1:2-3
"""
_READING_OPTIONS = {"files", "names", "output", "plot", "force", "as_json"}

folder_option = click.option(
    "--folder", type=FOLDER, help="Keep the run here, so that repeating the command finishes it."
)


@click.command(epilog=_EXAMPLE)
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@target_option
@options_named("--values", "--input-qubits")
@click.option(
    "--backend",
    default="ideal",
    show_default=True,
    metavar="NAME",
    help="ideal, aer, a snapshot such as fake_fez, or with --folder a device such as ibm_fez.",
)
@click.option(
    "--shots",
    type=click.IntRange(min=1),
    default=4096,
    show_default=True,
    metavar="N",
    help="For each row and measurement. Calibration is extra.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Seeds the run.  [default: 0]",
)
@result_options
@click.option("--plan", is_flag=True, help="Show the cost, and run nothing.")
@click.option("--error", type=float, help="With --plan, find the shots for this error bar.")
@folder_option
@budget_option("With --folder, the most device time to spend. With --plan, the time to fill.")
@click.option(
    "--calibration",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Calibration's share of the executions.  [default: chosen for you]",
)
@options_named("--initial-layout", "--copies")
@runtime_options
def estimate(**options: Any) -> None:
    """Measure properties of the state that a circuit makes.

    FILES are circuits in OpenQASM or QPY; or one saved result or dataset (.npz), whose shots then
    give new targets without a run.

    The output is CSV. NAME_std is the error bar of NAME, and inf there marks a lower bound.
    """
    files, given = options["files"], given_options()
    check_result_files(options, [*files, *input_files(options)])
    if any(map(is_npz, files)):
        refuse_options(given, given.keys() - _READING_OPTIONS, "saved data, which need no run")
        show_result(_from_saved(files, options["names"]), options)
        return
    if options["plan"]:
        refuse_options(options, ["error"] * ("shots" in given), "a plan with --shots")
    else:
        refuse_options(options, ["error"], "a run. Add --plan to learn which --shots it needs")
        if options["folder"] is None:
            unused = given.keys() & {"max_seconds", "account"}
            refuse_options(given, unused, "a run without --folder")
    inputs = load_preparations(files, options)
    targets = parse_targets(_required(options["names"]), len(inputs[0].qubits))
    settings = {name: options[name] for name in ("backend", "seed", "folder", "max_seconds")}
    settings |= run_settings(options) | runtime_settings(options)
    if options["folder"] is not None or (options["plan"] and options["account"]):
        from qelm_qiskit.runners.resolve import resolve_device

        settings["backend"] = resolve_device(options["backend"], account=options["account"]).backend
    if options["plan"]:
        _show_plan(inputs, targets, settings, given)
        return
    with reporting(stopped_message(options["folder"])):
        result = qelm.estimate(inputs, targets, **settings)
    show_result(result, options)


def stopped_message(folder: Path | None) -> str:
    """Return what to say after an interruption."""
    return "Stopped. Any jobs go on: repeat the command to finish." if folder else "Stopped."


def _required(names: Sequence[str]) -> Sequence[str]:
    if not names:
        raise click.UsageError("Missing option '--target'.")
    return names


def _from_saved(files: Sequence[Path], names: Sequence[str]) -> "qelm.Estimates":
    from qelm_qiskit.estimation.reading import read_out

    if len(files) > 1:
        raise ValueError(f"FILES must be circuits or one saved file, got {len(files)} files.")
    saved = load_saved(files[0])
    if isinstance(saved, qelm.Estimates) and not names:
        return saved
    return read_out(sources_for(_required(names), datasets_of(saved)))


def _show_plan(
    inputs: Any, targets: Any, settings: dict[str, Any], given: Mapping[str, Any]
) -> None:
    """Plan for the first that was given of an error, the shots and a time."""
    aims = ("error", "shots", "max_seconds")
    aim = next(({name: given[name]} for name in aims if name in given), {})
    rest = {name: value for name, value in settings.items() if name not in (*aims, "folder")}
    with reporting("Stopped."):
        planned = qelm.plan(inputs, targets, **rest, **aim)
    click.echo(to_json(planned.to_json()) if "as_json" in given else repr(planned))
    advice = f"Next: run it with --shots {planned.shots}."
    if planned.plans:
        advice += f" On a device, add --folder NAME --max-seconds {planned.max_seconds}."
    if "as_json" not in given:
        click.echo(advice, err=True)


COMMANDS: list[click.Command] = [estimate]
