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
from convopt.runtime.native.types import INDEX, Value, llvm_type, stored_type


class IndexEmitter:
    def __init__(self, builder: Any, values: Mapping[SSAValue, Value]) -> None:
        self._builder, self._values = builder, values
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

    def _term(self, term: Any) -> Value:
        if not isinstance(term, Division):
            return self._values[term]
        if term not in self._known:
            builder, dividend, divisor = (
                self._builder,
                self.value(term.dividend),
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
            map(self.value, indices),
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


def advance(builder: Any, pointer: Value, count: Value, element: Any) -> Value:
    if getattr(count, "constant", None) == 0:
        return pointer
    return builder.gep(pointer, [count], source_etype=element)
