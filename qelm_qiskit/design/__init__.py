"""Tuning a reservoir for a target."""
