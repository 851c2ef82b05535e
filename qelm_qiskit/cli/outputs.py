"""Options that several commands have, and the checks on the files that they write."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

force_option = click.option("--force", is_flag=True, help="Overwrite files that exist.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")


def option_group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Join options into one decorator."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def is_file(text: str) -> bool:
    """Return whether an option's text names a file."""
    return os.path.isfile(text)  # noqa: PTH113 (Path.is_file raises on a long list of values.)


def to_json(figures: Any, indent: int | None = None) -> str:
    """Return strict JSON, which has null for NaN and for infinity."""
    return json.dumps(json.loads(json.dumps(figures), parse_constant=lambda _: None), indent=indent)


def show_figures(figures: dict[str, Any], as_json: bool) -> None:
    """Print figures as JSON, or one to a line."""
    lines = [f"{name}: {value}" for name, value in figures.items() if value is not None]
    click.echo(to_json(figures) if as_json else "\n".join(lines))


def width_figures(data: Any) -> dict[str, int]:
    """Return a dataset's outcomes or, for that of an array, its blocks and settings."""
    if not hasattr(data, "single_shots"):
        return {"outcomes": data.num_outcomes}
    return {"blocks": len(data.blocks), "settings": data.single_shots.bits.shape[2]}


def dataset_figures(data: Any, path: Path) -> dict[str, Any]:
    """Return what to say of a dataset that a run has just saved."""
    return {
        "dataset": str(path),
        "rows": len(data),
        **width_figures(data),
        "shots": None if data.exact else int(data.shots[0]),
        "backend": data.provenance.backend,
        "layout": data.layout,
        "reservoir": data.provenance.reservoir,
    }


def show_table(columns: Mapping[str, Any], as_json: bool) -> None:
    """Print columns as CSV, or as a JSON list of rows.

    The error bar of a lower bound is infinite. JSON cannot say that, so there the row lists such
    targets under `lower_bounds`.
    """
    from qelm_qiskit.files.tables.write import csv_lines

    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    if as_json:
        click.echo(to_json([_with_bounds(dict(zip(columns, row, strict=True))) for row in rows]))
    else:
        spelled = (["inf" if cell == math.inf else cell for cell in row] for row in rows)
        click.echo("".join(csv_lines(list(columns), spelled)).encode(), nl=False)


def _with_bounds(row: dict[str, Any]) -> dict[str, Any]:
    bounds = [
        name
        for name, value in row.items()
        if row.get(f"{name}_std") == math.inf and math.isfinite(value)
    ]
    return {**row, "lower_bounds": bounds} if bounds else row


def save_figure(figure: Any, path: Path) -> None:
    """Write a picture atomically, in the format that its name says."""
    from qelm_qiskit.data.archive import atomic_write

    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def with_flags(message: str) -> str:
    """Return a message of the library with its keywords spelled as options."""
    flags = {
        "resubmit=True": "--resubmit",
        "partial=True": "--partial",
        "copies='max'": "--copies max",
        "initial_layout, pass_manager, layout, copies and reset need": (
            "--layout, --initial-layout, --copies and --reset need"
        ),
        "options needs an IBM": "--decouple, --twirl and --options need an IBM",
        "initial_layout": "--initial-layout",
        "calibration=True": "--calibration on",
        "calibration=False": "--calibration off",
        "subsystem(target, qubits)": "@, as in ZZ@3,4",
        "with subsystem.": "with @, as in concurrence@3,4.",
        "Pass them to estimate": "Give them and the circuit to qelm estimate",
        "folder= and no sampler": "--folder",
        "folder=": "--folder",
        "or design_reservoir": "or --design",
        "max_seconds=": "--max-seconds ",
        "max_seconds": "--max-seconds",
    }
    for argument, flag in flags.items():
        message = message.replace(argument, flag)
    return re.sub("^path must", "The file must", message)


def is_npz(path: Path) -> bool:
    """Return whether a name promises a saved dataset, model or reservoir."""
    return path.suffix.lower() == ".npz"


def check_npz_name(option: str, path: Path, advice: str = "") -> None:
    """Refuse a name that promises another format than the one that is written."""
    if not is_npz(path):
        raise ValueError(f"{option} must end in .npz, got {str(path)!r}. {advice}".strip())


def check_picture_name(option: str, path: Path | None) -> None:
    """Refuse a name that is no picture's."""
    if path and path.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise ValueError(f"{option} must end in .pdf, .png or .svg, got {str(path)!r}.")


def check_dataset_name(output: Path) -> None:
    """Refuse a name that promises another format than a dataset's."""
    check_npz_name("--output", output, "qelm export makes a table from it.")


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None] = (), *, force: bool
) -> None:
    """Refuse, before any work, outputs that would destroy a file or cannot be written."""
    taken = [path for path in inputs if path is not None]
    for path in filter(None, outputs):
        if any(_same_file(path, other) for other in taken):
            raise click.ClickException(
                f"{str(path)!r} is also another input or output of this command. "
                "Choose another name."
            )
        if path.exists() and not force:
            raise click.ClickException(
                f"{str(path)!r} exists. Choose another name, or pass --force to overwrite it."
            )
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise click.ClickException(
                f"{str(path)!r} cannot be written: {str(folder)!r} is not a writable folder."
            )
        taken.append(path)


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
