"""A dictionary that cannot change."""

from collections.abc import Mapping
from typing import Any, NoReturn


class FrozenDict(dict[str, Any]):
    """Unlike `MappingProxyType`, it can be copied, sent to workers, and given to JSON or pandas."""

    def _refuse(self, *arguments: Any, **more: Any) -> NoReturn:
        raise TypeError("This dictionary belongs to a frozen object. Use replace() for a new one.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def frozen(value: Any) -> Any:
    """Return JSON values with all their dictionaries frozen, and their lists as tuples."""
    if type(value) is dict:
        return FrozenDict({name: frozen(item) for name, item in value.items()})
    return tuple(map(frozen, value)) if type(value) in (list, tuple) else value


def thawed(value: Any) -> Any:
    """Invert `frozen`."""
    if isinstance(value, Mapping):
        return {name: thawed(item) for name, item in value.items()}
    return [thawed(item) for item in value] if isinstance(value, list | tuple) else value
