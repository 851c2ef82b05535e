"""Running experiments on simulators and devices."""
