"""The records of format version 1, rewritten as today's. No other module knows their layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qelm_qiskit.support.checks import Array

_SAME_NAME = (
    *("num_inputs", "num_nodes", "injections", "measure", "ancillas", "node_t2"),
    *("reset", "reset_error", "estimated_seconds", "job_ids"),
)


def record_from_version_1(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record of a run. Version 1 kept most of it in a dictionary of details."""
    details, layout = record["details"], record["layout"]
    kind, seconds = details.get("preparation"), details.get("preparation_time", 0.0)
    ideal = record["backend"] == "ideal"
    # Only runs on Aer recorded a reset error, and none said whether it had a noise model.
    simulated = details.get("simulated", (ideal or "reset_error" in details) or None)
    return {
        **record,
        **{name: details.get(name) for name in _SAME_NAME},
        **dict.fromkeys(("calibrated_at", "shots", "seed", "executions", "joined_runs")),
        "backend_kind": "ideal" if ideal else "ibm" if simulated is False else None,
        "simulated": simulated,
        "noisy": layout is not None or bool(details.get("reset_error")),
        "options": details.get("options", {}),
        "calibration": False,
        "initial_layout": None,
        "pass_manager": False,
        "knows_delay_units": False,
        "layout_settings": {"preparation_time": seconds, "purified": kind == "purified"},
        "preparation": {
            "kind": kind,
            "digest": None,
            "error": details.get("preparation_error"),
            "seconds": seconds,
        },
    }


def executions_in_version_1(record: Mapping[str, Any], counts: Array) -> int:
    """Return what a dataset's rows took, which version 1 did not record. Copies share a shot."""
    layout = record["layout"]
    copies = len(layout) if layout and isinstance(layout[0], list) else 1
    return round(counts.sum(dtype=float) / copies)


def folder_from_version_1(
    header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a run folder's header and arrays. Version 1 had one circuit and no calibration."""
    # Its `submit` had no such arguments, so repeating that call now passes the defaults.
    defaults = {"calibration": None, "initial_layout": None, "pass_manager": False}
    request = {**header["request"], **defaults}
    numbered = {f"{name}_0": arrays[name] for name in ("circuit", "values", "orders")}
    if "preparation_values" in arrays:
        numbered["preparation_values"] = arrays["preparation_values"].ravel()
    return {**header, "request": request, "circuits": 1}, {**arrays, **numbered}


def readout_from_version_1(
    header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and arrays of version 2, with a table of the weights at any shots."""
    entries: dict[str, Any] = {**_dotted(header), **arrays}
    shots, weights = entries["estimator.shots"], entries["estimator.weights"]
    model = {
        name.removeprefix("estimator.model."): value
        for name, value in entries.items()
        if name.startswith("estimator.model.")
    }
    mean, share = entries["estimator.mean_frequencies"], entries["estimator.ridge_share"]
    anchor = shots if np.isfinite(shots) else 1.0
    lowest, highest = np.log(np.array([1, 1e16]) / anchor) / np.log(1.25)
    levels = np.append((anchor * 1.25 ** np.arange(np.floor(lowest), highest)).clip(1), np.inf)
    levels, matrices, floors = levels if model else levels[:1], [], []
    for level in levels:
        matrix, floor = weights, np.zeros(weights.shape[1]) + entries["estimator.variance_floor"]
        if model and share is not None and level != shots:
            matrix = _weights_of_version_1(model, level)
            if share:
                noise = [_mean_noise_of_version_1(model) + 1 / n for n in (level, shots)]
                matrix += (
                    share * min(noise) / max(noise) * (entries["estimator.ridge_weights"] - matrix)
                )
        if model and min(level, shots) < np.inf:
            floor += entries["estimator.model_scale"] * _floor_of_version_1(model, matrix)
            floor += (
                (entries["estimator.shot_scale"] - 1)
                * (mean @ (matrix - mean @ matrix) ** 2)
                / level
            )
        matrices.append(matrix)
        floors.append(floor)
    renamed = {
        **{
            f"readout.{name}": entries[name]
            for name in ("training_labels", "held_out_predictions", "alpha")
        },
        **{
            name: value
            for name, value in entries.items()
            if name.startswith(("diagnostics.", "counts_model."))
        },
        "core.shots": shots,
        "core.calibrated": False,
        "table.mean": mean,
        "table.shots": levels,
        "table.matrices": matrices,
        "table.floors": floors,
        "table.correlation": np.eye(weights.shape[1]),
    }
    # A wide tolerance marked training states that were too few to show their whole span.
    if header["unseen"] and entries["unseen.tolerance"] < 1e-2:
        renamed |= {"span.normals": entries["unseen.probes"], "span.complete": True}
    method = "bayes" if header["method"] == "auto" else header["method"]
    found = {name: np.asarray(value) for name, value in renamed.items() if value is not None}
    return {**header, "method": method, "links": []}, found


def _dotted(header: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in header.items():
        flat |= (
            _dotted(value, f"{prefix}{name}.")
            if isinstance(value, dict)
            else {prefix + name: value}
        )
    return flat


def _weights_of_version_1(model: Mapping[str, Any], shots: float) -> Array:
    """Give exactly the weights that this version did, whatever the readout does today."""
    axes, response, systematic = model["noise_axes"], model["response"], model["systematic"]
    noise = systematic + 1 / shots + model["uncertainty"] * (systematic + model["training_noise"])
    inverse = 1 / np.maximum(noise, 1e-14)
    filtered = inverse[-1] * response + axes * (inverse[:-1] - inverse[-1]) @ (axes.T @ response)
    precision = (1 - 1 / shots) * response.T @ filtered + np.eye(response.shape[1])
    slopes = model["scale"][:, None] * (filtered @ np.linalg.solve(precision, model["loadings"]))
    return slopes + model["mean_labels"] - model["mean_frequencies"] @ slopes


def _mean_noise_of_version_1(model: Mapping[str, Any]) -> float:
    outcomes, systematic = np.count_nonzero(model["scale"]), model["systematic"]
    return float(systematic[-1] + (systematic[:-1] - systematic[-1]).sum() / outcomes)


def _floor_of_version_1(model: Mapping[str, Any], weights: Array) -> Array:
    seen, systematic = model["scale"] > 0, model["systematic"]
    slopes = (weights - model["mean_frequencies"] @ weights)[seen] / model["scale"][seen, None]
    pull = ((model["loadings"] - model["response"][seen].T @ slopes) ** 2).sum(axis=0)
    power, along = (slopes**2).sum(axis=0), (model["noise_axes"][seen].T @ slopes) ** 2
    fixed = systematic[-1] * power + (systematic[:-1] - systematic[-1]) @ along
    fit = model["uncertainty"] * (fixed + model["training_noise"] * power)
    return model["remainder"] + pull + fixed + fit
