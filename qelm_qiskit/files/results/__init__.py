"""Counts in JSON: count dictionaries, and results as Qiskit and IBM deliver them."""
