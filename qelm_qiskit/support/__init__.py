"""Checks, limits, warnings, seeds and progress."""
