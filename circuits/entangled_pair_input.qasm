// An input circuit: cos(theta/2)|00> + sin(theta/2)|11>. Either qubit alone has the purity
// 1 - sin(theta)^2 / 2, which measures the entanglement of the pair.
//
//   qelm run --reservoir circuits/purity_reservoir.qasm --injections 2 --input-circuit circuits/entangled_pair_input.qasm --input-qubits 0 --values theta=0:pi/2:5 -o halves.npz
OPENQASM 3.0;
include "stdgates.inc";
input float[64] theta;
qubit[2] q;
ry(theta) q[0];
cx q[0], q[1];
