"""What a folder records before anything is sent: all that finishing the run needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qiskit import QuantumCircuit

from qelm_qiskit.circuits.qpy_format import circuit_from_qpy
from qelm_qiskit.data.archive import PathLike, read_archive, write_archive
from qelm_qiskit.data.array_setup import ArraySetup
from qelm_qiskit.data.migrations import folder_from_version_1
from qelm_qiskit.data.provenance import SHUFFLED_MARK, Provenance
from qelm_qiskit.data.recipe import Recipe
from qelm_qiskit.hardware.ledger import TIMED_OUT, Share
from qelm_qiskit.hardware.limits import MAX_JOB_SECONDS
from qelm_qiskit.runners.options import Options
from qelm_qiskit.support.checks import Array

# The entries of the file's header, and of its `request`. Each is also a field of that name.
_ENTRIES = (
    *("tag", "instance", "device_settings", "registers", "num_outcomes"),
    *("job_shots", "job_seconds", "time_limits"),
)
_REQUEST_ENTRIES = (
    *("simulated", "backend", "reservoir", "preparation", "shots", "calibration"),
    *("options", "reset", "reset_error", "copies", "seed", "initial_layout", "pass_manager"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredRequest:
    """The arguments of `submit` that define an experiment. None depends on the day's error rates.

    Attributes:
        reservoir: Its fingerprint.
        preparation: A digest of the caller's circuits, or None for given states.
        seed: A digest of the seed, or None if it cannot name an experiment.
        pass_manager: Whether the caller's own transpiled the stored circuits.
        states: The inputs, where they are known.
        preparation_values: The values of the caller's circuits, in one flat array.
    """

    simulated: bool
    backend: str
    reservoir: str
    preparation: str | None
    shots: int | None
    calibration: bool | float | None
    options: Options
    reset: str | None
    reset_error: float | None
    copies: int | str
    seed: str | None
    initial_layout: list[int] | None
    pass_manager: bool
    tapped: tuple[int, ...] | None
    labels: Mapping[str, Array]
    states: Array | None
    preparation_values: Array | None


@dataclass(frozen=True, eq=False)
class Pub:
    """One circuit of every job.

    Attributes:
        encoded: The circuit as QPY bytes.
        values: One row per input, or per calibration row. An array has one for each setting.
        orders: For each share of the shots, the rows in the order of sending, with their repeats.
    """

    encoded: Array
    values: Array
    orders: Array

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The circuit to send. Only sending reads it, so counts outlive the QPY format."""
        circuit = circuit_from_qpy(self.encoded)
        circuit.metadata = {"note": SHUFFLED_MARK}
        return circuit

    @property
    def repeats(self) -> int:
        """How often a job runs each row."""
        return self.orders.shape[1] // len(self.values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Manifest:
    """The content of a folder's `experiment.npz`.

    Attributes:
        request: What was asked for.
        provenance: The record that the dataset will carry.
        recipe: The circuits that it will carry. Format version 1 has none.
        pubs: The inputs' circuits, and last that of the calibration if there is one.
        flips: Those of the calibration, or None without one.
        setup: The blocks and settings of an array, or None for a single reservoir.
        tag: Starts the tag of each job.
        instance: The instance that the jobs go to.
        device_settings: The keyword arguments that open the same device again.
        registers: The outcome register of each copy.
        num_outcomes: The columns of the counts, or None for an array.
        job_shots: The shots of each share's job.
        job_seconds: Its estimated device time.
        time_limits: The device time after which IBM is to stop it.
    """

    request: StoredRequest
    provenance: Provenance
    recipe: Recipe | None
    pubs: tuple[Pub, ...]
    flips: Array | None
    setup: ArraySetup | None
    tag: str
    instance: Any
    device_settings: Mapping[str, Any]
    registers: list[str]
    num_outcomes: int | None
    job_shots: list[int]
    job_seconds: list[float]
    time_limits: list[int]

    @property
    def runs_per_input(self) -> int:
        """How often a job runs each input, over all copies, repeats and settings."""
        settings = self.setup.settings[0].shape[1] if self.setup else 1
        return len(self.registers) * self.pubs[0].repeats * settings

    @property
    def version_1(self) -> bool:
        """Whether the folder was written in format version 1."""
        return not self.provenance.knows_delay_units

    def time_limit(self, share: Share) -> int:
        """Return the device time after which IBM is to stop a share's next job.

        With the same limit, a job that timed out would be charged for nothing once more. But the
        user's own `max_execution_time` stays.
        """
        first = share.time_limit or self.time_limits[share.index]
        own = self.request.options.get("max_execution_time") or MAX_JOB_SECONDS
        return min(first * 2 ** len(share.having(TIMED_OUT)), own)

    def save(self, path: PathLike) -> None:
        """Write the file, atomically."""
        request = self.request
        recipe_header, recipe_arrays = self.recipe.to_file() if self.recipe else ({}, {})
        setup_header, setup_arrays = self.setup.to_file() if self.setup else ({}, {})
        header = {
            **setup_header,
            **recipe_header,
            **{name: getattr(self, name) for name in _ENTRIES},
            "request": {
                **{name: getattr(request, name) for name in _REQUEST_ENTRIES},
                "labels": list(request.labels),
                "tapped": request.tapped,
            },
            "provenance": self.provenance.to_json(),
            "circuits": len(self.pubs),
        }
        arrays = {
            **recipe_arrays,
            **setup_arrays,
            "states": request.states,
            "preparation_values": request.preparation_values,
            "calibration_flips": self.flips,
            **{f"label_{i}": column for i, column in enumerate(request.labels.values())},
        }
        for i, pub in enumerate(self.pubs):
            arrays[f"circuit_{i}"], arrays[f"values_{i}"] = pub.encoded, pub.values
            arrays[f"orders_{i}"] = pub.orders
        write_archive(path, "Experiment", header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Manifest":
        """Read the file, of any format version."""
        with read_archive(path, "Experiment") as (header, arrays):
            if header["version"] == 1:
                header, arrays = folder_from_version_1(header, arrays)
            asked = header["request"]
            request = StoredRequest(
                **{name: asked[name] for name in _REQUEST_ENTRIES},
                tapped=asked.get("tapped"),
                labels={name: arrays[f"label_{i}"] for i, name in enumerate(asked["labels"])},
                states=arrays.get("states"),
                preparation_values=arrays.get("preparation_values"),
            )
            return cls(
                **{name: header[name] for name in _ENTRIES},
                request=request,
                provenance=Provenance.from_json(header["provenance"]),
                recipe=Recipe.from_file(header, arrays),
                pubs=tuple(
                    Pub(arrays[f"circuit_{i}"], arrays[f"values_{i}"], arrays[f"orders_{i}"])
                    for i in range(header["circuits"])
                ),
                flips=arrays.get("calibration_flips"),
                setup=ArraySetup.from_file(header, arrays),
            )
