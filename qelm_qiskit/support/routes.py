"""The one rule that chooses among ways to compute the same thing."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from qelm_qiskit.support.checks import MAX_BYTES

# Rough speeds of one core. They are fixed, so that a seed takes the same route on every machine.
SECONDS_PER_PRODUCT = 1.5e-10
SECONDS_PER_ENTRY = 3e-9
# Finding and costing a further route takes a fraction of this many seconds.
WORTH_A_SEARCH = 0.5
# Sizes are capped here, far past any limit, so that the estimates stay finite floats.
HUGE = 2**200

_T = TypeVar("_T")


class Route(NamedTuple, Generic[_T]):
    """A way to compute something, with its estimated time and memory."""

    name: str
    seconds: float
    num_bytes: int
    compute: Callable[[], _T]


def cheapest(routes: Iterable[Route[_T]], limit: int = MAX_BYTES) -> Route[_T]:
    """Return the fastest route that fits in `limit` bytes, or the smallest if none does."""
    return min(routes, key=lambda route: (max(route.num_bytes, limit), route.seconds))
