"""The `qelm` command. Commands import the library only when they run, so that help is instant."""

import warnings
from typing import Any

import click

from qelm_qiskit import __version__
from qelm_qiskit.cli import analysis, demo, estimate, hardware, info, paper, repeat, run, smoke
from qelm_qiskit.cli.outputs import with_flags


class _Commands(click.Group):
    """Reports a user's mistake, and each warning, as one plain message."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except (ValueError, TypeError, OSError, MemoryError) as error:
                raise click.ClickException(with_flags(str(error)) or "Out of memory.") from None
            except Exception as error:
                from qiskit.exceptions import QiskitError

                if isinstance(error, QiskitError):
                    raise click.ClickException(error.message) from None
                raise


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    click.echo(f"Warning: {with_flags(str(message))}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="qelm")
def main() -> None:
    """Quantum extreme learning machines on Qiskit.

    Start with qelm demo. To measure your own circuit, see qelm estimate --help.
    """


for _module in (demo, estimate, repeat, run, analysis, hardware, smoke, info, paper):
    for _command in _module.COMMANDS:
        main.add_command(_command)
