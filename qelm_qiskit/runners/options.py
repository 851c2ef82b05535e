"""The runtime's sampler options, as plain JSON values, and what they do to a job."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from qelm_qiskit.runners.internals import prepared_circuit, twirled_shots
from qelm_qiskit.runners.kinds import is_instance
from qelm_qiskit.support.checks import describe, warn

Options: TypeAlias = dict[str, Any]

_MAX_OWN_TAGS, _LONGEST_TAG = 7, 86  # The service takes eight, and one is ours.


def check_options(options: Any) -> Options:
    """Return the settings that differ from the runtime's defaults, if a run can work with them."""
    if options is None or (isinstance(options, Mapping) and not options):
        return {}
    from qiskit_ibm_runtime.options_models import SamplerOptions

    if is_instance(options, "qiskit_ibm_runtime.options", "SamplerOptions"):
        raise TypeError(
            "options must be a dict, or a SamplerOptions from qiskit_ibm_runtime.options_models, "
            "got the older class of that name from qiskit_ibm_runtime.options."
        )
    if not isinstance(options, Mapping | SamplerOptions):
        raise TypeError(f"options must be a dict or SamplerOptions, got {describe(options)}.")
    try:
        model = SamplerOptions(**options) if isinstance(options, Mapping) else options
    except ValueError as error:
        raise ValueError(f"options must be the runtime's sampler options: {error}") from None
    twirl = model.twirling
    refused = {
        "environment.private, with which an interrupted download loses the result": (
            model.environment.private
        ),
        f"environment.job_tags to more than {_MAX_OWN_TAGS} tags": (
            len(model.environment.job_tags) > _MAX_OWN_TAGS
        ),
        f"environment.job_tags to a tag of more than {_LONGEST_TAG} characters": (
            any(len(tag) > _LONGEST_TAG for tag in model.environment.job_tags)
        ),
        "execution.meas_type, since counts need bits": model.execution.meas_type != "classified",
        "execution.init_qubits off, since the nodes must start in zero": (
            not model.execution.init_qubits
        ),
        "both twirling.num_randomizations and shots_per_randomization, which overrides shots": (
            "auto" not in (twirl.num_randomizations, twirl.shots_per_randomization)
        ),
    }
    for setting, found in refused.items():
        if found:
            raise ValueError(f"options must not set {setting}.")
    plain = model.model_dump(mode="json", exclude_defaults=True, exclude={"simulator"})
    plain.pop("default_shots", None)
    if limit := plain.get("environment", {}).pop("max_execution_time", None):
        plain.setdefault("max_execution_time", limit)
    if not (twirl.enable_gates or twirl.enable_measure):
        plain.pop("twirling", None)
    if not model.dynamical_decoupling.enable:
        plain.pop("dynamical_decoupling", None)
    elif "skip_reset_qubits" not in model.dynamical_decoupling.model_fields_set:
        # Otherwise every unused qubit of the chip is pulsed, the idle ones between copies too.
        plain["dynamical_decoupling"]["skip_reset_qubits"] = True
    return {name: value for name, value in plain.items() if value}


def added_gates(options: Options) -> Options:
    """Return the options with which the runtime rewrites the circuit."""
    groups = {
        name: options[name] for name in ("dynamical_decoupling", "twirling") if name in options
    }
    return {name: {k: v for k, v in group.items() if v} for name, group in groups.items()}


def twirls_gates(options: Options) -> bool:
    """Return whether gates are twirled, which the runtime cannot do across explicit delays."""
    return bool(options.get("twirling", {}).get("enable_gates"))


def warn_if_not_simulated(options: Options) -> None:
    """Say that a simulation leaves out what the runtime would add."""
    if names := " and ".join(added_gates(options)):
        warn(f"The simulation leaves out {names}. Only a device applies these options.")


def randomise(options: Options, shots: int) -> tuple[int, int]:
    """Return a job's randomisations of each row, and its shots once twirling has rounded up."""
    if "twirling" not in options:
        return 1, shots
    names = ("num_randomizations", "shots_per_randomization")
    count, each = twirled_shots(shots, *(options["twirling"].get(name, "auto") for name in names))
    return count, count * each


def as_rewritten(circuit: QuantumCircuit, options: Options, backend: BackendV2) -> QuantumCircuit:
    """Return the circuit that the runtime would make of this one. Nothing is sent."""
    if not (added := added_gates(options)):
        return circuit
    try:
        return prepared_circuit((circuit, np.ones((1, circuit.num_parameters))), options, backend)
    except ImportError:
        raise
    except Exception as error:  # Its libraries share no base class for their errors.
        raise ValueError(
            f"options must suit the circuit, but the runtime cannot apply {' and '.join(added)} "
            f"to it: {error}"
        ) from None
