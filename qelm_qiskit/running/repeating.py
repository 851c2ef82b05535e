"""Running again what a dataset measured."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qelm_qiskit.circuits.arrays import decode_array
from qelm_qiskit.circuits.experiment import AnyReservoir
from qelm_qiskit.circuits.preparation import preparation_in_order
from qelm_qiskit.circuits.qpy_format import circuit_from_qpy
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import Provenance
from qelm_qiskit.hardware import collect, submit
from qelm_qiskit.hardware.submitting import Submission, run_together
from qelm_qiskit.running.run import run
from qelm_qiskit.support.checks import Seed, check_choice, check_type
from qelm_qiskit.support.frozen import thawed

_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def stored_experiment(data: Dataset) -> tuple[AnyReservoir, Any]:
    """Return the reservoir of a dataset, and its inputs: states, or a list of preparations."""
    recipe, record = check_type("data", data, Dataset).recipe, data.provenance
    if recipe is None or record is None:
        raise ValueError(
            "data must come from run or collect, got a dataset that does not hold its circuits. "
            "Tables and files of format version 1 do not."
        )
    settings = {name: getattr(record, name) for name in ("num_inputs", "injections", "measure")}
    own = [
        preparation_in_order(circuit_from_qpy(circuit), qubits, values)
        for circuit, qubits, values in recipe.in_order()
    ]
    if recipe.array:
        return decode_array(recipe.array, recipe.reservoir), own or data.states
    return Reservoir(circuit_from_qpy(recipe.reservoir), **settings), own or data.states


def repeat(data: Dataset, **changes: Any) -> Dataset:
    """Run a dataset's experiment again, with its layout, shots, calibration, options and seed.

    Args:
        data: A dataset from `run` or `collect`, or some of its rows.
        **changes: Arguments of `run` to use instead, such as `seed=None` for fresh shots. A
            device needs `folder=`. A noise model, a sampler and a pass manager are not stored, so
            pass them again.

    Returns:
        The new dataset, with the labels and ids of the old one if the inputs are the same.
    """
    arguments = _arguments(data, changes)
    if "states" in changes:
        return run(**arguments)
    local = {name: arguments.pop(name, None) for name in ("sampler", "coherent_noise")}
    if arguments.get("folder") is None or any(value is not None for value in local.values()):
        again = run(**arguments, **local)
    else:  # Whoever collects the folder later must learn which qubits and parameters these are.
        submit(**arguments, labels=data.labels, tapped=data.tapped)
        again = collect(arguments["folder"], service=getattr(arguments["backend"], "service", None))
    return _labelled(again, data)


def repeat_together(
    datasets: Sequence[Dataset], changes: Sequence[Mapping[str, Any]], max_seconds: float
) -> list[Dataset]:
    """Repeat runs on one device, each in the folder that its changes name, under one budget."""
    submissions = []
    for data, own in zip(datasets, changes, strict=True):
        arguments = _arguments(data, own)
        if arguments.pop("coherent_noise") is not None:
            raise ValueError(
                f"folder= must be left out to repeat coherent noise, got {own['folder']}."
            )
        submissions.append(Submission(**arguments, labels=data.labels, tapped=data.tapped))
    return [*map(_labelled, run_together(submissions, max_seconds), datasets)]


def _labelled(again: Dataset, data: Dataset) -> Dataset:
    return again.replace(labels=data.labels, ids=data.ids, tapped=data.tapped)


def _arguments(data: Dataset, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `run` that made a dataset, with these changes."""
    reservoir, states = stored_experiment(data)
    assert data.provenance is not None
    record = data.provenance
    if record.shots is None and not data.exact and "shots" not in changes:
        raise ValueError("shots must be given for a join of runs with different shots, got none.")
    if record.pass_manager and "pass_manager" not in changes:
        raise ValueError("pass_manager must be given again, since a dataset cannot hold it.")
    arguments = {
        "reservoir": reservoir,
        "states": states,
        "shots": record.shots,
        "calibration": record.calibration,
        "seed": _seed(record.seed),
        "layout": record.layout,
        "initial_layout": record.initial_layout,
        "reset": record.reset or "reset",
        "reset_error": None if isinstance(record.reset_error, str) else record.reset_error or None,
        "coherent_noise": record.coherent_noise,
        "options": thawed(record.options) or None,
    }
    if record.backend_kind == "snapshot" and record.reset_error == 0:
        arguments["reset_error"] = 0.0
    if not {"backend", "sampler"} & set(changes):
        arguments["backend"] = _backend_name(record)
    return arguments | dict(changes)


def _backend_name(record: Provenance) -> str:
    """Return a name that stands for the whole backend."""
    if record.backend_kind == "aer" and not record.noisy and record.layout is None:
        return "aer"
    if record.backend_kind in ("ideal", "ibm") or (
        record.backend_kind == "snapshot" and record.calibrated_at
    ):
        return record.backend
    raise ValueError(
        f"backend or sampler must be given to repeat a run on {record.backend}, whose noise a "
        "dataset does not hold, got neither."
    )


def _seed(recorded: int | Mapping[str, Any] | None) -> Seed:
    if not isinstance(recorded, Mapping):
        return recorded
    name = check_choice("The stored generator", recorded["bit_generator"], _BIT_GENERATORS)
    bits = getattr(np.random, name)()
    bits.state = thawed(recorded)
    return np.random.Generator(bits)
