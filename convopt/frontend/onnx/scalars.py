"""Scalar code written as Python expressions: `lambda x: x.max(0)` builds the region of a ReLU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import COMBINERS, YieldOp, append, convert
from convopt.dialects.types import dtype_of, is_float
from convopt.errors import Error
from convopt.frontend.onnx.tensors import Tensor, element_type

# The op for floats, and the one for integers.
_BINARY = {**COMBINERS, "sub": (arith.SubfOp, arith.SubiOp), "div": (arith.DivfOp, arith.DivSIOp)}


@dataclass(frozen=True)
class Scalar:
    block: Block
    value: SSAValue

    def _emit(self, op: Operation) -> Scalar:
        return Scalar(self.block, append(self.block, op))

    def like(self, other: Scalar | float) -> Scalar:
        """`other` as a value of this type."""
        if not isinstance(other, Scalar):
            if not is_float(self.value) and other != int(other):
                raise Error(f"{dtype_of(self.value)} cannot hold the number {other}")
            return self._emit(number_op(other, self.value.type))
        if other.value.type != self.value.type:
            raise Error(f"it mixes {dtype_of(self.value)} with {dtype_of(other.value)}")
        return other

    def apply(self, kind: type[Operation], *others: Scalar | float) -> Scalar:
        """An op on floats whose operands and result have one type."""
        if not is_float(self.value):
            raise Error(f"it is supported on floats, not on {dtype_of(self.value)}")
        return self._build(kind, others)

    def _build(self, kind: type[Any], others: Sequence[Scalar | float]) -> Scalar:
        return self._emit(kind(self.value, *(self.like(other).value for other in others)))

    def _binary(self, name: str, other: Scalar | float) -> Scalar:
        if self.value.type == i1:
            raise Error("arithmetic on bool is not supported")
        return self._build(_BINARY[name][not is_float(self.value)], [other])

    def __add__(self, other: Scalar | float) -> Scalar:
        return self._binary("add", other)

    def __sub__(self, other: Scalar | float) -> Scalar:
        return self._binary("sub", other)

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self if other == 1 else self._binary("mul", other)

    def __truediv__(self, other: Scalar | float) -> Scalar:
        return self._binary("div", other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.like(other) / self

    def __neg__(self) -> Scalar:
        return self.apply(arith.NegfOp) if is_float(self.value) else self.like(0) - self

    def max(self, other: Scalar | float) -> Scalar:
        return self._binary("max", other)

    def min(self, other: Scalar | float) -> Scalar:
        return self._binary("min", other)

    def compare(self, relation: str, other: Scalar | float) -> Scalar:
        """`relation` is eq, ne, lt, le, gt or ge. Only ne holds for a NaN."""
        operands = self.value, self.like(other).value
        if is_float(self.value):
            return self._emit(
                arith.CmpfOp(*operands, "une" if relation == "ne" else f"o{relation}")
            )
        sign = "" if relation in ("eq", "ne") else "s"
        return self._emit(arith.CmpiOp(*operands, sign + relation))

    def select(self, if_true: Scalar, if_false: Scalar | float) -> Scalar:
        return self._emit(arith.SelectOp(self.value, if_true.value, if_true.like(if_false).value))

    def cast(self, dtype: np.dtype[Any]) -> Scalar:
        to = element_type(dtype)
        if self.value.type != to == i1:
            return self.compare("ne", 0)
        if i1 == self.value.type != to:
            return self.select(self._emit(number_op(1, to)), 0)
        return Scalar(self.block, convert(self.block, self.value, to))


Formula = Callable[..., Scalar]


def scalar_code(formula: Formula, operands: Sequence[Tensor | Attribute]) -> Region:
    """A tensor that is one known number becomes a constant; each other operand is an argument."""
    block = Block()

    def scalar(operand: Tensor | Attribute) -> Scalar:
        type_ = element_type(operand.dtype) if isinstance(operand, Tensor) else operand
        if isinstance(operand, Tensor) and operand.number is not None:
            return Scalar(block, append(block, number_op(operand.number, type_)))
        return Scalar(block, block.insert_arg(type_, len(block.args)))

    block.add_op(YieldOp(formula(*map(scalar, operands)).value))
    return Region(block)
