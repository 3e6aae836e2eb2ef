"""Vector code written as Python expressions: `abs(x).fma(2, 1)` emits two ops."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import IntegerAttr, VectorType, f32, f64, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation

from convopt.dialects.constants import number_op
from convopt.dialects.types import element_of, is_float, shape_of
from convopt.ir.editing import emit

Splats = dict[Hashable, SSAValue]
"""The constant vectors that earlier ops have made, each for the rest of its block."""

_vector_type = cache(VectorType)  # xDSL verifies each type that it makes.


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector. Ops on it are inserted before `anchor`, and a number stands for a vector of it."""

    value: SSAValue
    anchor: Operation
    splats: Splats

    def _type(self, element: Attribute) -> Attribute:
        return _vector_type(element, shape_of(self.value))

    def _emit(self, op: Operation) -> Lanes:
        return replace(self, value=emit(self.anchor, op))

    def like(self, other: Operand) -> Lanes:
        """`other` as a vector of this type."""
        if isinstance(other, Lanes):
            return other
        # The number's text tells -0.0 from 0.0.
        if (key := (self.anchor.parent, repr(other), self.value.type)) not in self.splats:
            scalar = emit(self.anchor, number_op(other, element_of(self.value)))
            splat = vector.BroadcastOp.build(operands=[scalar], result_types=[self.value.type])
            self.splats[key] = emit(self.anchor, splat)
        return replace(self, value=self.splats[key])

    def apply(
        self,
        kind: type[IRDLOperation],
        *others: Operand,
        to: Attribute | None = None,
        **properties: Attribute,
    ) -> Lanes:
        """An op with this as its first operand. `to` gives its result other elements."""
        operands = [self.value, *(self.like(other).value for other in others)]
        result = self.value.type if to is None else self._type(to)
        return self._emit(
            kind.build(operands=operands, result_types=[result], properties=properties)
        )

    def __add__(self, other: Operand) -> Lanes:
        return self.apply(arith.AddfOp if is_float(self.value) else arith.AddiOp, other)

    def __sub__(self, other: Operand) -> Lanes:
        return self.apply(arith.SubfOp if is_float(self.value) else arith.SubiOp, other)

    def __rsub__(self, other: float) -> Lanes:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Lanes:
        return self.apply(arith.MulfOp, other)

    def __truediv__(self, other: Operand) -> Lanes:
        return self.apply(arith.DivfOp, other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self.like(other) / self

    def __pow__(self, exponent: int) -> Lanes:
        """By repeated squaring."""
        if exponent == 1:
            return self
        even = (self * self) ** (exponent // 2)
        return even * self if exponent % 2 else even

    def __abs__(self) -> Lanes:
        return self.apply(math.AbsFOp)

    def __lshift__(self, bits: int) -> Lanes:
        return self.apply(arith.ShLIOp, bits)

    def __rshift__(self, bits: int) -> Lanes:
        return self.apply(arith.ShRSIOp, bits)

    def __and__(self, other: Lanes) -> Lanes:
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: Lanes) -> Lanes:
        return self.apply(arith.OrIOp, other)

    def __lt__(self, other: Operand) -> Lanes:
        return self.compare("olt", other)

    def __gt__(self, other: Operand) -> Lanes:
        return self.compare("ogt", other)

    def equals(self, other: Operand) -> Lanes:
        return self.compare("oeq", other)

    def compare(self, predicate: str, other: Operand) -> Lanes:
        """A predicate that starts with `o` fails for a NaN, and one with `u` holds."""
        number = IntegerAttr(arith.CMPF_COMPARISON_OPERATIONS.index(predicate), i64)
        return self.apply(arith.CmpfOp, other, to=i1, predicate=number)

    def unless(self, condition: Lanes, instead: Operand) -> Lanes:
        """This vector, with `instead` in the lanes where `condition` holds."""
        return self._emit(arith.SelectOp(condition.value, self.like(instead).value, self.value))

    def fma(self, factor: Operand, addend: Operand) -> Lanes:
        return self.apply(vector.FMAOp, factor, addend)

    def max(self, other: Operand) -> Lanes:
        return self.apply(arith.MaximumfOp, other)

    def min(self, other: Operand) -> Lanes:
        return self.apply(arith.MinimumfOp, other)

    def sqrt(self) -> Lanes:
        return self.apply(math.SqrtOp)

    def rounded(self) -> Lanes:
        return self.apply(math.RoundEvenOp)

    def with_sign_of(self, other: Lanes) -> Lanes:
        return self.apply(math.CopySignOp, other)

    @property
    def is_wide(self) -> bool:
        return element_of(self.value) == f64

    def widened(self) -> Lanes:
        return self.apply(arith.ExtFOp, to=f64)

    def narrowed(self) -> Lanes:
        """In f32."""
        return self.apply(arith.TruncFOp, to=f32) if self.is_wide else self

    def bitcast(self) -> Lanes:
        """The same bits: an f32 as an i32, or the reverse."""
        return self.apply(arith.BitcastOp, to=i32 if is_float(self.value) else f32)

    def polynomial(self, coefficients: Sequence[float]) -> Lanes:
        """Horner's rule. The constant term is the first coefficient."""
        total = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total.fma(self, coefficient)
        return total


Operand = Lanes | float
