"""Studies of many runs: sweeps, and the figures of the paper."""

import lazy_loader

# The figures need matplotlib, which a sweep's workers should not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["paper"])
