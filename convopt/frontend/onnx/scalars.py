"""Scalar code written as Python expressions: `lambda x: x.max(0)` builds the region of a ReLU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from convopt.dialects.arith import RemfOp
from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import COMBINERS, YieldOp, append, convert
from convopt.dialects.types import dtype_of, is_float
from convopt.errors import Error
from convopt.frontend.onnx.tensors import Tensor, element_type, unsigned_shift

# The op for floats, and the one for integers.
_BINARY = {
    **COMBINERS,
    "sub": (arith.SubfOp, arith.SubiOp),
    "div": (arith.DivfOp, arith.DivSIOp),
    "rem": (RemfOp, arith.RemSIOp),
}
_ON_UNSIGNED = {"div": arith.DivUIOp, "rem": arith.RemUIOp}
_INT32 = np.dtype(np.int32)


@dataclass(frozen=True)
class Scalar:
    block: Block
    value: SSAValue
    is_unsigned: bool = False
    """Then `value` is the number minus half its range, as in a `Tensor`."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("u" * self.is_unsigned + dtype_of(self.value))

    def flipped(self) -> Scalar:
        """From an unsigned number to a signed one with the same bits, or back."""
        signed = Scalar(self.block, self.value)
        result = signed._build(arith.XOrIOp, [np.iinfo(signed.dtype).min])
        return replace(result, is_unsigned=not self.is_unsigned)

    def _emit(self, op: Operation) -> Scalar:
        return Scalar(self.block, append(self.block, op))

    def like(self, other: Scalar | float) -> Scalar:
        """`other` as a value of this type."""
        if not isinstance(other, Scalar):
            if not is_float(self.value) and other != int(other):
                raise Error(f"{self.dtype} cannot hold the number {other}")
            return _number(self.block, other, self.dtype)
        if other.dtype != self.dtype:
            raise Error(f"it mixes {self.dtype} with {other.dtype}")
        return other

    def apply(self, kind: Callable[..., Operation], *others: Scalar | float) -> Scalar:
        """An op on floats whose operands and result have one type."""
        if not is_float(self.value):
            raise Error(f"it is supported on floats, not on {self.dtype}")
        return self._build(kind, others)

    def _build(self, kind: Callable[..., Operation], others: Sequence[Scalar | float]) -> Scalar:
        op = kind(self.value, *(self.like(other).value for other in others))
        return replace(self, value=append(self.block, op))

    def _binary(self, name: str, other: Scalar | float) -> Scalar:
        if self.value.type == i1:
            raise Error("arithmetic on bool is not supported")
        if self.is_unsigned and name not in ("max", "min"):
            kind = _ON_UNSIGNED.get(name, _BINARY[name][1])
            return self.flipped()._build(kind, [self.like(other).flipped()]).flipped()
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

    def remainder(self, other: Scalar) -> Scalar:
        """It has the sign of the dividend, as in C."""
        if self.dtype.kind == "i":  # The least integer's quotient by -1 would overflow.
            other = other.compare("eq", -1).select(other.like(1), other)
        return self._binary("rem", other)

    def _logical(self, kind: type[Operation], other: Scalar | bool) -> Scalar:
        if self.value.type != i1:
            raise Error(f"it is supported on bool, not on {self.dtype}")
        return self._build(kind, [other])

    def __and__(self, other: Scalar) -> Scalar:
        return self._logical(arith.AndIOp, other)

    def __or__(self, other: Scalar) -> Scalar:
        return self._logical(arith.OrIOp, other)

    def __xor__(self, other: Scalar) -> Scalar:
        return self._logical(arith.XOrIOp, other)

    def __invert__(self) -> Scalar:
        return self._logical(arith.XOrIOp, True)

    def is_nan(self) -> Scalar:
        return self.compare("ne", self)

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
        if self.dtype.kind != "b":
            raise Error(f"the condition must be bool, not {self.dtype}")
        op = arith.SelectOp(self.value, if_true.value, if_true.like(if_false).value)
        return replace(if_true, value=append(self.block, op))

    def cast(self, dtype: np.dtype[Any]) -> Scalar:
        to = element_type(dtype)
        if dtype == self.dtype:
            return self
        if to == i1:
            return self.compare("ne", 0)
        if self.value.type == i1:
            return self.select(_number(self.block, 1, dtype), 0)
        if self.is_unsigned:
            wide = Scalar(self.block, self.value).cast(_INT32)
            return (wide + unsigned_shift(self.dtype)).cast(dtype)
        if dtype.kind == "u":
            return self.cast(_INT32).cast(np.dtype(dtype_of(to))).flipped()
        return Scalar(self.block, convert(self.block, self.value, to))


def _number(block: Block, number: float, dtype: np.dtype[Any]) -> Scalar:
    op = number_op(number - unsigned_shift(dtype), element_type(dtype))
    return Scalar(block, append(block, op), dtype.kind == "u")


Formula = Callable[..., Scalar]


def scalar_code(
    formula: Callable[..., Scalar | Sequence[Scalar]], operands: Sequence[Tensor | Attribute]
) -> tuple[Region, np.dtype[Any]]:
    """The code, and the type of the first value that it yields.

    A tensor that is one known number becomes a constant; each other operand is an argument.
    """
    block = Block()

    def scalar(operand: Tensor | Attribute) -> Scalar:
        if not isinstance(operand, Tensor):
            return Scalar(block, block.insert_arg(operand, len(block.args)))
        if operand.number is not None:
            return _number(block, operand.number, operand.dtype)
        return replace(scalar(element_type(operand.dtype)), is_unsigned=operand.dtype.kind == "u")

    results = formula(*map(scalar, operands))
    results = [results] if isinstance(results, Scalar) else results
    block.add_op(YieldOp(*(result.value for result in results)))
    for op in list(block.ops):
        if isinstance(op, arith.ConstantOp) and op.result.first_use is None:
            block.erase_op(op)
    return Region(block), results[0].dtype
