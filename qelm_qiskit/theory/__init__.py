"""The effective POVM, and what follows from it."""
