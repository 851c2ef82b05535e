"""The records of format version 1, rewritten as today's. No other module knows their layout."""

from collections.abc import Mapping
from typing import Any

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
