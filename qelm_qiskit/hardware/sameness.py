"""Whether a folder holds the experiment that a caller asks for."""

from dataclasses import replace
from typing import Any

import numpy as np

from qelm_qiskit.circuits.digest import circuit_digest
from qelm_qiskit.circuits.preparation import Preparation
from qelm_qiskit.data.dataset import Dataset
from qelm_qiskit.data.provenance import TICK_SECONDS
from qelm_qiskit.hardware.folder import Folder
from qelm_qiskit.hardware.manifest import Manifest, StoredRequest
from qelm_qiskit.runners.request import Request
from qelm_qiskit.runners.runner import Runner
from qelm_qiskit.support.checks import Array, describe, make_rng


def stored_request(request: Request, runner: Runner, known: Dataset | None = None) -> StoredRequest:
    """Return a request in the form that a folder keeps, with what is known of its rows."""
    own, settings = request.preparations, runner.settings
    # A generator moves on with each use, so it cannot name an experiment.
    named = request.seed is not None and not isinstance(request.seed, np.random.Generator)
    return StoredRequest(
        simulated=bool(runner.simulated),
        backend=runner.name,
        reservoir=request.reservoir.fingerprint,
        preparation="+".join(map(_digest, own)) or None,
        shots=request.shots,
        calibration=request.calibration,
        options=settings.options,
        reset=settings.reset,
        reset_error=settings.reset_error,
        copies=np.asarray(settings.copies).tolist(),
        seed=make_rng(request.seed).bytes(8).hex() if named else None,
        initial_layout=np.asarray(settings.initial_layout).tolist(),
        pass_manager=settings.pass_manager is not None,
        tapped=None if known is None else known.tapped,
        labels={} if known is None else known.labels,
        states=request.states,
        preparation_values=np.concatenate([each.values.ravel() for each in own]) if own else None,
    )


def check_same(folder: Folder, asked: StoredRequest, layout: Any) -> None:
    """Refuse a folder that holds another experiment."""
    manifest = folder.manifest
    if difference := _other_request(manifest, asked) or _other_place(manifest, asked, layout):
        raise ValueError(
            f"folder must be new or hold this same experiment, but {str(folder.path)!r} "
            f"holds {difference}. Choose another folder, or get that run with collect."
        )


def _other_request(manifest: Manifest, asked: StoredRequest) -> str | None:
    stored, spelled = manifest.request, manifest.provenance.comparable
    preparation = asked.preparation and spelled(asked.preparation)
    asked = replace(asked, reservoir=spelled(asked.reservoir), preparation=preparation)
    if asked.simulated != stored.simulated:
        return f"a {'simulation of' if stored.simulated else 'run on'} {stored.backend}"
    # The default, None, is the same request as whichever reset the run was stored with.
    if asked.reset not in (None, used := manifest.provenance.reset or stored.reset):
        return f"one with reset {used!r}, not {asked.reset!r}"
    settings = ("options", "reset_error", "initial_layout", "pass_manager")
    for name in ("backend", "reservoir", "shots", *settings):
        if getattr(asked, name) != getattr(stored, name):
            return f"one with {name} {getattr(stored, name)!r}, not {getattr(asked, name)!r}"
    if list(asked.labels) != list(stored.labels):
        return f"one with labels {list(stored.labels)!r}, not {list(asked.labels)!r}"
    inputs = "states" if asked.preparation is None else "preparation_values"
    pairs = [(asked.labels[name], stored.labels[name]) for name in asked.labels]
    pairs.append((getattr(asked, inputs), getattr(stored, inputs)))
    if asked.preparation != stored.preparation or not all(_close(*pair) for pair in pairs):
        return "one with other states or labels"
    if asked.seed not in (None, stored.seed):
        return "one with another seed"
    # The default, None, is the same request as whatever it stood for.
    made = manifest.provenance.calibration
    by_default = asked.preparation is not None or manifest.setup is not None
    wanted = by_default if asked.calibration is None else asked.calibration
    if asked.calibration != stored.calibration and wanted != made:
        return f"one with calibration={made}, not {wanted}"
    return None


def _other_place(manifest: Manifest, asked: StoredRequest, wanted: Any) -> str | None:
    layout: Any = manifest.provenance.layout
    layouts = np.atleast_2d(layout)
    if wanted is not None and not np.array_equal(np.atleast_2d(wanted), layouts):
        return f"one with layout {tuple(layout)}, not {describe(np.asarray(wanted).tolist())}"
    if getattr(wanted, "preparation_time", 0) > layout.preparation_time + TICK_SECONDS:
        return "one whose inputs are prepared sooner than this layout asks"
    # An array is read out by its own calibration, so it need not imitate another run's inputs.
    plain = manifest.provenance.preparation.kind == "pure" and not manifest.setup
    if getattr(wanted, "purified", False) and plain:
        return "one whose states are prepared without the ancillas that this layout asks for"
    implied = (1, "max") if wanted is not None else ("max",) * (manifest.request.copies == "max")
    if asked.copies not in (len(layouts), *implied):
        return f"one with {len(layouts)} copies, not {asked.copies!r}"
    return None


def _digest(own: Preparation) -> str:
    rows = own.values[[0, len(own) // 2, -1]]
    digests = [circuit_digest(own.circuit.assign_parameters(row)) for row in rows]
    return "-".join([*digests, *map(str, own.qubits)])


def _close(ours: Array, theirs: Array) -> bool:
    """Compare within rounding, since another machine may draw the same states a little apart."""
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, 1e-10, equal_nan=True)
