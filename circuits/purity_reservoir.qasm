// A reservoir designed for the purity of one qubit, from two injections.
// q[0] takes the input; q[1] is the node.
//
//   qelm run --reservoir circuits/purity_reservoir.qasm --injections 2 -o purity.npz
//   qelm train purity.npz --target purity -o purity_model.npz
OPENQASM 3.0;
include "stdgates.inc";
qubit[2] q;
U(-0.111784, -2.353976, 2.654423) q[0];
U(-1.570825, -1.297065, 2.448326) q[1];
cz q[0], q[1];
U(1.570507, 0.291417, -0.042811) q[0];
U(-1.570590, -1.351620, -1.844484) q[1];
cz q[0], q[1];
U(1.006157, 1.962461, 1.279027) q[0];
U(3.141554, 2.841618, 1.364632) q[1];
