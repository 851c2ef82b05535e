"""`qelm paper`."""

import json
from pathlib import Path

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import FOLDER, check_outputs, force_option

_FIGURES = ("2", "3", "5a", "5b")


@click.command(epilog="Example: qelm paper 5a 5b --size full --jobs 2 -o figures")
@click.argument("figures", nargs=-1, type=click.Choice(_FIGURES))
@click.option(
    "--size",
    default="quick",
    show_default=True,
    type=click.Choice(["quick", "full"]),
    help="Quick takes seconds, with smaller reservoirs and fewer seeds.",
)
@click.option(
    "-o", "--output", default="figures", show_default=True, type=FOLDER, help="Where to write."
)
@click.option(
    "--format",
    "file_format",
    default="png",
    show_default=True,
    type=click.Choice(["png", "pdf", "svg"]),
    help="The format of the plots.",
)
@click.option("--seeds", type=click.IntRange(min=1), help="Repetitions, in place of the size's.")
@click.option("--jobs", default=1, show_default=True, type=click.IntRange(min=1), help="Processes.")
@click.option("--checkpoint", type=FOLDER, help="Keep finished cells here, and resume from them.")
@force_option
@click.option("--json", "as_json", is_flag=True, help="Print the files' paths as JSON.")
def paper(
    figures: tuple[str, ...],
    size: str,
    output: Path,
    file_format: str,
    seeds: int | None,
    jobs: int,
    checkpoint: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Reproduce the paper's figures, each as a plot and a CSV file.

    The paper is Innocenti et al., Commun. Phys. 6, 118 (2023). Fig. 5 follows its set-up; figs. 2
    and 3 show its trends with set-ups of our own. The default is all figures.
    """
    from qelm_qiskit.studies.paper.files import figure_paths

    figures = figures or _FIGURES
    planned = figure_paths(output, figures, size, file_format).values()
    check_outputs([path for files in planned for path in files.values()], force=force)
    written = qelm.paper.write_figures(
        output,
        figures,
        size=size,
        format=file_format,
        n_jobs=jobs,
        checkpoint=checkpoint,
        **({} if seeds is None else {"seeds": seeds}),
    )
    lines = [f"fig. {name}: {files['plot']}, {files['table']}" for name, files in written.items()]
    click.echo(json.dumps(written, default=str) if as_json else "\n".join(lines))


COMMANDS = [paper]
