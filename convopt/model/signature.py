"""What a function takes and gives, and the checks on the arrays that a caller passes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from convopt.analysis.calls import UNSIGNED_INPUTS, UNSIGNED_OUTPUTS, port_names
from convopt.dialects.types import dtype_of, is_memref, shape_of
from convopt.dialects.views import may_be_row_major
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
    def of(name: str, type_: Attribute, is_memref: bool = False) -> Port:
        shape = tuple(max(extent, -1) for extent in shape_of(type_))
        if -1 in shape and not isinstance(type_, MemRefType):
            raise Error(f"'{name}' is a {type_}, but it needs a static shape to be executed")
        return Port(name, shape, np.dtype(dtype_of(type_)), is_memref)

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
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @staticmethod
    def of(function: FuncOp) -> Signature:
        inputs, types = input_ports(function), function.function_type.outputs
        try:
            outputs = list(map(Port.of, port_names(function)[1], types))
            return Signature(inputs, _with_signs(function, UNSIGNED_OUTPUTS, outputs))
        except Error as error:
            raise Error(error.message, function) from None


def input_ports(function: FuncOp, types: Mapping[str, Attribute] | None = None) -> tuple[Port, ...]:
    """`types` stand in for those of some arguments."""
    try:
        for argument in filter(is_memref, function.args):
            if not may_be_row_major(argument):
                raise Error(f"an argument must be contiguous, which {argument.type} is not")
        ports = [
            Port.of(name, (types or {}).get(name, argument.type), is_memref(argument))
            for name, argument in zip(port_names(function)[0], function.args)
        ]
        return _with_signs(function, UNSIGNED_INPUTS, ports)
    except Error as error:
        raise Error(error.message, function) from None


def _with_signs(function: FuncOp, key: str, ports: Sequence[Port]) -> tuple[Port, ...]:
    """`ports`, of which those that the attribute `key` names are unsigned."""
    listed = function.attributes.get(key, ArrayAttr([]))
    integers = {StringAttr(port.name) for port in ports if port.dtype.kind in "iu"}
    if not isinstance(listed, ArrayAttr) or not integers.issuperset(listed):
        known = ", ".join(sorted(map(str, integers))) or "there are none"
        raise Error(f"{key} must be a list of the names of integer arrays: {known}")
    return tuple(
        replace(port, dtype=np.dtype(f"u{port.signless}"))
        if StringAttr(port.name) in listed
        else port
        for port in ports
    )


def in_order(
    names: Sequence[str], positional: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Any]:
    """A call's arguments, one for each of `names`."""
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
