"""Lets `python -m qelm_qiskit` stand in for `qelm`."""

from qelm_qiskit.cli import main

main(prog_name="qelm")
