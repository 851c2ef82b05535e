"""What a device and the service accept, and what a job costs. The client checks none of it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.providers import BackendV2

from qelm_qiskit.circuits.instructions import angle_values
from qelm_qiskit.placement.chip import Chip
from qelm_qiskit.placement.transpiling import operations
from qelm_qiskit.runners.options import Options, as_rewritten, randomise
from qelm_qiskit.support.checks import Array, check_number

MAX_EXECUTIONS = 10_000_000
MAX_JOB_SECONDS = 3 * 3600

_MAX_JOBS = 1000
_MAX_PAYLOAD_BYTES = 300 * 10**6
_MAX_TWO_QUBIT_GATES = 5_000_000
# The control electronics hold this many instructions per qubit and job.
_MAX_INSTRUCTIONS = 26_800_000
_INSTRUCTIONS = {"rz": 1, "delay": 1, "measure": 10, "reset": 17, "reset_2": 17}
_START_INSTRUCTIONS, _ONE_QUBIT_INSTRUCTIONS, _TWO_QUBIT_INSTRUCTIONS = 50, 2, 5

SECONDS_PER_JOB = 2.0
_USUAL_REP_DELAY = 250e-6
# IBM's rule of thumb, 0.35 ms per execution, allows this much for a circuit however short. It
# is for the usual pause, and shrinks with a shorter one.
_SHORTEST_CIRCUIT = 100e-6
# A job must stay well below the longest that IBM allows, since its estimate may be too low.
_TIME_LIMIT_MARGIN = 3


def check_runs_on(circuit: QuantumCircuit, backend: BackendV2, chip: Chip) -> None:
    """Refuse instructions that the device lacks, or lists as faulty today."""
    if problem := _first_problem(circuit, chip):
        raise ValueError(
            f"backend must be able to run the circuit, but {backend.name} {problem}. Wait for "
            "its next calibration, or start a run with another layout."
        )


def checked_as_sent(
    circuit: QuantumCircuit, options: Options, backend: BackendV2, chip: Chip
) -> QuantumCircuit:
    """Return a circuit as the runtime rewrites it, if the device can run it before and after."""
    check_runs_on(circuit, backend, chip)
    rewritten = as_rewritten(circuit, options, backend)
    if rewritten is not circuit and (problem := _first_problem(rewritten, chip)):
        raise ValueError(
            f"options must add gates only where they work, but {backend.name} {problem}. "
            "twirling.strategy='all' and dynamical_decoupling.skip_reset_qubits=False both reach "
            "qubits that the circuit does not use."
        )
    return rewritten


def _first_problem(circuit: QuantumCircuit, chip: Chip) -> str | None:
    used = {(entry.name, qubits) for entry, qubits in operations(circuit)}
    # Decoupling makes every qubit of the chip wait, which a faulty one can do too.
    problems = (chip.problem(name, qubits) for name, qubits in sorted(used) if name != "delay")
    return next(filter(None, problems), None)


def check_angles(circuit: QuantumCircuit, values: Array) -> None:
    """Refuse rows that make an angle infinite or complex, or one that the device cannot turn."""
    columns = dict(zip(circuit.parameters, values.T, strict=True))
    angles = {
        (entry.name, angle)
        for entry, _ in operations(circuit)
        for angle in entry.params
        if isinstance(angle, ParameterExpression) or entry.name == "rzz"
    }
    for name, angle in angles:
        try:
            found = angle_values(angle, _telling_rows(angle, columns))
        except (ArithmeticError, RuntimeError) as error:
            raise ValueError(f"The angle {angle} has no value in some row: {error}") from None
        if name == "rzz" and not 0 <= found.min() <= found.max() <= np.pi / 2 + 1e-10:
            raise ValueError(
                f"A device's rzz gates need angles from 0 to pi/2, got {found.min():.3g} to "
                f"{found.max():.3g}. Get the backend without use_fractional_gates."
            )


def _telling_rows(
    angle: ParameterExpression | float, columns: dict[object, Array]
) -> dict[object, Array]:
    """Keep only the rows of the least and the greatest value, if the angle is linear."""
    # A quotient can be linear and yet have no value in some row.
    if not isinstance(angle, ParameterExpression) or re.search(r"/[^\d]", str(angle)):
        return columns
    try:
        slopes = {each: angle.gradient(each) for each in angle.parameters}
    except RuntimeError:  # It has no derivative.
        return columns
    if not slopes or not all(isinstance(slope, int | float) for slope in slopes.values()):
        return columns
    varying = sum(slope * columns[each] for each, slope in slopes.items())
    return {each: columns[each][[np.argmin(varying), np.argmax(varying)]] for each in slopes}


def most_rows(pubs: Sequence[tuple[QuantumCircuit, int, int]], randomisations: int) -> int:
    """Return the rows that a job can hold however few shots it takes, in these proportions.

    Args:
        pubs: Each circuit as the runtime rewrites it, the values in a row, and the rows.
        randomisations: How many the runtime makes of each row.
    """
    instructions = payload = 0
    for circuit, columns, rows in pubs:
        load: Counter[int] = Counter()
        used = Counter((entry.name, qubits) for entry, qubits in operations(circuit))
        for (name, qubits), count in used.items():
            gate = _ONE_QUBIT_INSTRUCTIONS if len(qubits) == 1 else _TWO_QUBIT_INSTRUCTIONS
            load.update(dict.fromkeys(qubits, count * _INSTRUCTIONS.get(name, gate)))
        instructions += rows * (_START_INSTRUCTIONS + max(load.values())) * randomisations
        payload += rows * max(1, math.ceil(8 * columns * 4 / 3))  # In base 64.
        if (gates := count_two_qubit_gates(circuit)) > _MAX_TWO_QUBIT_GATES:
            raise ValueError(
                f"The circuit must have at most {_MAX_TWO_QUBIT_GATES:,} two-qubit gates, "
                f"got {gates:,}."
            )
    rows = sum(rows for *_, rows in pubs)
    return min(rows * _MAX_INSTRUCTIONS // instructions, rows * _MAX_PAYLOAD_BYTES // payload)


def check_job_size(rows: int, most: int, randomisations: int) -> None:
    """Refuse a job of more rows than `most_rows` allows."""
    if rows > most:
        fewer = ", or lower twirling.num_randomizations" if randomisations > 1 else ""
        raise ValueError(
            f"states must have at most {most:,} rows for one job of this circuit to fit the "
            f"service's limits, got {rows:,} with any calibration rows and repeats. Split them "
            f"over runs with one layout{fewer}."
        )


def count_two_qubit_gates(circuit: QuantumCircuit) -> int:
    """Count two-qubit gates, those in branches too."""
    return sum(len(qubits) == 2 for _, qubits in operations(circuit))


def seconds_per_execution(backend: BackendV2, duration: float, options: Options) -> float:
    """Return the device time of one shot, with the pause that follows it."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    pause = options.get("execution", {}).get("rep_delay")
    if pause is None:
        pause = getattr(configuration, "default_rep_delay", _USUAL_REP_DELAY)
    else:
        allowed = getattr(configuration, "rep_delay_range", (0, 1))
        check_number("options.execution.rep_delay", pause, *allowed)
    return pause + max(duration, _SHORTEST_CIRCUIT * min(pause / _USUAL_REP_DELAY, 1))


def most_executions(seconds_each: float) -> int:
    """Return how many executions fit into one job."""
    return min(MAX_EXECUTIONS, int(MAX_JOB_SECONDS / _TIME_LIMIT_MARGIN / seconds_each))


def split_shots(rows: int, shots: int, seconds_each: float, options: Options) -> tuple[int, ...]:
    """Return the shots of each job. Every job holds all rows, so drift reaches all alike."""
    executions = most_executions(seconds_each)
    most = executions // rows
    if randomise(options, 1)[1] > most:
        raise ValueError(
            f"states must have at most {executions // randomise(options, 1)[1]:,} rows to fit "
            f"one job, got {rows:,}. Split them over runs with one layout."
        )
    for jobs in range(-(-shots // most), _MAX_JOBS + 1):
        shares = tuple((shots + job) // jobs for job in reversed(range(jobs)))
        if all(randomise(options, share)[1] <= most for share in set(shares)):
            return shares
    raise ValueError(f"shots must fit into {_MAX_JOBS} jobs, got {shots:,} for {rows:,} states.")


def job_seconds(
    rows: int, shares: Sequence[int], seconds_each: float, options: Options
) -> tuple[float, ...]:
    """Estimate the device time of each job."""
    return tuple(
        SECONDS_PER_JOB + rows * randomise(options, share)[1] * seconds_each for share in shares
    )
