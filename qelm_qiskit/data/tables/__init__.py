"""Counts from any lab: tables, count dictionaries and saved runtime results."""

from qelm_qiskit.data.tables.read import add_labels, read_columns, read_counts
from qelm_qiskit.data.tables.write import write_table

__all__ = ["add_labels", "read_columns", "read_counts", "write_table"]
