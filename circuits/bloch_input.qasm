// An input circuit: the pure state at the angles theta and phi on the Bloch sphere.
//
//   qelm run --reservoir circuits/tomography_reservoir.qasm --input-circuit circuits/bloch_input.qasm --values theta=0:pi:9 --values phi=0 -o meridian.npz
OPENQASM 3.0;
include "stdgates.inc";
input float[64] theta;
input float[64] phi;
qubit[1] q;
ry(theta) q[0];
rz(phi) q[0];
