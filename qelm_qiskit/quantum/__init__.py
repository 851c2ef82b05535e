"""States, targets and polynomial coordinates."""
