"""All that a module holds: its parameters, buffers, submodules and other attributes."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from copy import copy
from operator import getitem, is_
from types import MethodType
from typing import Any

from torch import nn

_MEMBERS = ("_parameters", "_buffers", "_modules")
# Every module has these, and a call under no_grad reads none of them.
_IRRELEVANT = set(vars(nn.Module())) - {
    *_MEMBERS,
    "training",
    "_forward_hooks",
    "_forward_pre_hooks",
}


class Attributes:
    """A snapshot, which tells quickly whether anything has been assigned, added or removed."""

    def __init__(self, module: nn.Module) -> None:
        self._containers: dict[int, Any] = {}
        names, self._owners, self._keys = zip(*self._slots_in(vars(module), ""))
        self._positions = {name: position for position, name in enumerate(names)}
        self._values = list(map(getitem, self._owners, self._keys))
        self._sizes = list(map(len, self._containers.values()))

    def _slots_in(self, container: Any, prefix: str) -> Iterator[tuple[str, Any, Any]]:
        """Each is a name such as `layer1.0.weight`, a list or a dict, and a key in that."""
        if id(container) in self._containers:
            return
        self._containers[id(container)] = container
        for key, value in _items(container):
            if key in _MEMBERS:
                yield from self._slots_in(value, prefix)
            elif key not in _IRRELEVANT:
                yield f"{prefix}{key}", container, key
                if isinstance(value, nn.Module) or _is_container(value):
                    inner = vars(value) if isinstance(value, nn.Module) else value
                    yield from self._slots_in(inner, f"{prefix}{key}.")

    def are_current(self) -> bool:
        try:
            is_same = all(map(is_, map(getitem, self._owners, self._keys), self._values))
        except LookupError:
            return False
        return is_same and self._sizes == list(map(len, self._containers.values()))

    def by_name(self) -> dict[str, Any]:
        return {name: self._values[position] for name, position in self._positions.items()}

    def assign(self, name: str, value: Any) -> None:
        """In the module and in the snapshot."""
        position = self._positions[name]
        self._owners[position][self._keys[position]] = self._values[position] = value


def _is_container(value: Any) -> bool:
    return type(value) in (list, dict, OrderedDict)


def _items(container: Any) -> Any:
    return enumerate(container) if isinstance(container, list) else container.items()


def replica(module: nn.Module, replacements: Mapping[int, Any]) -> nn.Module:
    """A copy to trace, so that the user's module stays as it is. `replacements` go by `id`."""
    copies = dict(replacements)

    def copied(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, MethodType) and isinstance(value.__self__, nn.Module):
            return MethodType(value.__func__, copied(value.__self__))
        if isinstance(value, nn.Module):
            twin = copies[id(value)] = object.__new__(type(value))
            vars(twin).update({key: copied(inner) for key, inner in vars(value).items()})
        elif _is_container(value):
            twin: Any = copies.setdefault(id(value), copy(value))
            for key, inner in _items(value):
                twin[key] = copied(inner)
        else:
            return value
        return twin

    return copied(module)
