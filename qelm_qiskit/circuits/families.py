"""Random reservoirs, and the one that measures purity."""

import math
from itertools import combinations, pairwise

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import random_unitary

from qelm_qiskit.circuits.reservoir import MAX_INPUTS, Reservoir
from qelm_qiskit.support.checks import (
    MAX_MEASURED_BITS,
    Seed,
    check_choice,
    check_integer,
    check_number,
    make_rng,
)

TOPOLOGIES = ("chain", "single_link", "complete")
MAX_HAAR_QUBITS = 12
MAX_REPS = 10_000


def random_reservoir(
    num_nodes: int,
    *,
    num_inputs: int = 1,
    injections: int = 1,
    reps: int = 3,
    measure: str = "all",
    seed: Seed = None,
) -> Reservoir:
    """Return a shallow random circuit on a line of qubits, which suits real devices.

    Args:
        num_nodes: Qubits beside the inputs.
        num_inputs: Qubits in each input state.
        injections: How many copies of the input each shot uses.
        reps: Layers of Haar-random one-qubit rotations, each followed by a CZ on every
            neighbouring pair. One more layer of rotations ends the step.
        measure: `"all"` or `"nodes"`.
        seed: An integer, a NumPy generator, or None.
    """
    circuit = _empty_circuit(num_nodes, num_inputs)
    reps = check_integer("reps", reps, maximum=MAX_REPS)
    pairs = list(pairwise(range(circuit.num_qubits)))
    for layer, draws in enumerate(make_rng(seed).random((reps + 1, circuit.num_qubits, 3))):
        if layer:
            # Disjoint pairs run at the same time, so the depth does not grow with the line.
            for pair in pairs[::2] + pairs[1::2]:
                circuit.cz(*pair)
        for qubit, (polar, *phases) in enumerate(draws):
            circuit.u(math.acos(1 - 2 * polar), *(math.tau * phase for phase in phases), qubit)
    return Reservoir(circuit, num_inputs=num_inputs, injections=injections, measure=measure)


def haar_reservoir(
    num_nodes: int,
    *,
    num_inputs: int = 1,
    injections: int = 1,
    measure: str = "all",
    seed: Seed = None,
) -> Reservoir:
    """Return one Haar-random unitary on all qubits. It is too deep for a device beyond 3 qubits.

    The arguments are those of `random_reservoir`.
    """
    circuit = _empty_circuit(num_nodes, num_inputs)
    check_integer("num_nodes + num_inputs", circuit.num_qubits, 2, MAX_HAAR_QUBITS)
    circuit.unitary(random_unitary(2**circuit.num_qubits, seed=make_rng(seed)), circuit.qubits)
    return Reservoir(circuit, num_inputs=num_inputs, injections=injections, measure=measure)


def hamiltonian_reservoir(
    num_nodes: int,
    *,
    num_inputs: int = 1,
    injections: int = 1,
    topology: str = "chain",
    time: float = 5.0,
    reps: int | None = None,
    measure: str = "all",
    seed: Seed = None,
) -> Reservoir:
    """Return the Trotterised evolution of a random spin network.

    The Hamiltonian is `sum J_ij (X_i X_j + Y_i Y_j) / 2 + sum h_i X_i`, with couplings `J` uniform
    in [-1, 1] and fields `h` uniform in [0, 1]. Every route simulates the Trotterised gates.

    Args:
        num_nodes: Qubits beside the inputs.
        num_inputs: Qubits in each input state.
        injections: How many copies of the input each shot uses.
        topology: `"chain"` is a line that starts at the inputs. `"single_link"` couples all nodes
            to each other, and each input qubit to one node. `"complete"` couples every pair.
        time: How long each injection evolves.
        reps: Second-order Trotter steps. The default is two per unit of time.
        measure: `"all"` or `"nodes"`.
        seed: An integer, a NumPy generator, or None.
    """
    circuit = _empty_circuit(num_nodes, num_inputs)
    check_choice("topology", topology, TOPOLOGIES)
    time = check_number("time", time, maximum=MAX_REPS // 2)
    reps = max(1, math.ceil(2 * time)) if reps is None else reps
    step = time / check_integer("reps", reps, maximum=MAX_REPS)
    links = _links(topology, num_inputs, circuit.num_qubits)
    rng = make_rng(seed)
    couplings, fields = rng.uniform(-1, 1, len(links)), rng.uniform(0, 1, circuit.num_qubits)

    def apply_fields(duration: float) -> None:
        for qubit, field in enumerate(fields):
            circuit.rx(2 * field * duration, qubit)

    # Each half step of the fields merges with the next one. The links run forwards and backwards
    # in turn, which cancels their first-order error at no cost in gates.
    apply_fields(step / 2)
    order = np.arange(len(links))
    for rep in range(reps):
        for link in order[::-1] if rep % 2 else order:
            circuit.append(XXPlusYYGate(2 * couplings[link] * step), links[link])
        apply_fields(step if rep < reps - 1 else step / 2)
    return Reservoir(circuit, num_inputs=num_inputs, injections=injections, measure=measure)


def bell_reservoir(num_inputs: int = 1) -> Reservoir:
    """Return the swap test as a reservoir with two injections, which is the best start for purity.

    Each input qubit has a node of its own, and two CZ gates with it. The first injection moves the
    input into the node. The second measures it with the next copy in the Bell basis.

    Args:
        num_inputs: Qubits in each input state.
    """
    size = check_integer("num_inputs", num_inputs, maximum=MAX_INPUTS)
    circuit = QuantumCircuit(2 * size)
    idle, hadamard = (0, 0, 0), (math.pi / 2, 0, math.pi)
    # Idle rotations leave `design_reservoir` free to adapt every layer to a device's noise.
    for layer, angles in enumerate([(idle, hadamard), (hadamard, hadamard), (idle, idle)]):
        if layer:
            circuit.cz(range(size), range(size, 2 * size))
        for qubit in range(2 * size):
            circuit.u(*angles[qubit // size], qubit)
    return Reservoir(circuit, num_inputs=size, injections=2)


def _empty_circuit(num_nodes: int, num_inputs: int) -> QuantumCircuit:
    return QuantumCircuit(
        check_integer("num_nodes", num_nodes, maximum=MAX_MEASURED_BITS)
        + check_integer("num_inputs", num_inputs, maximum=MAX_INPUTS)
    )


def _links(topology: str, num_inputs: int, num_qubits: int) -> list[tuple[int, int]]:
    if topology == "chain":
        pairs = list(pairwise(range(num_qubits)))
        return pairs[::2] + pairs[1::2]
    if topology == "complete":
        return list(combinations(range(num_qubits), 2))
    nodes = range(num_inputs, num_qubits)
    return [(i, nodes[i % len(nodes)]) for i in range(num_inputs)] + list(combinations(nodes, 2))
