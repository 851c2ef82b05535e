"""Options that several commands have, and the checks on the files that they write."""

import json
import os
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


def show_figures(figures: dict[str, Any], as_json: bool) -> None:
    """Print figures as JSON, or one to a line."""
    lines = [f"{name}: {value}" for name, value in figures.items() if value is not None]
    click.echo(json.dumps(figures) if as_json else "\n".join(lines))


def width_figures(data: Any) -> dict[str, int]:
    """Return a dataset's outcomes or, for that of an array, its blocks and settings."""
    if not hasattr(data, "single_shots"):
        return {"outcomes": data.num_outcomes}
    return {"blocks": len(data.blocks), "settings": data.single_shots.bits.shape[2]}


def show_table(columns: Mapping[str, Any], as_json: bool) -> None:
    """Print columns as CSV, or as a JSON list of rows in which NaN is null."""
    from qelm_qiskit.files.tables.write import csv_lines

    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    if as_json:
        records = [
            {k: v if v == v else None for k, v in zip(columns, row, strict=True)} for row in rows
        ]
        click.echo(json.dumps(records))
    else:
        click.echo("".join(csv_lines(list(columns), rows)).encode(), nl=False)


def with_flags(message: str) -> str:
    """Return a message of the library with its keywords spelled as options."""
    flags = {
        "resubmit=True": "--resubmit",
        "partial=True": "--partial",
        "copies='max'": "--copies max",
        "initial_layout": "--initial-layout",
        "calibration=True": "--calibration on",
        "calibration=False": "--calibration off",
        "max_seconds=": "--max-seconds ",
        "max_seconds": "--max-seconds",
    }
    for argument, flag in flags.items():
        message = message.replace(argument, flag)
    return message


def is_npz(path: Path) -> bool:
    """Return whether a name promises a saved dataset, model or reservoir."""
    return path.suffix.lower() == ".npz"


def check_npz_name(option: str, path: Path, advice: str = "") -> None:
    """Refuse a name that promises another format than the one that is written."""
    if not is_npz(path):
        raise ValueError(f"{option} must end in .npz, got {str(path)!r}. {advice}".strip())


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
