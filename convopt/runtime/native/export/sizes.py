"""The shapes of an exported model's arrays, as code that takes the sizes of its open dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from convopt.dialects.types import row_major_strides
from convopt.runtime.native.types import INDEX, POINTER, Value
from convopt.sizes import Symbol, as_line, is_symbolic, substitute, symbols_in


@dataclass(frozen=True)
class Span:
    """The memory of an argument or a result. An extent is an int or a `Size`."""

    shape: tuple[Any, ...]
    element_bytes: int
    is_written: bool

    @property
    def size(self) -> Any:
        return prod(self.shape) * self.element_bytes


@dataclass(frozen=True, eq=False)
class _Number:
    """An LLVM value with the operators that a `Size` is made of."""

    at: CallSizes
    value: Value

    def _checked(self, name: str, other: _Number | int) -> _Number:
        b = self.at.builder
        pair = getattr(b, f"s{name}_with_overflow")(self.value, _raw(other))
        self.at.refuse_if(b.extract_value(pair, 1))
        return _Number(self.at, b.extract_value(pair, 0))

    def __add__(self, other: _Number | int) -> _Number:
        return self._checked("add", other)

    def __mul__(self, other: _Number | int) -> _Number:
        return self._checked("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, divisor: _Number | int) -> _Number:
        """For a negative x and a positive d, x floordiv d is ~(~x / d)."""
        b = self.at.builder
        sign = b.ashr(self.value, INDEX(63))
        return _Number(self.at, b.xor(b.udiv(b.xor(self.value, sign), _raw(divisor)), sign))

    def __rfloordiv__(self, dividend: int) -> _Number:
        return _Number(self.at, INDEX(dividend)) // self


def _raw(number: _Number | int) -> Value:
    return number.value if isinstance(number, _Number) else INDEX(number)


class CallSizes:
    """The symbols of one call. Its function returns `refusal` if the model cannot take them."""

    def __init__(self, b: Any, dimensions: Sequence[Any], sizes: Value, refusal: int) -> None:
        """`sizes` points at a word for each of the `dimensions`, if there are any."""
        self.builder, self._refusal = b, refusal
        self._symbols: dict[Symbol, _Number] = {}
        self._known: dict[Any, Value] = {}
        if dimensions:
            self.refuse_if(b.test(sizes, "==", POINTER(None)))
        given = [b.load(b.at(sizes, 8 * n), typ=INDEX) for n in range(len(dimensions))]
        for dimension, size in zip(dimensions, given):
            if (line := as_line(dimension)) and (symbol := line[0]) not in self._symbols:
                found = self._symbols[symbol] = (_Number(self, size) + -line[2]) // line[1]
                self.refuse_if(b.test(found.value, "<", symbol.least))
                self.refuse_if(b.test(found.value, ">", symbol.most))
        assert self._symbols.keys() >= set(symbols_in(*dimensions))
        for dimension, size in zip(dimensions, given):
            self.refuse_if(b.test(self.value(dimension), "!=", size))

    def refuse_if(self, condition: Value) -> None:
        self.builder.return_if(condition, self._refusal)

    def value(self, size: Any) -> Value:
        if size not in self._known:
            self._known[size] = _raw(substitute(size, self._symbols.__getitem__))
        return self._known[size]

    def passed(self, address: Value, span: Span) -> Value:
        """What the table holds for an array: its address, or that of a descriptor."""
        if not is_symbolic(*span.shape):
            return address
        numbers = map(self.value, (*span.shape, *row_major_strides(span.shape)))
        return self.builder.words([address, *numbers])
