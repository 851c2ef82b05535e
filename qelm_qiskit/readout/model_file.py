"""The file of a readout. `docs/files.md` describes it."""

from collections.abc import Mapping
from typing import Any

import scipy

from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.migrations import readout_from_version_1
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.quantum.columns import Link, named_functions
from qelm_qiskit.readout.arrays.product_readout import ArrayReadout
from qelm_qiskit.readout.diagnostics import Diagnostics
from qelm_qiskit.readout.drift import CountsModel
from qelm_qiskit.readout.inversion import Inversion
from qelm_qiskit.readout.linear import WeightTable
from qelm_qiskit.readout.measurement import Measurement
from qelm_qiskit.readout.predicting import Predictor
from qelm_qiskit.readout.readout import Core, Readout
from qelm_qiskit.readout.span import Span
from qelm_qiskit.support.checks import Array, warn
from qelm_qiskit.support.deferred import Deferred

# The entries of each part. Numbers and arrays are stored as the array "part.entry".
_ENTRIES = {
    "readout": ("training_labels", "held_out_predictions", "alpha"),
    "core": ("shots", "polynomials", "calibrated"),
    "diagnostics": ("singular_values", "noise_floor", "dimension", "state_rank"),
    "table": ("mean", "shots", "matrices", "floors", "correlation"),
    "inversion": ("probes", "shares", "labels", "coefficients", "remainder"),
    "measurement": ("mean", "directions", "response", "systematic", "fit_noise", "flip_response"),
    "span": ("normals", "complete"),
    "counts_model": ("mean", "axes", "spreads", "reach", "floor", "freedom"),
}
_OPTIONAL = ("alpha", "polynomials", "dimension", "state_rank", "flip_response")
_SPARSE_ENTRIES = ("data", "indices", "indptr")


def write_readout(readout: Predictor, path: PathLike) -> None:
    """Write a readout. A function that a file cannot name gives way to its linear estimate."""
    functions = named_functions() if readout._links else {}
    names = {id(function): name for name, function in functions.items()}
    links = [
        (a, b, names[id(function)]) for a, b, function in readout._links if id(function) in names
    ]
    lost = [
        readout.target_names[at[0]]
        for at, _, function in readout._links
        if id(function) not in names
    ]
    reason = f"A file cannot hold the Python function behind {', '.join(map(repr, lost))}"
    if lost and not (isinstance(readout, Readout) and not readout._core.calibrated):
        raise ValueError(f"{reason}. Save the dataset, and train on it again.")
    if isinstance(readout, ArrayReadout):
        header, arrays = _array_entries(readout)
    else:
        assert isinstance(readout, Readout)
        header, arrays = _entries(readout)
    if lost:
        warn(f"{reason}, so the saved readout gives a linear estimate, with wider error bars.")
        arrays["core.polynomials"] = None
    write_archive(
        path, "Readout", {**header, "target_names": readout.target_names, "links": links}, arrays
    )


def _array_entries(readout: ArrayReadout) -> tuple[dict[str, Any], dict[str, Any]]:
    header = {"tapped": readout.tapped, "single": readout._single, "terms": readout._terms}
    arrays = {f"mix.{name}": getattr(readout._mix, name) for name in _SPARSE_ENTRIES}
    arrays |= {"constants": readout._constants, "floors": readout._floors}
    return header, {**arrays, "held_out_mse": readout.held_out_mse}


def _entries(readout: Readout) -> tuple[dict[str, Any], dict[str, Any]]:
    core = readout._core
    header = {
        "method": readout.method,
        "description": readout.description,
        "warnings": readout.warnings,
        "injections": readout.injections,
        "outcomes": readout.outcomes,
        "provenance": readout.provenance and readout.provenance.to_json(),
    }
    solver = core.solver
    parts = {"readout": readout, "core": core, "diagnostics": readout.diagnostics}
    parts |= {"span": core.span, "counts_model": core.counts_model}
    if isinstance(solver, Inversion):
        parts |= {"inversion": solver, "measurement": solver.measurement}
    else:
        parts["table"] = solver
    arrays = {
        f"{name}.{entry}": getattr(part, entry)
        for name, part in parts.items()
        for entry in (() if part is None else _ENTRIES[name])
    }
    # Loading does not need the plain weights, but a lab's own program does.
    arrays["estimator.weights"] = readout.weights.reshape(len(solver.mean), -1)
    return header, arrays


def read_readout(path: PathLike) -> Readout | ArrayReadout:
    """Read a readout of any format version."""
    with read_archive(path, "Readout") as (header, arrays):
        if header["version"] == 1:
            header, arrays = readout_from_version_1(header, arrays)
        names = tuple(header["target_names"])
        links = tuple(Link(tuple(a), tuple(b), named_functions()[f]) for a, b, f in header["links"])
        if "terms" in header:
            terms = tuple(tuple(map(tuple, term)) for term in header["terms"])
            constants, entries = (
                arrays["constants"],
                [arrays[f"mix.{n}"].copy() for n in _SPARSE_ENTRIES],
            )
            mix = scipy.sparse.csr_array(tuple(entries), (len(constants), len(terms)))
            mix.check_format()
            known = names, tuple(header["tapped"]), arrays["held_out_mse"], header["single"]
            return ArrayReadout(*known, terms, mix, constants, arrays["floors"], links)
        parts = {name: _part(name, arrays) for name in _ENTRIES}
        if table := parts["table"]:
            solver: Any = WeightTable(**table)
        else:
            solver = Inversion(
                header["method"], Measurement(**parts["measurement"]), **parts["inversion"]
            )
        core = Core(
            solver=solver,
            links=links,
            span=Span(**parts["span"]) if parts["span"] else None,
            counts_model=CountsModel(**parts["counts_model"]) if parts["counts_model"] else None,
            **parts["core"],
        )
        spectrum, *conditioning = parts["diagnostics"].values()
        return Readout(
            method=header["method"],
            description=header["description"],
            target_names=names,
            diagnostics=Diagnostics(Deferred(spectrum), *conditioning),
            warnings=tuple(header["warnings"]),
            injections=header["injections"],
            outcomes=header["outcomes"] and tuple(header["outcomes"]),
            provenance=header["provenance"] and Provenance.from_json(header["provenance"]),
            _held_out=Deferred(parts["readout"].pop("held_out_predictions")),
            _core=core,
            **parts["readout"],
        )


def _part(name: str, arrays: Mapping[str, Array]) -> dict[str, Any]:
    """Return a part's entries, with None for those left out, or nothing if it is not there."""
    keys = {entry: f"{name}.{entry}" for entry in _ENTRIES[name]}
    if not any(key in arrays for key in keys.values()):
        return {}
    found: dict[str, Any] = {
        entry: arrays.get(key) if entry in _OPTIONAL else arrays[key] for entry, key in keys.items()
    }
    return {k: v if v is None or v.ndim or k == "alpha" else v.item() for k, v in found.items()}
