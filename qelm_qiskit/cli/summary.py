"""The figures of a trained readout, for JSON, the terminal and the report."""

import math
from collections.abc import Mapping
from typing import Any

import qelm_qiskit as qelm
from qelm_qiskit.cli.outputs import width_figures

_DIAGNOSTICS = (
    *("condition_number", "truncated_condition_number", "singular_values", "noise_floor"),
    *("rank", "dimension", "state_rank"),
)


def own_estimates(data: "qelm.Dataset", readout: Any) -> "qelm.Estimates | None":
    """Return the estimates of the data's rows if the readout was fitted to the calibration.

    No row is then held out, so their error bars stand in for held-out errors.
    """
    if not readout.calibrated:
        return None
    names = readout.target_names
    values, errors = readout.predict(data, return_std=True)
    return qelm.Estimates(names, values, errors, (data,), (0,) * len(names), ())


def summarise(
    data: "qelm.Dataset", readout: Any, estimates: "qelm.Estimates | None"
) -> dict[str, Any]:
    """Return the errors and diagnostics of a readout for a list of targets."""
    import numpy as np

    names, is_array = readout.target_names, isinstance(readout, qelm.ArrayReadout)
    if is_array:
        baseline = [np.nan if estimates else data.labels[name].var() for name in names]
    else:
        baseline = readout.baseline_mse
    columns = {"held_out_mse": readout.held_out_mse, "baseline_mse": np.array(baseline)}
    if estimates is not None:
        known = np.ma.masked_invalid(estimates.errors)
        columns |= {
            "error_bar": np.ma.filled(np.ma.median(known, axis=0), np.nan),
            "lower_bounds": (np.isinf(estimates.errors) & np.isfinite(estimates.values)).sum(0),
            "unknown": np.isnan(estimates.values).sum(axis=0),
        }
    figures = {
        "rows": len(data),
        **width_figures(data),
        "shots": None if data.exact else [int(data.shots.min()), int(data.shots.max())],
        "calibrated": estimates is not None,
        "targets": [
            {"name": name, **{key: column[index].item() for key, column in columns.items()}}
            for index, name in enumerate(names)
        ],
    }
    if is_array:
        method = "unbiased" if estimates else "ridge"
        basis = "products of the blocks' values" if estimates else "on local Paulis and purities"
        return figures | {"method": method, "description": basis}
    found = {name: np.array(getattr(readout.diagnostics, name)).tolist() for name in _DIAGNOSTICS}
    return figures | {"method": readout.method, "description": readout.description} | found


def summary_text(figures: Mapping[str, Any], readout: Any) -> str:
    """Return the figures of `summarise` as lines of text."""
    shots = " to ".join(map(str, dict.fromkeys(figures["shots"] or ())))
    size = [f"{figures[name]} {name}" for name in ("outcomes", "blocks") if name in figures]
    width = max(len("target"), *(len(target["name"]) for target in figures["targets"]))
    heading, cells = "held-out MSE  held-out RMSE  MSE of guessing the mean", _held_out
    if figures["calibrated"]:
        heading, cells = "median error bar", _error_bar
    lines = [
        f"{figures['rows']} states, {size[0]}, "
        + (f"{shots} shots" if shots else "exact probabilities"),
        f"method: {figures['method']} ({figures['description']})"
        + ", fitted to the calibration" * figures["calibrated"],
        "",
        f"{'target':{width}}  {heading}",
        *(f"{target['name']:{width}}  {cells(target)}" for target in figures["targets"]),
    ]
    if isinstance(readout, qelm.Readout):
        lines += ["", repr(readout.diagnostics)]
    return "\n".join(lines)


def _held_out(target: Mapping[str, Any]) -> str:
    mse = target["held_out_mse"]
    return f"{mse:<12.3g}  {mse**0.5:<13.3g}  {target['baseline_mse']:.3g}"


def _error_bar(target: Mapping[str, Any]) -> str:
    notes = {"lower_bounds": "only a lower bound", "unknown": "no estimate"}
    parts = [f"{target['error_bar']:.3g}"] if math.isfinite(target["error_bar"]) else []
    parts += [f"{note} in {target[key]} row(s)" for key, note in notes.items() if target[key]]
    return "; ".join(parts)
