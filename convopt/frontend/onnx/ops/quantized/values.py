"""Float tensors that are not computed yet, because what reads them may do with their integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor, broadcast_shape

F32, I32 = np.dtype(np.float32), np.dtype(np.int32)


@dataclass(frozen=True)
class Grid:
    """The integer q stands for `(q - zero) * scale`. Both broadcast against the integers."""

    scale: Tensor
    zero: Tensor
    """Signed, and of the type of the integers."""

    @property
    def numbers(self) -> tuple[float, int] | None:
        """The scale and the zero point, if they are known, for the whole tensor, and ordinary."""
        scale, zero = self.scale.number, self.zero.number
        return None if scale is None or zero is None or not 0 < scale < inf else (scale, int(zero))

    def equals(self, other: Grid) -> bool:
        is_same = self.numbers == other.numbers and self.zero.dtype == other.zero.dtype
        return is_same and self.numbers is not None

    def is_uniform_along(self, axis: int) -> bool:
        """`axis` counts from the end, as broadcasting does."""
        return all(t.rank < -axis or t.shape[axis] == 1 for t in (self.scale, self.zero))


@dataclass(frozen=True)
class Quantized:
    integers: Tensor
    """Signed."""
    grid: Grid

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.integers, self.grid.zero, self.grid.scale

    def transposed(self, build: Builder, order: Sequence[int]) -> Quantized:
        integers, zero, scale = (
            build.transpose(build.reshape(t, [*[1] * (len(order) - t.rank), *t.shape]), order)
            for t in self.tensors
        )
        return Quantized(integers, Grid(compact(build, scale), compact(build, zero)))


@dataclass(eq=False)
class Linear:
    """The sum of the terms and the offset, clamped from `low` to `high`."""

    terms: Sequence[Quantized]
    offset: Array = field(default_factory=lambda: np.zeros(()))
    low: float = -inf
    high: float = inf
    floats: Tensor | None = field(default=None, init=False)
    rounded: list[Quantized] = field(default_factory=list, init=False)
    """Some exporters repeat a QuantizeLinear for each reader."""

    @property
    def is_clamped(self) -> bool:
        return (self.low, self.high) != (-inf, inf)

    @property
    def only_term(self) -> Quantized | None:
        """The term, if nothing is added to it. It may still be clamped."""
        return self.terms[0] if len(self.terms) == 1 and not self.offset.any() else None

    def compute(self, build: Builder, dtype: np.dtype[Any]) -> Tensor:
        def formula(offset: Scalar, *operands: Scalar) -> Scalar:
            total = None
            for q, zero, scale in zip(operands[::3], operands[1::3], operands[2::3]):
                term = (q.cast(I32) - zero.cast(I32)).cast(F32) * scale
                total = term if total is None else total + term
            assert total is not None
            total = total + offset if self.offset.any() else total
            total = total.max(self.low) if self.low > -inf else total
            return (total.min(self.high) if self.high < inf else total).cast(dtype)

        if self.floats:
            return self.floats
        operands = [compact(build, Tensor.constant(self.offset, F32, "offset"))]
        for term in self.terms:
            operands += [term.integers, term.grid.zero, build.cast(term.grid.scale, F32)]
        floats = build.map(formula, *operands)
        # Each reader converts narrow integers for itself, which is cheaper than storing floats.
        if (term := self.only_term) is None or term.integers.dtype == I32:
            self.floats = floats
        return floats


@dataclass(eq=False)
class Joined:
    """A concatenation. Each piece can be quantised where it is produced."""

    pieces: Sequence[Tensor]
    axis: int
    floats: Tensor | None = field(default=None, init=False)

    def compute(self, build: Builder, dtype: np.dtype[Any]) -> Tensor:
        if self.floats is None:
            self.floats = build.concat([computed(build, piece) for piece in self.pieces], self.axis)
        return self.floats


@dataclass(eq=False, kw_only=True)
class Deferred(Tensor):
    """Floats that have no SSA value of their own. `form` says how they follow from integers."""

    form: Linear | Joined


def pending_form(tensor: Tensor) -> Linear | Joined | None:
    """How to compute `tensor`, if it is deferred and no constant."""
    return tensor.form if isinstance(tensor, Deferred) and tensor.array is None else None


def deferred(form: Linear, dtype: np.dtype[Any]) -> Tensor:
    """The tensor that `form` describes. A constant has its elements as well."""
    tensors = [tensor for term in form.terms for tensor in term.tensors]
    result = Deferred(broadcast_shape(*(t.shape for t in tensors)), dtype, form=form)
    if len(arrays := [t.array for t in tensors if t.array is not None]) == len(tensors):
        total = form.offset.astype(F32)
        for q, zero, scale in zip(arrays[::3], arrays[1::3], arrays[2::3]):
            total = total + np.subtract(q, zero, dtype=I32).astype(F32) * scale.astype(F32)
        total = np.clip(total, form.low, form.high) if form.is_clamped else total
        result.array = np.asarray(total, dtype)
    return result


def computed(build: Builder, tensor: Tensor) -> Tensor:
    """`tensor`, in a form that any op can read."""
    form = pending_form(tensor)
    return form.compute(build, tensor.dtype) if form else tensor


def linear_of(tensor: Tensor) -> Linear | None:
    return tensor.form if isinstance(tensor, Deferred) and isinstance(tensor.form, Linear) else None


def quantized_of(tensor: Tensor, widest: int = 1) -> Quantized | None:
    """The integers of at most `widest` bytes that `tensor` dequantises, if it does only that."""
    form = linear_of(tensor)
    term = form.only_term if form and not form.is_clamped else None
    return term if term and term.integers.dtype.itemsize <= widest else None


def compact(build: Builder, tensor: Tensor) -> Tensor:
    """A scalar, if one can stand for all the elements."""
    if (array := tensor.array) is not None and array.size and (array == array.flat[0]).all():
        return Tensor.constant(array.flat[0], name=tensor.name)
    return build.reshape(tensor, ()) if tensor.size == 1 else tensor


def product_of(build: Builder, *scales: Tensor) -> Tensor:
    """Known scales are multiplied in float64, so that a multiplier is rounded only once."""
    result, *others = scales
    for other in others:
        if result.array is not None and other.array is not None:
            result = Tensor.constant(result.array.astype(np.float64) * other.array, name="scale")
        else:
            result = build.map(lambda a, b: a * b, build.cast(result, F32), build.cast(other, F32))
    return result
