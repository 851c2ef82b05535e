"""Noiseless runs, runs on Aer, and device noise."""
