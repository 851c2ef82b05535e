// A reservoir designed for X, Y and Z of one qubit, from one injection.
// q[0] takes the input; q[1] is the node.
//
//   qelm run --reservoir circuits/tomography_reservoir.qasm -o tomography.npz
//   qelm train tomography.npz --target paulis -o tomography_model.npz
OPENQASM 3.0;
include "stdgates.inc";
qubit[2] q;
U(-1.256547, -0.484390, -2.963187) q[0];
U(-2.126498, 1.543398, 0.924819) q[1];
cz q[0], q[1];
U(1.290592, -0.789036, 3.125442) q[0];
U(3.131897, 0.676144, 1.416697) q[1];
cz q[0], q[1];
U(1.171843, -0.697927, -2.350917) q[0];
U(1.842425, 0.159306, -1.681936) q[1];
