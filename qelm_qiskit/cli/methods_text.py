"""A paragraph for the methods section of a paper, from the record of a run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import qelm_qiskit as qelm

if TYPE_CHECKING:
    from qelm_qiskit.data.calibration import Calibration

_PREPARED = {
    "own": "made by the circuit under study",
    "pure": "given pure states, prepared by a synthesised circuit",
    "purified": "given states, prepared from their purifications with ancillas",
}


def reservoir_sentence(inputs: object, nodes: object, injections: object, measure: object) -> str:
    """Say what a reservoir does in one shot."""
    measured = "all its qubits were" if measure == "all" else "its nodes were"
    return (
        f"The reservoir had {inputs} input qubit(s) and {nodes} node(s). Each shot injected the "
        f"input {injections} time(s), after which {measured} measured."
    )


def array_sentence(inputs: object, nodes: object, injections: object) -> str:
    """Say what an array does in one shot."""
    return (
        f"An array of small reservoirs had {inputs} input qubit(s) and {nodes} node(s) in all. "
        f"Each shot injected the input {injections} time(s), after a random one-qubit Clifford "
        "rotation of each qubit."
    )


def run_sentences(record: "qelm.Provenance") -> Iterator[str]:
    """Say what ran where."""
    shape = record.num_inputs, record.num_nodes, record.injections
    is_array = record.reservoir.endswith("-array")
    yield array_sentence(*shape) if is_array else reservoir_sentence(*shape, record.measure)
    if record.preparation.kind == "own" or (record.noisy and record.preparation.kind):
        yield f"The inputs were {_PREPARED[record.preparation.kind]}."
    yield _where(record)
    if record.layout is not None:
        copies = not isinstance(record.layout[0], int)
        shared = f", in {len(record.layout)} copies that shared the shots" if copies else ""
        yield f"The reservoir was on physical qubits {tuple(record.layout)}{shared}."
    if record.preparation.seconds:
        yield f"The nodes waited {record.preparation.seconds * 1e6:.2f} us for each later input."
    if record.reset_error and record.injections != 1:
        rate = record.reset_error
        chance = f"each qubit's {rate}" if isinstance(rate, str) else f"probability {rate:g}"
        yield f"Simulated resets failed with {chance}."
    added = [name for name in ("dynamical_decoupling", "twirling") if name in record.options]
    if added and not record.simulated:
        yield f"The runtime added {' and '.join(added).replace('_', ' ')}."


def data_sentences(data: "qelm.Dataset") -> Iterator[str]:
    """Say what was measured, and how often."""
    if data.provenance:
        yield from run_sentences(data.provenance)
    yield from _single_shots(data) if isinstance(data, qelm.ArrayDataset) else _counts(data)
    if data.provenance and data.provenance.executions:
        yield f"The whole run took {data.provenance.executions:,} circuit executions."


def _counts(data: "qelm.Dataset") -> Iterator[str]:
    yield f"There were {len(data):,} input(s), {_each_with(data)}."
    if data.calibration:
        yield (
            f"The measurement was calibrated in the same run, on {len(data.calibration):,} product "
            f"states drawn from a tetrahedron for each qubit and injection, "
            f"{_each_with(data.calibration)}."
        )


def _single_shots(data: "qelm.ArrayDataset") -> Iterator[str]:
    yield (
        f"There were {len(data):,} input(s), each with {data.shots[0]:,} shots under "
        f"{data.single_shots.bits.shape[2]:,} settings of those rotations."
    )
    if data.calibration:
        yield (
            f"Each block was calibrated in the same run, with {data.calibration.shots[0]:,} shots "
            f"on {data.calibration.bits.shape[2]:,} products of Pauli eigenstates."
        )


def software_sentence(record: "qelm.Provenance | None") -> str:
    """Name the versions that made a run."""
    versions = record.versions if record else {}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return f"The software was {listed}." if listed else ""


def _where(record: "qelm.Provenance") -> str:
    day = record.time[:10]
    dated = f" as calibrated on {record.calibrated_at[:10]}" if record.calibrated_at else ""
    if record.simulated is None:
        return f"The circuits ran through {record.backend} on {day}."
    if not record.simulated:
        return f"The circuits ran on the device {record.backend}{dated}, on {day}."
    if record.noisy:
        return f"The circuits were simulated with the noise model of {record.backend}{dated}."
    if record.backend_kind is None:  # Format version 1 does not say whether it had noise.
        return f"The circuits were simulated on {record.backend}."
    return "The circuits were simulated without device noise."


def _each_with(rows: "qelm.Dataset | Calibration") -> str:
    if rows.counts is None:
        return "with exact probabilities"
    ends = dict.fromkeys(f"{shots:,}" for shots in (rows.shots.min(), rows.shots.max()))
    return f"each with {' to '.join(ends)} shots"
