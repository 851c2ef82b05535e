import numpy as np
import pytest
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, Statevector
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_ibm_runtime.fake_provider import FakeFez

import qelm_qiskit as qelm
from qelm_qiskit.plots import plot_blocks, plot_correlations, plot_estimates


@pytest.fixture
def ax():
    return Figure().subplots()


def chain(size):
    circuit, time = QuantumCircuit(size), Parameter("time")
    for qubit in range(size):
        circuit.ry(time * (1 + qubit / 3), qubit)
    for qubit in range(size - 1):
        circuit.cx(qubit, qubit + 1)
    return circuit


def drawn(container):
    """Return the positions, values and half lengths of the bars of one curve."""
    bars = np.array(container.lines[2][0].get_segments())
    return *container.lines[0].get_data(), np.ptp(bars[:, :, 1], axis=1) / 2


def test_rows_are_drawn_against_their_parameter(ax):
    times = [0.9, 0.2, 0.5]
    result = qelm.estimate(qelm.Preparation(chain(2), [0, 1], times), ["ZI", "XX"], seed=1)
    true = np.arange(6).reshape(3, 2)
    plot_estimates(result, targets=["XX", "ZI"], true=true, ax=ax)
    assert ax.get_xlabel() == "time"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["XX", "ZI"]
    for column, curve in zip([1, 0], ax.containers, strict=True):
        expected = [times, result.values[:, column], result.errors[:, column]]
        np.testing.assert_allclose(np.array(drawn(curve), dtype=float), expected)
    np.testing.assert_allclose(ax.lines[-1].get_data(), [sorted(times), [2, 4, 0]])
    with pytest.raises(ValueError, match="x must be one of 'time'"):
        plot_estimates(result, "t", ax=ax)
    with pytest.raises(ValueError, match=r"true must have the shape \(3, 2\)"):
        plot_estimates(result, true=true.T, ax=ax)


def test_entropies_are_drawn_against_size_and_bounds_as_arrows(ax):
    circuit = QuantumCircuit(14)
    circuit.h(range(7))
    circuit.cx(range(7), range(7, 14))
    targets = [qelm.subsystem(qelm.renyi_entropy, range(size)) for size in (1, 2, 7)]
    with pytest.warns(qelm.QELMWarning, match="lower bounds"):
        result = qelm.estimate(circuit, targets, shots=2000, seed=1)
    plot_estimates(result, ax=ax)
    assert list(drawn(ax.containers[0])[0]) == [1, 2]
    assert [arrow.xy for arrow in ax.texts] == [(7, result.values[0, 2])]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("qubits in the subsystem", "renyi_entropy")


def test_unlike_targets_of_one_row_are_named_on_the_axis(ax):
    result = qelm.estimate(chain(2).assign_parameters([1]), ["ZI", "XX", "YY"], seed=1)
    plot_estimates(result, ax=ax)
    assert [*filter(None, (t.get_text() for t in ax.get_xticklabels()))] == ["ZI", "XX", "YY"]


@pytest.mark.parametrize("paulis", ["ZZ", "XZ"])
def test_the_map_holds_the_connected_correlations(ax, paulis):
    qubits, circuit = [0, 2, 3], chain(4)
    targets = [qelm.subsystem(qelm.pauli_labels(3), qubits), qelm.subsystem(qelm.purity, 1)]
    inputs = qelm.Preparation(circuit, range(4), [0.1, 0.7])
    plot_correlations(
        qelm.estimate(inputs, targets[::-1], shots=10**5, seed=1), paulis, row=1, ax=ax
    )
    mean = Statevector(circuit.assign_parameters([0.7])).expectation_value
    p, q = map(Pauli, paulis)
    true = [
        [np.nan if i == j else mean(q ^ p, [i, j]) - mean(p, [i]) * mean(q, [j]) for j in qubits]
        for i in qubits
    ]
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), true, atol=0.05)
    assert [*filter(None, (t.get_text() for t in ax.get_xticklabels()))] == ["0", "2", "3"]


def test_a_map_of_axes_that_were_not_measured_is_refused(ax):
    only_z = qelm.reservoir_array(2, bases=["ZZ"])
    result = qelm.estimate(chain(2).assign_parameters([1]), "ZZ", reservoir=only_z, seed=1)
    with pytest.warns(qelm.QELMWarning), pytest.raises(ValueError, match="must have measured XX"):
        plot_correlations(result, "XX", ax=ax)
    with pytest.raises(ValueError, match="from a device or a snapshot"):
        plot_blocks(result, ax=ax)


def coloured(ax):
    discs = [each for each in ax.collections if isinstance(each, EllipseCollection)][-1]
    return dict(zip(map(tuple, discs.get_offsets()), discs.get_array(), strict=True))


def test_blocks_lie_on_their_physical_qubits(ax):
    inputs = qelm.Preparation(chain(8), range(8), [0.4])
    data = qelm.run(
        qelm.reservoir_array(8, injections=2), inputs, shots=500, backend="fake_fez", seed=1
    )
    gains = coloured(plot_blocks(data, ax=ax))
    points = [tuple(FakeFez().configuration().coords[q]) for q in data.provenance.layout[:1]]
    assert tuple(ax.texts[0].xy) == points[0] and len(gains) == 16
    for gain in set(gains.values()):  # The qubits of a block have one colour, and form a line.
        own = np.array([point for point in gains if gains[point] == gain])
        assert (np.abs(own[:, None] - own).sum(axis=2) == 1).any(axis=1).all()


def test_a_blocks_colour_is_its_gain(ax):
    device = GenericBackendV2(3, coupling_map=CouplingMap.from_line(3), seed=1)
    for qubit, error in enumerate([0.01, 0.2, 0.1]):
        device.target.update_instruction_properties(
            "measure", (qubit,), InstructionProperties(400 * device.dt, error)
        )
    inputs = qelm.Preparation(QuantumCircuit(3), range(3))
    data = qelm.run(
        qelm.reservoir_array(3), inputs, shots=10**5, backend=device, layout=[2, 0, 1], seed=1
    )
    gains = coloured(plot_blocks(data, device, ax=ax))
    np.testing.assert_allclose([gains[tuple(t.xy)] for t in ax.texts], [0.8, 0.98, 0.6], atol=0.03)
    with pytest.raises(ValueError, match="backend must be given"):
        plot_blocks(data, ax=ax)
