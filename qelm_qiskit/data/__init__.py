"""Datasets, the record of a run, and their archives."""
