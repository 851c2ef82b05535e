import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix

import qelm_qiskit as qelm
from qelm_qiskit.circuits.wiring import Block, Wiring
from tests import oracle


@pytest.mark.parametrize("second", [[0, 1], [4, 5]])
def test_blocks_side_by_side_on_reset_or_fresh_wires(second):
    reservoirs = [qelm.random_reservoir(1, injections=2, seed=seed) for seed in (1, 2)]
    source = QuantumCircuit(2)
    source.ry(0.4, 0)
    source.rx(2.1, 1)
    blocks = [Block(reservoirs[0], [1], [2]), Block(reservoirs[1], [0], [3])]
    wiring = Wiring(blocks, [[0, 1], second], {"q": 6})
    circuit = wiring.assemble([source] * 2, [[each.circuit for each in reservoirs]] * 2)
    assert circuit.count_ops().get("reset", 0) == (2 if second == [0, 1] else 0)

    measured = [circuit.find_bit(e.qubits[0]).index for e in circuit.data if e.name == "measure"]
    found = DensityMatrix(circuit.remove_final_measurements(False)).probabilities(measured)
    low, high = (
        oracle.probabilities(reservoir, [oracle.prepared_state(source, taps)])[0]
        for reservoir, taps, _ in blocks
    )
    np.testing.assert_allclose(found, np.kron(high, low), atol=1e-12)
