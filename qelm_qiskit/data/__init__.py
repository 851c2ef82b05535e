"""States, targets, counts and their files."""
