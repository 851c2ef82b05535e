"""One call that runs an experiment on any backend."""
