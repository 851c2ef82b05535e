"""An array that is worked out only if someone asks for it."""

from collections.abc import Callable

from qelm_qiskit.support.checks import Array, read_only


class Deferred:
    """A read-only array, given as it is or as the function that makes it."""

    def __init__(self, source: Array | Callable[[], Array]) -> None:
        self._source = source

    @property
    def value(self) -> Array:
        """The array. Making it lets go of all that its function held."""
        source = self._source
        self._source = read_only(source() if callable(source) else source)
        return self._source
