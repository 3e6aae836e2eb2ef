"""Affine expressions and addresses as LLVM instructions, each computed once."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from xdsl.ir import SSAValue

from convopt.analysis.ranges import interval, simplified
from convopt.dialects.index import Division, Index
from convopt.dialects.types import element_of
from convopt.dialects.views import offset_of
from convopt.limits import MAX_INDEX
from convopt.runtime.native.arithmetic import Require
from convopt.runtime.native.types import INDEX, Value, llvm_type, stored_type

CHECKED_ARITHMETIC = {f"arith.{kind}i": f"s{kind}_with_overflow" for kind in ("add", "sub", "mul")}
"""The analyses look through these ops on indices."""
_OVERFLOW = "an index overflows"
_MAX_BOUND = MAX_INDEX // 2


class IndexEmitter:
    """Proofs take indices for whole numbers. So wherever wrapping around at 64 bits would show,
    in a comparison or a division, an index that is not known to be small is checked.
    """

    def __init__(self, builder: Any, values: Mapping[SSAValue, Value], require: Require) -> None:
        self._builder, self._values, self._require = builder, values, require
        self._known: ChainMap[object, Value] = ChainMap()
        self._simple: dict[Index, Index] = {}

    @contextmanager
    def nested(self) -> Iterator[None]:
        """What is computed inside a loop or a branch is not there after it."""
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    def value(self, index: Index) -> Value:
        if index.is_constant:
            return INDEX(index.constant)
        if index not in self._known:
            builder = self._builder
            if index.constant:
                total = builder.add(self.value(index - index.constant), INDEX(index.constant))
            else:
                parts = [
                    self._term(term)
                    if factor == 1
                    else builder.mul(self._term(term), INDEX(factor))
                    for term, factor in index.terms.items()
                ]
                total = reduce(builder.add, parts)
            self._known[index] = total
        return self._known[index]

    def exact(self, index: Index) -> Value:
        """`value(index)`, or a failed run if that would wrap around."""
        if _is_small(index):
            return self.value(index)
        total = INDEX(index.constant)
        for term, factor in index.terms.items():
            part = self.checked("arith.muli", [self._term(term), INDEX(factor)])
            total = self.checked("arith.addi", [total, part])
        return total

    def checked(self, name: str, operands: Sequence[Value]) -> Value:
        builder = self._builder
        pair = getattr(builder, CHECKED_ARITHMETIC[name])(*operands)
        self._require(builder.not_(builder.extract_value(pair, 1)), _OVERFLOW)
        return builder.extract_value(pair, 0)

    def require_small(self, bound: Value, indices: Sequence[Index]) -> None:
        """`bound` is one of `indices`. A loop adds its step to it, and subtracts the other."""
        if not all(map(_is_small, indices)):
            moved = self._builder.add(bound, INDEX(_MAX_BOUND))
            self._require(self._builder.icmp_unsigned("<", moved, INDEX(2 * _MAX_BOUND)), _OVERFLOW)

    def _term(self, term: Any) -> Value:
        if not isinstance(term, Division):
            return self._values[term]
        if term not in self._known:
            builder, dividend, divisor = (
                self._builder,
                self.exact(term.dividend),
                INDEX(term.divisor),
            )
            if interval(term.dividend).low >= 0:
                quotient = builder.udiv(dividend, divisor)
            else:
                # Rounding down: for a negative x, x floordiv d is ~(~x / d).
                sign = builder.ashr(dividend, INDEX(63))
                quotient = builder.xor(builder.udiv(builder.xor(dividend, sign), divisor), sign)
            if term.remainder:
                quotient = builder.sub(dividend, builder.mul(quotient, divisor))
            self._known[term] = quotient
        return self._known[term]

    def extreme(self, indices: Sequence[Index], comparison: str) -> Value:
        """The least of `indices` for "<", the greatest for ">"."""
        builder = self._builder
        return reduce(
            lambda a, b: builder.select(builder.icmp_signed(comparison, a, b), a, b),
            map(self.exact, indices),
        )

    def address(self, view: SSAValue, subscripts: Sequence[Index]) -> Value:
        """Accesses that differ by a constant share a pointer, which saves registers."""
        offset = offset_of(view, subscripts)
        if (varying := offset - offset.constant) not in self._simple:
            simple = simplified(varying)
            # Looking through a value can lead to others that an outlined loop was not given.
            is_usable = all(variable in self._values for variable in simple.variables())
            self._simple[varying] = simple if is_usable else varying
        offset = self._simple[varying] + offset.constant
        element = stored_type(llvm_type(element_of(view)))
        if (key := (view, offset - offset.constant)) not in self._known:
            self._known[key] = advance(
                self._builder, self._values[view], self.value(key[1]), element
            )
        return advance(self._builder, self._known[key], INDEX(offset.constant), element)


def _is_small(index: Index) -> bool:
    span = interval(index)
    return span.low > -_MAX_BOUND and span.high < _MAX_BOUND


def advance(builder: Any, pointer: Value, count: Value, element: Any) -> Value:
    if getattr(count, "constant", None) == 0:
        return pointer
    return builder.gep(pointer, [count], source_etype=element)
