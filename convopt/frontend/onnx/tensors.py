"""What an ONNX value is during import: an array if it is known, or else an SSA value.

The IR has only signed integers. The SSA value of an unsigned tensor holds each element minus half
the range, so a uint8 x is the i8 x - 128. That keeps the order and all differences.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects.builtin import f16, f32, f64, i1, i8, i16, i32, i64
from xdsl.ir import Attribute, SSAValue

from convopt.dialects.conv.geometry import SPATIAL_LETTERS
from convopt.dialects.index import Index
from convopt.dialects.sizes import require_modest_shape
from convopt.dialects.types import dtype_of, shape_of
from convopt.errors import Error
from convopt.frontend.onnx.files import Array
from convopt.sizes import SizeError, agree, is_symbolic, nominal, symbols_in

_ELEMENTS = {np.dtype(dtype_of(type_)): type_ for type_ in (f16, f32, f64, i1, i8, i16, i32, i64)}
_ELEMENTS |= {np.dtype(np.uint8): i8, np.dtype(np.uint16): i16}


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    array: Array | None = None
    value: SSAValue | None = None
    """A constant gets one only when an op reads it."""
    name: str = ""
    reshaped_from: Tensor | None = None
    sizes: Array | None = None
    """Its elements, if they are numbers and `Size`s. It too gets a value only when it is read."""

    @staticmethod
    def constant(elements: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Tensor:
        array = np.asarray(elements, dtype)
        return Tensor(array.shape, array.dtype, array=array, name=name)

    @staticmethod
    def array_of(elements: Sequence[Any], shape: Sequence[int]) -> Array:
        """Of objects. NumPy would try to convert a `Size` that it found in a list."""
        return np.fromiter(elements, object, len(elements)).reshape(shape)

    @staticmethod
    def of_sizes(elements: Sequence[Any], shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        """A constant, unless an element is symbolic."""
        array = Tensor.array_of(elements, shape)
        if not is_symbolic(*elements):
            return Tensor.constant(array, dtype)
        return Tensor(array.shape, np.dtype(dtype), sizes=array)

    @staticmethod
    def of(value: SSAValue, dtype: np.dtype[Any] | None = None) -> Tensor:
        """No op may read an empty tensor, so that is a constant, whatever it comes from."""
        shape, dtype = shape_of(value), np.dtype(dtype_of(value)) if dtype is None else dtype
        require_modest_shape(shape)
        if any(extent < 1 for extent in shape if is_symbolic(extent)):
            raise SizeError("a tensor is empty", symbols_in(*shape))
        return Tensor(shape, dtype, np.empty(shape, dtype) if 0 in shape else None, value)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def number(self) -> float | None:
        """The only element of a constant that has just one."""
        return self.array.item() if self.array is not None and self.size == 1 else None

    def shifted_to(self, dtype: np.dtype[Any]) -> Tensor:
        """The same SSA value, read as signed or as unsigned: uint8 0 is int8 -128."""
        if dtype == self.dtype:
            return self
        array = self.array
        if array is not None:
            array = np.asarray(array.view(dtype) ^ dtype.type(_top_bit(dtype)))
        source = self.reshaped_from and self.reshaped_from.shifted_to(dtype)
        return Tensor(self.shape, dtype, array, self.value, self.name, source)

    @property
    def signed(self) -> Tensor:
        """The elements as the IR holds them."""
        return self.shifted_to(np.dtype(dtype_of(element_type(self.dtype))))

    def axis(self, axis: int) -> int:
        return axis_among(axis, self.rank)

    def axes(self, axes: Sequence[int]) -> list[int]:
        return axes_among(axes, self.rank)

    def __getitem__(self, subscripts: Sequence[Index]) -> Element:
        return Element(self, tuple(subscripts))


@dataclass(frozen=True)
class Element:
    """The element of a tensor that each iteration of a stage reads."""

    tensor: Tensor
    subscripts: tuple[Index, ...]


def element_type(dtype: np.dtype[Any]) -> Attribute:
    if dtype not in _ELEMENTS:
        known = ", ".join(map(str, _ELEMENTS))
        raise Error(f"{dtype} is not supported at run time; the types are {known}")
    return _ELEMENTS[dtype]


def unsigned_shift(dtype: np.dtype[Any]) -> int:
    """An element, minus what the IR holds for it."""
    return _top_bit(dtype) if dtype.kind == "u" else 0


def _top_bit(dtype: np.dtype[Any]) -> int:
    return np.iinfo(dtype).min or np.iinfo(dtype).max // 2 + 1


def axis_among(axis: int, rank: int) -> int:
    """ONNX counts a negative axis from the end."""
    if not -rank <= axis < rank:
        raise Error(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def axes_among(axes: Sequence[int], rank: int) -> list[int]:
    if len(set(found := [axis_among(axis, rank) for axis in axes])) < len(found):
        raise Error(f"the axes {list(axes)} name one axis twice")
    return found


def loops_over(shape: Sequence[int]) -> dict[str, int]:
    """Loops named as in a convolution, where the rank allows it."""
    require_modest_shape(shape)
    rank = len(shape)
    names = {1: "c", 2: "nc"}.get(rank) or [f"i{axis}" for axis in range(rank)]
    if rank - 2 in SPATIAL_LETTERS:
        names = "nc" + SPATIAL_LETTERS[rank - 2]
    return dict(zip(names, shape))


def indices_over(shape: Sequence[int]) -> list[Index]:
    """The variables of `loops_over(shape)`."""
    return [Index.of(name) for name in loops_over(shape)]


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    """Only a constant 1 is stretched. A symbolic size must equal the one that it meets."""
    result: list[int] = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [size for size in sizes if size != 1] or [1]
        stretched = [n for n in (first, *others) if nominal(n) == 1 != max(map(nominal, sizes))]
        if symbols := symbols_in(*stretched):
            raise SizeError("a size of 1 is broadcast", symbols)
        if first < 0 or not all(agree(first, other) for other in others):
            raise Error(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.insert(0, first)
    return tuple(result)


def broadcast_subscripts(
    shape: Sequence[int], whole: Sequence[int], indices: Sequence[Index]
) -> list[Index]:
    """Where a tensor of `shape` holds the element `indices` of its broadcast to `whole`."""
    if broadcast_shape(shape, whole) != tuple(whole):
        raise Error(f"the shape {tuple(shape)} does not broadcast to {tuple(whole)}")
    skipped = len(whole) - len(shape)
    return [
        index if size == extent else Index()
        for size, extent, index in zip(shape, whole[skipped:], indices[skipped:])
    ]
