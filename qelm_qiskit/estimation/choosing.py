"""Which measurements a list of targets needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from qelm_qiskit.circuits.arrays import ReservoirArray, reservoir_array
from qelm_qiskit.circuits.reservoir import Reservoir
from qelm_qiskit.design.bases import choose_bases
from qelm_qiskit.quantum.columns import MAX_RECONSTRUCTED_QUBITS
from qelm_qiskit.quantum.locality import on_tapped
from qelm_qiskit.quantum.targets import Subsystem
from qelm_qiskit.readout.arrays.one_copy import OneCopy
from qelm_qiskit.readout.arrays.terms import Expansion, needs_swaps


@dataclass(frozen=True, eq=False)
class Choice:
    """One measurement: its reservoir, the qubits that it taps, and its targets by their place."""

    reservoir: Reservoir | ReservoirArray
    qubits: tuple[int, ...]
    targets: Mapping[int, Subsystem]


def given_choice(
    targets: list[Subsystem], width: int, reservoir: Reservoir | ReservoirArray
) -> Choice:
    """Put a user's reservoir on the whole state, or on the qubits that the targets touch."""
    places = dict(enumerate(targets))
    qubits = tuple(range(width)) if reservoir.num_inputs == width else _touched(places)
    if reservoir.num_inputs != len(qubits):
        raise ValueError(
            f"reservoir must take the {len(qubits)} qubit(s) that the targets touch, got "
            f"num_inputs={reservoir.num_inputs}."
        )
    return Choice(reservoir, qubits, places)


def choose(
    targets: list[Subsystem], shots: int, fits: Callable[[Choice, int], bool] | None = None
) -> list[Choice]:
    """Measure purities on two copies, and all else directly.

    With `fits`, which tells whether a choice can be the measurement with a given index, the
    purities are shared among as many windows as the device needs. One whose nodes find no room
    even so comes from its Paulis, if those are few enough.
    """
    direct = {place: target for place, target in enumerate(targets) if not needs_swaps(target)}
    windows: list[Choice] = []
    purities = {place: target for place, target in enumerate(targets) if place not in direct}
    if purities and fits is None:
        windows.append(_two_copies(purities))
    for place in sorted(purities if fits else (), key=lambda place: -len(targets[place].qubits)):
        assert fits is not None
        own = {place: targets[place]}
        for index, window in enumerate(windows):
            wider = _two_copies({**window.targets, **own})
            if wider.qubits == window.qubits or fits(wider, index):
                windows[index] = wider
                break
        else:
            alone = _two_copies(own)
            if len(alone.qubits) > MAX_RECONSTRUCTED_QUBITS or fits(alone, len(windows)):
                windows.append(alone)
            else:
                direct |= own
    return [*windows, *([_one_copy(direct, shots)] if direct else [])]


def _touched(targets: Mapping[int, Subsystem]) -> tuple[int, ...]:
    return tuple(sorted({qubit for target in targets.values() for qubit in target.qubits}))


def _two_copies(targets: Mapping[int, Subsystem]) -> Choice:
    qubits = _touched(targets)
    return Choice(reservoir_array(len(qubits), injections=2), qubits, targets)


def _one_copy(targets: Mapping[int, Subsystem], shots: int) -> Choice:
    """Give every target, and every Pauli of a density matrix, the same say in the axes."""
    qubits = _touched(targets)
    terms, mix, _ = Expansion.of([on_tapped(t, qubits) for t in targets.values()], False).matrix()
    if not terms:
        return Choice(reservoir_array(len(qubits)), qubits, targets)
    one_copy = OneCopy(terms)
    bases = choose_bases(one_copy.paulis, mix @ one_copy.uses, len(qubits), shots)
    return Choice(
        reservoir_array(len(qubits), bases=bases, settings=max(len(bases), 2)), qubits, targets
    )
