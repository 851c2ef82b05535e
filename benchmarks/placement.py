"""The gates and the duration of a user's circuit beside a reservoir, over those of `transpile`."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.providers import BackendV2
from qiskit_ibm_runtime.fake_provider import (
    FakeBoston,
    FakeFez,
    FakeKingston,
    FakeMiami,
    FakeSherbrooke,
)
from timing import print_table

import qelm_qiskit as qelm
from qelm_qiskit.circuits.array_experiment import ArrayExperiment
from qelm_qiskit.placement import BlocksDoNotFitError
from qelm_qiskit.placement.chip import quickest_reset
from qelm_qiskit.placement.placing import place_together

WIDTHS = (8, 20, 50)
FED: dict[str, Callable[[int], list[int]]] = {
    "one at the end": lambda n: [0],
    "one in the middle": lambda n: [n // 2],
    "two adjacent": lambda n: [n // 2, n // 2 - 1],
    "three adjacent": lambda n: [n // 2 - 1, n // 2, n // 2 + 1],
    "three, out of order": lambda n: [n // 2 - 1, n // 2 + 1, n // 2],
    "both ends": lambda n: [0, n - 1],
    "two, a third apart": lambda n: [n // 3, 2 * n // 3],
}
ARRAYS = [
    ("chain", 100, "all", range(100), 1),
    ("all to all", 8, "all", range(8), 1),
    ("chain", 8, "all", range(8), 2),
    ("chain", 50, "the first 8", range(8), 2),
    ("chain", 50, "the first 20", range(20), 2),
    ("chain", 50, "20 in the middle", range(15, 35), 2),
    ("chain", 50, "every sixth", range(0, 50, 6), 2),
    ("chain", 50, "every fifth", range(0, 50, 5), 2),
    ("chain", 50, "all", range(50), 2),
    ("ring", 12, "all", range(12), 2),
    ("ladder", 8, "all", range(8), 2),
    ("all to all", 8, "all", range(8), 2),
]


def trotter(width: int, links: Sequence[tuple[int, int]], steps: int = 4) -> QuantumCircuit:
    circuit, angle = QuantumCircuit(width), Parameter("angle")
    for _ in range(steps):
        for link in [*links[::2], *links[1::2]]:
            circuit.rzz(angle, *link)
        circuit.rx(angle, range(width))
    return circuit


SHAPES: dict[str, Callable[[int], QuantumCircuit]] = {
    "chain": lambda n: trotter(n, list(pairwise(range(n)))),
    "efficient_su2": efficient_su2,
    "ring": lambda n: trotter(n, [*pairwise(range(n)), (0, n - 1)]),
    "ladder": lambda n: trotter(
        n, [(q, q + 1) for q in range(0, n, 2)] + [(q, q + 2) for q in range(n - 2)]
    ),
    "all to all": lambda n: trotter(n, list(combinations(range(n), 2)), steps=1),
}


def line(inputs: int) -> qelm.Reservoir:
    return qelm.random_reservoir(2, num_inputs=inputs, injections=2, seed=1)


def own_nodes(inputs: int) -> qelm.Reservoir:
    step = QuantumCircuit(2 * inputs)
    step.cx(range(inputs), range(inputs, 2 * inputs))
    return qelm.Reservoir(step, num_inputs=inputs, injections=2)


@cache
def plain(shape: str, width: int, backend: BackendV2) -> tuple[int, float]:
    circuit = transpile(SHAPES[shape](width), backend, seed_transpiler=1)
    return circuit.num_nonlocal_gates(), circuit.estimate_duration(backend.target)


def compare(
    shape: str,
    width: int,
    fed: list[int],
    reservoir: qelm.Reservoir,
    backend: BackendV2,
    trained: bool = False,
) -> tuple[float, float, float]:
    """Return the ratios of two-qubit gates and of durations, and the CPU seconds of a plan."""
    settings, circuit = {"shots": 1, "backend": backend, "calibration": False}, SHAPES[shape](width)
    layout = qelm.plan(reservoir, ["0" * len(fed)], **settings).layout if trained else None
    inputs = qelm.Preparation(circuit, fed, np.ones((1, circuit.num_parameters)))
    start = time.process_time()
    planned = qelm.plan(reservoir, inputs, layout=layout, **settings)
    seconds = time.process_time() - start
    own = planned.two_qubit_gates / reservoir.injections - reservoir.circuit.num_nonlocal_gates()
    gates, duration = plain(shape, width, backend)
    return own / gates, planned.preparation_time / duration, seconds


def worst(results: list[tuple[float, float, float]]) -> str:
    gates, duration, seconds = np.max(results, axis=0)
    return f"{gates:.2f} / {duration:.1f} / {seconds:.2f} s"


def array_cell(
    shape: str, width: int, taps: Sequence[int], injections: int, backend: BackendV2
) -> str:
    """Return the routing gates, the blocks' gates per tapped qubit, and the CPU seconds."""
    array, circuit = qelm.reservoir_array(len(taps), injections=injections), SHAPES[shape](width)
    own = qelm.Preparation(circuit, taps, np.ones((1, circuit.num_parameters)))
    experiments = [ArrayExperiment(array, own), ArrayExperiment.calibration(array)]
    reset, start = quickest_reset(backend.target), time.process_time()
    try:
        placed, calibration = place_together(experiments, backend, reset=reset)
        gates = calibration.circuit().num_nonlocal_gates() / len(taps)
        found = f"{placed.routing_gates} / {gates:.1f}"
    except BlocksDoNotFitError as error:
        found = f"{error.fitting} fit"
    return f"{found} / {time.process_time() - start:.2f} s"


def print_arrays() -> None:
    devices = {"Fez": FakeFez(), "Kingston": FakeKingston(), "Boston": FakeBoston()}
    devices["Miami"] = FakeMiami()
    print_table(
        ["Circuit", "Tapped", "Injections", *devices],
        (
            [f"{shape} of {width}", name, injections]
            + [array_cell(shape, width, taps, injections, device) for device in devices.values()]
            for shape, width, name, taps, injections in ARRAYS
        ),
    )


if __name__ == "__main__":
    print_arrays()
    devices = [FakeFez(), FakeKingston(), FakeSherbrooke()]
    print_table(
        ["Circuit", "Fed qubits", *(f"{width} qubits" for width in WIDTHS)],
        (
            [shape, name]
            + [
                worst(
                    [
                        compare(shape, n, fed(n), line(len(fed(n))), device, trained)
                        for device, trained in product(devices, (False, True))
                    ]
                )
                for n in WIDTHS
            ]
            for shape, (name, fed) in product(("chain", "efficient_su2"), FED.items())
        ),
    )
    print_table(
        ["Adjacent inputs, each with its own node", *(f"{width} qubits" for width in WIDTHS)],
        (
            [k]
            + [
                worst(
                    [
                        compare("chain", n, [*range(n // 2 - 2, n // 2 - 2 + k)], own_nodes(k), d)
                        for d in devices
                    ]
                )
                for n in WIDTHS
            ]
            for k in range(1, 5)
        ),
    )
    print_table(
        ["Circuit", *(f"{width} qubits" for width in (8, 14, 20))],
        (
            [shape]
            + [worst([compare(shape, n, [2, 3], line(2), d) for d in devices]) for n in (8, 14, 20)]
            for shape in ("ring", "ladder", "all to all")
        ),
    )
