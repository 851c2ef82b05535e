"""The one call: from a circuit and targets to estimates with error bars."""
