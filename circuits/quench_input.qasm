// A quench: eight spins start in |0> and evolve under H = sum ZZ + sum X, in three Trotter steps.
//
//   qelm estimate circuits/quench_input.qasm --values time=0:1.5:4 --target renyi_entropy@0-3
OPENQASM 3.0;
include "stdgates.inc";
input float[64] time;
gate zz(phi) a, b { cx a, b; rz(phi) b; cx a, b; }
qubit[8] q;
zz(2 * time / 3) q[0], q[1];
zz(2 * time / 3) q[2], q[3];
zz(2 * time / 3) q[4], q[5];
zz(2 * time / 3) q[6], q[7];
zz(2 * time / 3) q[1], q[2];
zz(2 * time / 3) q[3], q[4];
zz(2 * time / 3) q[5], q[6];
rx(2 * time / 3) q;

zz(2 * time / 3) q[0], q[1];
zz(2 * time / 3) q[2], q[3];
zz(2 * time / 3) q[4], q[5];
zz(2 * time / 3) q[6], q[7];
zz(2 * time / 3) q[1], q[2];
zz(2 * time / 3) q[3], q[4];
zz(2 * time / 3) q[5], q[6];
rx(2 * time / 3) q;

zz(2 * time / 3) q[0], q[1];
zz(2 * time / 3) q[2], q[3];
zz(2 * time / 3) q[4], q[5];
zz(2 * time / 3) q[6], q[7];
zz(2 * time / 3) q[1], q[2];
zz(2 * time / 3) q[3], q[4];
zz(2 * time / 3) q[5], q[6];
rx(2 * time / 3) q;
