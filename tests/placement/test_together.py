import numpy as np
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties

import qelm_qiskit as qelm
from qelm_qiskit.circuits.experiment import Experiment
from qelm_qiskit.placement.placing import place_together
from tests.placement.circuits import feeding, snapshot, trotter


def slow_resets():
    """A line whose qubits take longer to reset the further they are from the first."""
    backend = GenericBackendV2(8, coupling_map=[[q, q + 1] for q in range(7)], seed=1)
    for qubit in range(8):
        slower = InstructionProperties(duration=1600 * (1 + qubit) * backend.dt)
        backend.target.update_instruction_properties("reset", (qubit,), slower)
    return backend


def timeline(copy, wire):
    """Return the name and ticks of each instruction on a wire, in stretches between barriers."""
    stretches = [[]]
    for entry in copy.circuit.data:
        on = tuple(copy.circuit.find_bit(qubit).index for qubit in entry.qubits)
        if entry.name == "barrier":
            stretches.append([])
        elif wire in on and entry.name == "delay":
            stretches[-1].append(("delay", entry.operation.duration))
        elif wire in on:
            seconds = copy.target[entry.name][on].duration
            stretches[-1].append((entry.name, round(seconds / copy.target.dt)))
    return stretches


@pytest.mark.parametrize(
    ("device", "options"),
    [("Fez", {}), ("Sherbrooke", {"copies": 2}), (None, {"layout": [2, 1, 0]})],
)
def test_experiments_placed_together_make_the_same_measurement(device, options):
    backend = snapshot(device) if device else slow_resets()
    reservoir = qelm.random_reservoir(2, injections=2, seed=1)
    experiments = [
        feeding(reservoir, trotter(3, steps=5), [0]),
        feeding(reservoir, trotter(5, steps=1), [0]),
        Experiment(reservoir, qelm.random_states(3, kind="pure", seed=1)),
    ]
    placements = place_together(experiments, backend, **options)
    assert len({(p.layout, p.physical_gates, p.preparation_time) for p in placements}) == 1
    for copies in zip(*(placement.copies for placement in placements), strict=True):
        on_node = [timeline(copy, 1)[1:] for copy in copies]
        ticks = [[sum(length for _, length in part) for part in each] for each in on_node]
        np.testing.assert_array_equal(ticks, [ticks[0]] * len(ticks))
        names = [name for name, _ in timeline(copies[-1], 0)[2]]
        assert names[:2] == ["delay", "reset"]
        assert "delay" not in names[2:]


def test_experiments_of_different_reservoirs_are_refused():
    experiments = [Experiment(qelm.random_reservoir(1, seed=seed), ["0"]) for seed in (1, 2)]
    with pytest.raises(ValueError, match="share one reservoir"):
        place_together(experiments, snapshot("ManilaV2"))
