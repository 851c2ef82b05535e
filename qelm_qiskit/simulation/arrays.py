"""Single shots of an array, from its whole circuit where that is small and else block by block."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.circuits.instructions import located
from qelm_qiskit.circuits.light_cone import light_cone, touched_qubits
from qelm_qiskit.circuits.matrices import has_branches, instruction_blocks
from qelm_qiskit.simulation.chain import Chain, TooEntangledError
from qelm_qiskit.simulation.drawing import (
    Detector,
    amplitude_detector,
    draw_bits,
    forgetful_detector,
)
from qelm_qiskit.simulation.evolution import (
    MAX_SECONDS,
    chain_order,
    evolved,
    grouped,
    sweep_chunks,
)
from qelm_qiskit.support.checks import Array
from qelm_qiskit.support.progress import progress_bar
from qelm_qiskit.support.routes import WORTH_A_SEARCH

if TYPE_CHECKING:  # Aer takes a while to load, and a run without noise does not need it.
    from qelm_qiskit.placement.placing import Placement
    from qelm_qiskit.simulation.aer import Model
    from qelm_qiskit.simulation.copies import Copies

# The norm of what is dropped at each bond, in units of one over the root of a row's shots.
_ERROR_SHARE = 0.1
# Up to here, it pays to ask whether the whole circuit is quick.
_FEW_BITS = 10


class _Row(NamedTuple):
    """The state at each injection, and each detector with its inputs' positions there."""

    chains: Sequence[Chain]
    stops: Sequence[tuple[Detector, Sequence[int]]]


def sample_array(
    experiment: ArrayExperiment,
    settings: Array,
    shots: int,
    rng: np.random.Generator,
    *,
    backend: Any = None,
    placement: "Placement | None" = None,
    reset_error: float | None = None,
    coherent_noise: float | None = None,
    report: Callable[[float], object] = float,
) -> Array:
    """Return packed bits `(copies, rows, count, shots, bytes)`.

    Args:
        experiment: The array and its source. With a placement, the placement's own is run.
        settings: `(rows, count, injections, inputs)`.
        shots: For each setting on each copy.
        rng: The source of chance.
        backend: None for no noise, an `AerSimulator`, or a snapshot.
        placement: For a backend with physical qubits.
        reset_error: As for `run`.
        coherent_noise: As for `run`.
        report: Is told the share of each simulated state's squared norm that was dropped.
    """
    experiment = placement.experiment if placement else experiment
    copies, size = len(placement.copies) if placement else 1, -(-experiment.reservoir.num_bits // 8)
    bits = np.zeros((copies, *settings.shape[:2], shots, size), dtype=np.uint8)
    tolerance = tolerance_for(copies * settings.shape[1] * shots)

    def draw(rows: Iterator[_Row], into: Array) -> None:
        for (chains, stops), codes, own in zip(rows, settings, into, strict=True):
            report(max(float(chain.discarded) for chain in chains))
            draw_bits(chains, stops, codes, own, rng)
            bar.update()

    with progress_bar(copies * len(settings), "Running", "state", 0) as bar:
        if backend is None and _is_unitary(experiment):
            try:
                draw(_pure_rows(experiment, tolerance), bits[0])
            except TooEntangledError as error:
                raise _refusal(error) from None
            return bits

        from qelm_qiskit.simulation.stages import InseparableError
        from qelm_qiskit.simulation.whole_array import whole_route

        models = _models(experiment, backend, placement, reset_error, coherent_noise)
        for model, into in zip(models, bits, strict=True):
            few = experiment.reservoir.num_bits <= _FEW_BITS
            whole = whole_route(experiment, model, settings, shots, rng) if few else None
            if whole is None or whole.seconds > WORTH_A_SEARCH:
                try:
                    draw(_noisy_rows(experiment, model, tolerance), into)
                    continue
                except (InseparableError, TooEntangledError) as error:
                    whole = whole or whole_route(experiment, model, settings, shots, rng)
                    if whole.seconds > MAX_SECONDS * len(settings):
                        raise _refusal(error) from None
            into[:] = whole.compute()
            bar.update(len(into))
    return bits


def tolerance_for(shots: int) -> float:
    """Return the share of a state's squared norm that may be dropped at each bond."""
    return _ERROR_SHARE**2 / shots


def simulated_copies(
    experiment: ArrayExperiment,
    *,
    backend: Any = None,
    placement: "Placement | None" = None,
    reset_error: float | None = None,
    coherent_noise: float | None = None,
    tolerance: float = 1e-11,
) -> "list[list[Copies]]":
    """Return the states that a simulation feeds in, for each copy on the chip and each row.

    Their purities, overlaps and Pauli values are the truth that a readout should find. The
    arguments are those of `sample_array`, and `tolerance` is the share dropped at each bond.
    """
    from qelm_qiskit.simulation.copies import noisy_copies
    from qelm_qiskit.simulation.stages import Stages

    experiment = placement.experiment if placement else experiment
    models = _models(experiment, backend, placement, reset_error, coherent_noise)
    return [list(noisy_copies(Stages(experiment, *model), tolerance)) for model in models]


def _refusal(error: ValueError) -> ValueError:
    if isinstance(error, TooEntangledError):
        return ValueError(
            f"The state is too entangled to simulate: {error}. Use a shallower circuit, tap fewer "
            "qubits or take fewer shots. A run without noise reaches deeper than one with it."
        )
    return ValueError(
        f"This array can be simulated only as one whole circuit, because {error}, and that is too "
        "large. Tap fewer qubits of a narrower circuit, or rehearse without that part."
    )


def _models(
    experiment: ArrayExperiment,
    backend: Any,
    placement: "Placement | None",
    reset_error: float | None,
    coherent_noise: float | None,
) -> "Iterator[Model]":
    from qiskit_aer import AerSimulator

    from qelm_qiskit.simulation.aer import simulator_model
    from qelm_qiskit.simulation.device_noise import device_model

    if placement is None:
        yield simulator_model(experiment.circuit(), backend or AerSimulator(), reset_error)
    for copy in placement.copies if placement else ():
        yield device_model(copy, backend, reset_error, coherent_noise)


def _noisy_rows(experiment: ArrayExperiment, model: "Model", tolerance: float) -> Iterator[_Row]:
    from qelm_qiskit.simulation.copies import noisy_copies
    from qelm_qiskit.simulation.stages import Stages

    stages = Stages(experiment, *model)
    detectors = stages.detectors()
    for copies in noisy_copies(stages, tolerance):
        stops = [(each, [*map(copies.order.index, each.inputs)]) for each in detectors]
        yield _Row(copies.chains, sorted(stops, key=lambda stop: stop[1]))


def _is_unitary(experiment: ArrayExperiment) -> bool:
    circuit = experiment.preparation.circuit
    return not has_branches(circuit) and {"kraus", "measure", "reset"}.isdisjoint(
        circuit.count_ops()
    )


def _pure_rows(experiment: ArrayExperiment, tolerance: float) -> Iterator[_Row]:
    """Hold amplitudes, whose bonds are about the square roots of those of Pauli values."""
    array, preparation = experiment.reservoir, experiment.preparation
    circuit, taps = preparation.circuit, preparation.qubits
    cone = light_cone(list(located(circuit)), taps)
    groups = [[taps[qubit] for qubit in inputs] for inputs in array.inputs]
    line = chain_order(touched_qubits(cone).union(taps), [*(on for _, on in cone), *groups])
    # Qubits after the last tapped one cost nothing.
    line = min(line, line[::-1], key=lambda wires: max(map(wires.index, taps)))
    order = grouped(line, groups)
    stops = [
        (amplitude_detector(each.inputs, each.first_bit, each.response), [*map(order.index, own)])
        for each, own in zip(array.records, groups, strict=True)
    ]
    passed = [place for place in range(max(map(order.index, taps))) if order[place] not in taps]
    stops += [(forgetful_detector(array.injections), [place]) for place in passed]
    stops.sort(key=lambda stop: stop[1])
    starts = dict.fromkeys(line, np.eye(1, 2, dtype=complex))
    for rows in sweep_chunks(len(preparation), len(cone)):
        columns = dict(zip(circuit.parameters, preparation.values[rows].T, strict=True))
        operations = [
            (on, kraus.reshape(-1, *kraus.shape[-2:]))
            for entry in cone
            for on, kraus in instruction_blocks(*entry, columns)
        ]
        for chain in evolved(starts, operations, order, rows.stop - rows.start, tolerance):
            yield _Row([chain] * array.injections, stops)
