"""The options that describe an experiment, which `run`, `plan` and `submit` share."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

import qelm_qiskit as qelm
from qelm_qiskit.cli.inputs import build_inputs, own_inputs, parse_qubits
from qelm_qiskit.cli.outputs import INPUT_FILE, OUTPUT_FILE, check_outputs, is_file, option_group
from qelm_qiskit.cli.reservoirs import build_reservoir, design, save_reservoir
from qelm_qiskit.cli.saved import only_dataset
from qelm_qiskit.cli.targets import STATE_TARGETS, target_files

_Command = TypeVar("_Command", bound=Callable[..., Any])
_POSITIVE, _SEED = click.IntRange(min=1), click.IntRange(min=0)
_KINDS = click.Choice(["mixed", "pure", "product", "varied"])


class _CountOr(click.ParamType):
    """A positive whole number, or one word that stands for a value."""

    def __init__(self, word: str, meaning: Any) -> None:
        self.name, self.word, self.meaning = f"N|{word}", word, meaning

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() == self.word:
            return self.meaning
        if not str(value).isdecimal() or int(value) < 1:
            self.fail(f"must be a positive whole number or {self.word!r}, got {value!r}.")
        return int(value)


class _Share(click.ParamType):
    """Calibration's share of the executions, or on or off."""

    name = "on|off|SHARE"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = {"on": True, "true": True, "off": False, "false": False}
        if str(value).lower() in words:
            return words[str(value).lower()]
        with suppress(ValueError):
            if 0 <= float(value) < 1:
                return float(value)
        self.fail(f"must be on, off, or a share from 0 to below 1, got {value!r}.")


def _option(name: str, text: str, kind: Any = None, **settings: Any) -> tuple[str, Any]:
    metavar = "N" if isinstance(kind, click.IntRange) else None
    return name, click.option(
        name, help=text, type=kind, **{"show_default": True, "metavar": metavar, **settings}
    )


# Options without a default are None, so that one which does not apply can be refused.
_OPTIONS = [
    _option(
        "--reservoir",
        "random, haar, hamiltonian; array, for a small block on each qubit of a wide state; an "
        "OpenQASM or QPY file; or a saved reservoir or array (.npz).",
        default="random",
        metavar="FAMILY|FILE",
    ),
    _option("--nodes", "Qubits beside the inputs.  [default: 3]", _POSITIVE),
    _option(
        "--inputs",
        "Qubits in each input state.  [default: 1; for an array, the circuit's]",
        _POSITIVE,
    ),
    _option("--injections", "Copies of the input per shot.  [default: 1]", _POSITIVE),
    _option("--reps", "Layers of a random reservoir, or Trotter steps.", _POSITIVE),
    _option("--measure", "Which qubits.  [default: all]", click.Choice(["all", "nodes"])),
    _option(
        "--topology",
        "Of a hamiltonian reservoir.  [default: chain]",
        click.Choice(["chain", "single_link", "complete"]),
    ),
    _option("--time", "How long a hamiltonian reservoir evolves.  [default: 5]", float),
    _option("--settings", "An array's random settings for each input.  [default: 256]", _POSITIVE),
    _option("--bases", "The axes that an array measures.  [default: random]", metavar="ZZZ,XXX"),
    _option("--reservoir-seed", "Seeds the reservoir and its design.  [default: 0]", _SEED),
    _option(
        "--design",
        f"Tune the reservoir for a target: {STATE_TARGETS}. May repeat.",
        multiple=True,
        metavar="TARGET",
    ),
    _option("--design-kind", "The states to design for.  [default: varied]", _KINDS),
    _option("--design-shots", "The shots to design for.  [default: 4096]", _POSITIVE),
    _option("--save-reservoir", "Keep the reservoir, for --reservoir FILE.npz.", OUTPUT_FILE),
    _option(
        "--states",
        "How many random states, or a file of states (.npy, .npz or text).  [default: 200]",
        metavar="N|FILE",
    ),
    _option("--kind", "Of the random states.  [default: mixed]", _KINDS),
    _option("--input-circuit", "An OpenQASM or QPY file that makes the inputs.", INPUT_FILE),
    _option(
        "--input-qubits",
        "The circuit's qubits that form the input.  [default: all]",
        metavar="0-3,7",
    ),
    _option(
        "--values",
        "A parameter or vector as NAME=0,0.5,1, NAME=START:STOP:COUNT or NAME=FILE. Or all of "
        "them: a list in the order that the circuit declares, or a file (table, text or .npy).",
        multiple=True,
        metavar="NAME=...|FILE",
    ),
    _option("--shots", "Shots per state.", _CountOr("exact", None), default=4096),
    _option(
        "--calibration",
        "Add calibration rows, or give their share of the executions.  "
        "[default: on for your own circuit with noise]",
        _Share(),
    ),
    _option("--seed", "Seeds the states and the shots, not the reservoir.", _SEED, default=0),
    _option(
        "--layout",
        "Physical qubits, inputs first, with / between copies; or an earlier dataset, for its own.",
        metavar="3,4,5|FILE",
    ),
    _option(
        "--initial-layout",
        "A physical qubit for each qubit of the circuit. The nodes are found beside it.",
        metavar="3,4,5",
    ),
    _option("--copies", "Copies on the device that share the shots.", _CountOr("max", "max")),
]


class Setup(NamedTuple):
    """An experiment, ready for `qelm.run(reservoir, states, backend=..., **settings)`.

    Attributes:
        reservoir: The reservoir, designed if that was asked for.
        states: Density matrices, or a `Preparation`.
        settings: `shots`, `calibration`, `seed`, `layout`, `initial_layout` and `copies`.
        labels: The values of an input circuit's parameters, by name.
    """

    reservoir: "qelm.Reservoir"
    states: Any
    settings: dict[str, Any]
    labels: dict[str, Any]


def experiment_options(command: _Command) -> _Command:
    """Give a command the options of an experiment. It takes them as `**options`."""
    return option_group(*dict(_OPTIONS).values())(command)


def options_named(*names: str) -> Callable[[Any], Any]:
    """Give a command some of those options."""
    return option_group(*map(dict(_OPTIONS).__getitem__, names))


def run_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `run` that the options give directly."""
    initial = options["initial_layout"]
    return {
        "shots": options["shots"],
        "calibration": options["calibration"],
        "initial_layout": None if initial is None else parse_qubits("--initial-layout", initial),
        "copies": options["copies"] or 1,
    }


def input_files(options: Mapping[str, Any]) -> list[Path]:
    """Return the files that the options read."""
    given = [options.get(name) for name in ("reservoir", "states", "input_circuit", "layout")]
    given += [part for text in options["values"] for part in (text, text.partition("=")[2])]
    files = [Path(text) for text in given if text and is_file(text)]
    return files + target_files(options.get("design", ()))


def build_experiment(
    options: Mapping[str, Any], backend: Any = None, *, force: bool = False
) -> Setup:
    """Turn the values of `experiment_options` into an experiment, and save its reservoir if asked.

    Args:
        options: The command's `**options`.
        backend: The backend that a design is for.
        force: Whether `--save-reservoir` may replace a file that holds something else.
    """
    from qelm_qiskit.circuits.experiment import experiments_for

    check_outputs([options["save_reservoir"]], input_files(options), force=True)
    own = own_inputs(options)
    reservoir = build_reservoir(options, own)
    states, labels, seed = build_inputs(options, own, reservoir.num_inputs)
    experiments_for(reservoir, states)  # A mismatch is reported before the wait for a design.
    layout, earlier = _layout(options["layout"])
    settings = {**run_settings(options), "seed": seed, "layout": layout}
    reservoir = design(reservoir, options, backend)
    if earlier and earlier != reservoir.fingerprint:
        from qelm_qiskit.support.checks import warn

        warn(
            f"{options['layout']!r} was measured with another reservoir, so a model trained on it "
            "will refuse these counts. Give the same reservoir options, or --reservoir FILE.npz."
        )
    if options["save_reservoir"]:
        save_reservoir(reservoir, options["save_reservoir"], force=force)
    return Setup(reservoir, states, settings, labels)


def _layout(text: str | None) -> tuple[Any, str | None]:
    """Return a layout, and the fingerprint of the reservoir that was measured on it, if any."""
    if text is None:
        return None, None
    if not is_file(text):
        if re.search(r"[^-\d\s,/()\[\]]", text):
            raise ValueError(f"--layout's file {text!r} does not exist. Or list qubits, as 3,4,5.")
        copies = [parse_qubits("--layout", part) for part in text.split("/")]
        return copies if len(copies) > 1 else copies[0], None
    provenance = only_dataset(Path(text)).provenance
    if provenance is None or provenance.layout is None:
        raise ValueError(f"--layout must be a dataset from a device, but {text!r} has no layout.")
    return provenance.layout, provenance.reservoir
