"""The reservoir that a command's options describe. Of the inputs, only an array needs the width."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import qelm_qiskit as qelm
from qelm_qiskit.cli.inputs import refuse_options
from qelm_qiskit.cli.outputs import check_npz_name, check_outputs, is_file, is_npz
from qelm_qiskit.cli.targets import parse_targets

_FAMILY_OPTIONS = {"random": ["reps"], "haar": [], "hamiltonian": ["reps", "topology", "time"]}
_SHAPE_OPTIONS = ("nodes", "reps", "topology", "time")
_SETTINGS = {"inputs": "num_inputs", "injections": "injections", "measure": "measure"}
_DEFAULT_NODES, _DESIGN_SHOTS, _DESIGN_STATES = 3, 4096, 200


def build_reservoir(options: Mapping[str, Any], inputs: "qelm.Preparation | None") -> Any:
    """Draw a reservoir from its family, or read it or an array from its file."""
    source = options["reservoir"]
    if source.lower() == "array":
        return _array(options, len(inputs.qubits) if inputs else 1)
    refuse_options(options, ["settings", "bases"], "a run without --reservoir array")
    settings = {key: options[name] for name, key in _SETTINGS.items() if options[name]}
    if (family := source.lower()) in _FAMILY_OPTIONS:
        own = _FAMILY_OPTIONS[family]
        refuse_options(options, set(_SHAPE_OPTIONS) - {"nodes", *own}, f"a {family} reservoir")
        settings |= {name: options[name] for name in own if options[name] is not None}
        return getattr(qelm, f"{family}_reservoir")(
            options["nodes"] or _DEFAULT_NODES, seed=options["reservoir_seed"] or 0, **settings
        )
    if not is_file(source):
        raise ValueError(
            f"--reservoir must be {', '.join(_FAMILY_OPTIONS)}, array or a file that exists, "
            f"got {source!r}."
        )
    refuse_options(options, _SHAPE_OPTIONS, "a reservoir from a file")
    if not is_npz(Path(source)):
        return qelm.Reservoir(qelm.load_circuit(source), **settings)
    saved = load_reservoir(Path(source))
    if isinstance(saved, qelm.ReservoirArray):
        refuse_options(options, ["measure"], "an array")
    for name, key in _SETTINGS.items():
        if options[name] is not None and options[name] != getattr(saved, key):
            raise ValueError(
                f"--{name} must be {getattr(saved, key)}, as saved in {source!r}, or be left out, "
                f"got {options[name]}."
            )
    return saved


def _array(options: Mapping[str, Any], width: int) -> "qelm.ReservoirArray":
    refuse_options(options, [*_SHAPE_OPTIONS, "measure", "reservoir_seed", "design"], "an array")
    given = {name: options[name] for name in ("injections", "settings") if options[name]}
    bases = None if options["bases"] is None else options["bases"].upper().replace(",", " ").split()
    return qelm.reservoir_array(options["inputs"] or width, bases=bases, **given)


def load_reservoir(path: Path) -> "qelm.Reservoir | qelm.ReservoirArray":
    """Read a saved reservoir or array."""
    from qelm_qiskit.data.archive import archive_kind

    is_array = archive_kind(path) == "ReservoirArray"
    return (qelm.ReservoirArray if is_array else qelm.Reservoir).load(path)


def design(
    reservoir: "qelm.Reservoir", options: Mapping[str, Any], backend: Any
) -> "qelm.Reservoir":
    """Tune a reservoir if the options ask for it, on states and shots of the design's own."""
    if not options["design"]:
        refuse_options(options, ["design_kind", "design_shots"], "a run without --design")
        return reservoir
    import numpy as np

    from qelm_qiskit.circuits.arrays import check_single

    check_single("With --design, --reservoir", reservoir)
    state_seed, design_seed = np.random.SeedSequence(options["reservoir_seed"] or 0).spawn(2)
    states = qelm.random_states(
        _DESIGN_STATES,
        num_qubits=reservoir.num_inputs,
        kind=options["design_kind"] or "varied",
        seed=state_seed,
    )
    targets = parse_targets(options["design"], reservoir.num_inputs)
    shots = options["design_shots"] or _DESIGN_SHOTS
    return qelm.design_reservoir(
        reservoir, targets, states, shots=shots, backend=backend, seed=design_seed
    )


def save_reservoir(reservoir: "qelm.Reservoir", path: Path, *, force: bool) -> None:
    """Save a reservoir. Finding it there already is no error, so a command can be repeated."""
    check_npz_name("--save-reservoir", path)
    with suppress(OSError, ValueError):
        if load_reservoir(path) == reservoir:
            return
    check_outputs([path], force=force)
    reservoir.save(path)
