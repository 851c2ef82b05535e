"""The one-page report of `qelm train`."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qelm_qiskit import plots
from qelm_qiskit.cli.outputs import save_figure
from qelm_qiskit.cli.summary import summary_text
from qelm_qiskit.estimation.estimates import Estimates
from qelm_qiskit.readout.readout import Readout

_A4_INCHES = (8.27, 11.69)
_MAX_POINTS, _MAX_NAMED_TARGETS, _MAX_LISTED_TARGETS = 5000, 10, 18
_LINE_CHARACTERS, _NAME_CHARACTERS = 100, 30


def write_report(
    readout: Any, estimates: Estimates | None, figures: Mapping[str, Any], title: str, path: Path
) -> None:
    """Draw what shows the readout's quality, above its figures."""
    figure = Figure(figsize=_A4_INCHES, layout="constrained")
    figure.get_layout_engine().set(rect=(0.04, 0.03, 0.92, 0.91), hspace=0.06)  # type: ignore[union-attr, call-arg]
    figure.suptitle(f"Readout trained on {_shorten(title, 60)}", y=0.97, parse_math=False)
    if estimates is not None:
        axes = figure.subplot_mosaic("E;T", height_ratios=[1.4, 1.3])
        plots.plot_estimates(estimates, ax=axes["E"]).set_title("Estimates")
    elif isinstance(readout, Readout):
        axes = figure.subplot_mosaic("PR;SL;TT", height_ratios=[1, 0.8, 1.3])
        _draw_held_out(readout, axes)
    else:  # An array's readout keeps only the mean of its held-out errors.
        axes = figure.subplot_mosaic("T")
    axes["T"].text(
        0, 1, _text(readout, figures), va="top", family="monospace", size=7.5, parse_math=False
    ).set_in_layout(False)
    axes["T"].set_axis_off()
    save_figure(figure, path)


def _draw_held_out(readout: Readout, axes: Mapping[Any, Any]) -> None:
    """Draw held-out predictions, their residuals and the singular values."""
    names = readout.target_names
    step = -(-readout.training_labels.size // _MAX_POINTS)
    true, predicted = readout.training_labels[::step], readout.held_out_predictions[::step]
    named = len(names) <= _MAX_NAMED_TARGETS
    for column in range(len(names)) if named else [slice(None)]:
        plots.plot_predictions(true[:, column], predicted[:, column], ax=axes["P"])
        plots.plot_residuals(true[:, column], predicted[:, column], ax=axes["R"])
    for guide in [line for line in axes["P"].lines if line.get_linestyle() == "--"][1:]:
        guide.remove()
    plots.plot_singular_values(readout.diagnostics, ax=axes["S"])
    if readout.diagnostics.noise_floor:
        axes["S"].legend()
    axes["P"].set_title("Held-out predictions" + (f" (1 row in {step})" if step > 1 else ""))
    axes["R"].set_title("Held-out residuals")
    axes["S"].set_title("Singular values of the frequencies")

    labels = [_shorten(name) for name in names] if named else [f"all {len(names)} targets"]
    legend = axes["L"].legend(axes["P"].containers, labels, loc="upper left", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes["L"].set_axis_off()


def _text(readout: Any, figures: Mapping[str, Any]) -> str:
    key = "error_bar" if figures["calibrated"] else "held_out_mse"
    errors = np.nan_to_num([target[key] for target in figures["targets"]], nan=np.inf)
    worst = np.sort(np.argsort(-errors)[:_MAX_LISTED_TARGETS])
    listed = [figures["targets"][i] for i in worst]
    targets = [{**target, "name": _shorten(target["name"])} for target in listed]
    lines = summary_text({**figures, "targets": targets}, readout).splitlines()
    if len(targets) < len(readout.target_names):
        lines.append(f"Listed are the {len(targets)} largest errors of {len(figures['targets'])}.")
    lines += [f"Warning: {message}" for message in figures["warnings"]]
    return "\n".join(textwrap.fill(line, _LINE_CHARACTERS) for line in lines)


def _shorten(text: str, limit: int = _NAME_CHARACTERS) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
