"""Quantum extreme learning machines on Qiskit."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each loads on first use, because the IBM runtime
# and scikit-learn take seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
