// A variational circuit: Qiskit's real_amplitudes(4, reps=2), as qasm3.dumps writes it.
//
//   qelm estimate circuits/ansatz_input.qasm --values circuits/ansatz_values.txt --target energy=circuits/ising_hamiltonian.txt
OPENQASM 3.0;
include "stdgates.inc";
input float[64] _θ_0_;
input float[64] _θ_1_;
input float[64] _θ_2_;
input float[64] _θ_3_;
input float[64] _θ_4_;
input float[64] _θ_5_;
input float[64] _θ_6_;
input float[64] _θ_7_;
input float[64] _θ_8_;
input float[64] _θ_9_;
input float[64] _θ_10_;
input float[64] _θ_11_;
qubit[4] q;
ry(_θ_0_) q[0];
ry(_θ_1_) q[1];
ry(_θ_2_) q[2];
ry(_θ_3_) q[3];
cx q[2], q[3];
cx q[1], q[2];
cx q[0], q[1];
ry(_θ_4_) q[0];
ry(_θ_5_) q[1];
ry(_θ_6_) q[2];
ry(_θ_7_) q[3];
cx q[2], q[3];
cx q[1], q[2];
cx q[0], q[1];
ry(_θ_8_) q[0];
ry(_θ_9_) q[1];
ry(_θ_10_) q[2];
ry(_θ_11_) q[3];
