"""The figures of a trained readout, for JSON, the terminal and the report."""

from collections.abc import Mapping
from typing import Any

import qelm_qiskit as qelm


def summarise(data: "qelm.Dataset", readout: "qelm.Readout") -> dict[str, Any]:
    """Return the held-out errors and diagnostics of a readout for a list of targets."""
    errors = zip(readout.target_names, readout.held_out_mse, readout.baseline_mse, strict=True)
    found = readout.diagnostics
    return {
        "rows": len(data),
        "outcomes": data.num_outcomes,
        "shots": None if data.exact else [int(data.shots.min()), int(data.shots.max())],
        "method": readout.method,
        "description": readout.description,
        "targets": [
            {"name": name, "held_out_mse": float(mse), "baseline_mse": float(baseline)}
            for name, mse, baseline in errors
        ],
        "condition_number": found.condition_number,
        "truncated_condition_number": found.truncated_condition_number,
        "singular_values": found.singular_values.tolist(),
        "noise_floor": found.noise_floor,
        "rank": found.rank,
        "dimension": found.dimension,
        "state_rank": found.state_rank,
    }


def summary_text(figures: Mapping[str, Any], diagnostics: "qelm.Diagnostics") -> str:
    """Return the figures of `summarise` as lines of text."""
    shots = " to ".join(map(str, dict.fromkeys(figures["shots"] or ())))
    width = max(len("target"), *(len(target["name"]) for target in figures["targets"]))
    return "\n".join(
        [
            f"{figures['rows']} states, {figures['outcomes']} outcomes, "
            + (f"{shots} shots" if shots else "exact probabilities"),
            f"method: {figures['method']} ({figures['description']})",
            "",
            f"{'target':{width}}  held-out MSE  held-out RMSE  MSE of guessing the mean",
            *(
                f"{target['name']:{width}}  {target['held_out_mse']:<12.3g}  "
                f"{target['held_out_mse'] ** 0.5:<13.3g}  {target['baseline_mse']:.3g}"
                for target in figures["targets"]
            ),
            "",
            repr(diagnostics),
        ]
    )
