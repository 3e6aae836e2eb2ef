"""The arrays that a model takes and gives, and the checks on those that a caller passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.errors import Error
from convopt.limits import MAX_MEMORY_BYTES, require_bytes

Array = NDArray[Any]

_EXAMPLE_EXTENT = 19  # More than one vector, and a remainder.


@lru_cache(maxsize=256)  # Each call asks this of each argument.
def _fits(wanted: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(shape) == len(wanted) and all(own in (-1, n) for own, n in zip(wanted, shape))


@dataclass(frozen=True)
class Port:
    """An argument or a result."""

    name: str
    shape: tuple[int, ...]
    """It has -1 where a memref has a `?`."""
    dtype: np.dtype[Any]
    is_memref: bool = False

    @staticmethod
    def of_anything(name: str) -> "Port":
        """It takes what it is given, such as a sequence or strings, for onnxruntime to check."""
        return Port(name, (), np.dtype(object))

    @property
    def bytes(self) -> int:
        """0 while a size is open."""
        return prod(max(extent, 0) for extent in self.shape) * self.dtype.itemsize

    def fits(self, shape: Sequence[int]) -> bool:
        return _fits(self.shape, tuple(shape))

    @property
    def shape_text(self) -> str:
        return str(self.shape).replace("-1", "?")

    @property
    def signless(self) -> np.dtype[Any]:
        """The dtype under which the IR sees the same bits."""
        return np.dtype(self.dtype.name.removeprefix("u"))

    def __str__(self) -> str:
        return f"{self.dtype} of shape {self.shape_text}"

    def accept(self, given: Any) -> Array:
        """`given` as a contiguous, aligned array in native byte order: itself, if it is one."""
        is_typed = type(given) is np.ndarray and given.dtype == self.dtype
        if is_typed and (given.shape == self.shape or self.fits(given.shape)):
            flags = given.flags
            return given if flags.c_contiguous and flags.aligned else given.copy()
        if self.dtype == object:
            return given
        try:
            array = np.asarray(given)
            if type(given) in (bool, int, float) and np.can_cast(
                array.dtype, self.dtype, "same_kind"
            ):
                array = np.asarray(given, self.dtype)
        except (ValueError, TypeError, OverflowError, RuntimeError) as error:
            raise Error(f"'{self.name}' must be an array, {self}: {error}") from None
        if not self.fits(array.shape):
            raise Error(f"'{self.name}' must have the shape {self.shape_text}, not {array.shape}")
        if array.dtype != self.dtype:
            if array.dtype.newbyteorder("=") != self.dtype:
                raise Error(
                    f"'{self.name}' must hold {self.dtype}, not {array.dtype}; "
                    f"convert it with .astype('{self.dtype}')"
                )
        elif array.flags.c_contiguous and array.flags.aligned:
            return array
        return np.array(array, self.dtype, order="C")

    def random(self, generator: np.random.Generator) -> Array:
        if self.dtype == object:
            raise Error(f"'{self.name}' is no array of numbers, so it cannot be made up")
        if -1 in self.shape:
            shape = tuple(_EXAMPLE_EXTENT if n < 0 else n for n in self.shape)
            return replace(self, shape=shape).random(generator)
        require_bytes(f"'{self.name}', {self},", self.bytes, MAX_MEMORY_BYTES)
        try:
            if self.dtype.kind == "f":
                return np.asarray(generator.standard_normal(self.shape, np.float32), self.dtype)
            return np.asarray(
                generator.integers(0, 2 if self.dtype.kind == "b" else 8, self.shape), self.dtype
            )
        except (MemoryError, ValueError):
            raise Error(f"cannot allocate '{self.name}', {self}") from None


@dataclass(frozen=True)
class OpenPort:
    """An input whose sizes are not all known yet."""

    name: str
    shape: tuple[int | str, ...] | None
    """A symbolic dimension is its name, or -1 if it has none. None stands for an unknown rank."""
    dtype: np.dtype[Any]


def in_order(
    names: Sequence[str], positional: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Any]:
    """A call's arguments, one for each of `names`. A single dict gives them by name."""
    is_single = len(positional) == 1 and not named
    # The first test only spares an array the second, which is slow.
    if is_single and type(positional[0]) is not np.ndarray and isinstance(positional[0], Mapping):
        positional, named = (), positional[0]
    if len(positional) == len(names) and not named:
        return positional
    listed = f"the inputs are {', '.join(names) or 'none'}"
    if len(positional) > len(names):
        raise Error(f"{len(positional)} arrays are too many; {listed}")
    given = dict(zip(names, positional))
    for name, value in named.items():
        if name in given or name not in names:
            raise Error(f"'{name}' is {'given twice' if name in given else 'no input'}; {listed}")
        given[name] = value
    if missing := [name for name in names if name not in given]:
        raise Error(f"the input '{missing[0]}' is missing; {listed}")
    return [given[name] for name in names]


def as_returned(results: Sequence[Array]) -> Array | tuple[Array, ...] | None:
    """One array, a tuple for several results, or None for none."""
    return results[0] if len(results) == 1 else tuple(results) or None


def accept_all(ports: Sequence[Port], written: Sequence[int], given: Sequence[Any]) -> list[Array]:
    """`written` has the positions of the arguments that are updated in place."""
    arguments = list(map(Port.accept, ports, given))
    for position in written:
        _require_writable(ports, position, given)
    return arguments


def write_back(written: Sequence[int], arguments: Sequence[Array], given: Sequence[Any]) -> None:
    """Update the caller's arrays where `accept_all` had to copy them."""
    for position in written:
        if not np.may_share_memory(arguments[position], given[position]):
            given[position][...] = arguments[position]


def _require_writable(ports: Sequence[Port], position: int, given: Sequence[Any]) -> None:
    array, refusal = given[position], f"'{ports[position].name}' is updated in place"
    if not isinstance(array, np.ndarray) or not array.flags.writeable:
        raise Error(f"{refusal}, so it must be a writable NumPy array")
    if not array.flags.forc and _overlaps_itself(array):
        raise Error(f"{refusal}, so its elements must not overlap; pass a copy")
    # Steps reorder accesses to different arguments freely.
    for other, port in enumerate(ports):
        is_apart = other == position or type(given[other]) in (int, float)
        if not is_apart and np.shares_memory(array, given[other]):
            raise Error(f"{refusal}, so it must not overlap '{port.name}'; pass a copy")


def _overlaps_itself(array: Array) -> bool:
    """Two elements that meet differ first along some axis, and can be moved to its start."""
    tails = (array[(0,) * axis] for axis in range(array.ndim))
    return any(np.shares_memory(tail[:1], tail[1:]) for tail in tails)
