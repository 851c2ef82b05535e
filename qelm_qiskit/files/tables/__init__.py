"""Counts from any lab: tables, count dictionaries and saved runtime results."""

from qelm_qiskit.files.tables.labels import add_labels, read_columns
from qelm_qiskit.files.tables.read import read_counts
from qelm_qiskit.files.tables.write import write_table

__all__ = ["add_labels", "read_columns", "read_counts", "write_table"]
