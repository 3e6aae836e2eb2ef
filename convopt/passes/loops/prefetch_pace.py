"""How far a nest has come, and how much there is to prefetch in each of its iterations.

With symbolic sizes, these numbers are computed before the nest. They need not be exact, since a
prefetch changes no value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

from xdsl.dialects import arith, memref
from xdsl.ir import Operation, SSAValue

from convopt.analysis.nesting import is_defined_in
from convopt.analysis.ranges import likely_shape, loop_of, max_trip_count, resolve
from convopt.dialects.affine import INDEX, ForOp, MaxOp, MinOp
from convopt.dialects.constants import number_op
from convopt.dialects.index import Index, Multiple, variables_of
from convopt.dialects.names import name_of
from convopt.dialects.nominal import NOMINAL, is_size, nominal_attr, stated_nominal
from convopt.dialects.views import is_static, span_of, stated_strides
from convopt.errors import Error
from convopt.ir.editing import emit, iteration_number
from convopt.multiples import ceil_div


@dataclass(frozen=True)
class Count:
    likely: int
    value: SSAValue | None = None
    """Unless it is a constant."""
    fewest: int | None = None
    """Of iterations: what it would be at half the nominal sizes."""

    def times(self, number: Index) -> Index:
        if self.value is None or number == 0:
            return number * self.likely
        return Index.of(Multiple(number, self.value, remainder=False))


class Pace:
    def __init__(self, outermost: ForOp) -> None:
        self._outermost = outermost

    def progress(self, loops: Sequence[ForOp]) -> tuple[Index, list[Count]]:
        """The number of the current iteration of a nest, and how many each loop has at most."""
        number, counts = Index(), list(map(self._iterations, loops))
        for loop, count in zip(loops, counts):
            number = count.times(number) + iteration_number(loop)
        return number, counts

    def elements(self, buffer: SSAValue) -> list[Count]:
        """The factors of its span. Axes whose strides vary are taken to have no gaps."""
        if is_static(buffer):
            return [Count(span_of(buffer))]
        last, stride = next((n, s) for n, s in enumerate(stated_strides(buffer)) if s is not None)
        extents = [
            Count(likely, self._emit(memref.DimOp(buffer, self._value(Count(axis)))))
            for axis, likely in enumerate(likely_shape(buffer)[: last + 1])
        ]
        return [*extents, Count(stride)]

    def share(self, whole: Sequence[Count], parts: Sequence[Count]) -> Count:
        """One product divided by the other, rounded up."""
        likely = ceil_div(prod(n.likely for n in whole), prod(n.likely for n in parts))
        if not any(count.value for count in (*whole, *parts)):
            return Count(likely)
        quotient = self._emit(arith.CeilDivUIOp(self._product(whole), self._product(parts)))
        return Count(likely, self._size(quotient, likely))

    def _iterations(self, loop: ForOp) -> Count:
        """Where the last tile is cut short, those of the first."""
        most = max_trip_count(loop)
        lengths = [resolve(upper - lower) for upper in loop.upper for lower in loop.lower]
        first = {variable: 0 for variable in variables_of(lengths) if loop_of(variable)}
        counts = [length.substitute(first).ceildiv(loop.stride) for length in lengths]
        if (sizes := variables_of(counts)) and all(map(self._is_given, sizes)):
            likely, fewest = (_smallest(counts, divisor) for divisor in (1, 2))
            if not most or fewest < most:
                return Count(likely, self._size(self._emit(MinOp.get(*counts)), likely), fewest)
        if not most:
            raise Error(f"%{name_of(loop)} has no known length", loop)
        return Count(most)

    def _is_given(self, value: SSAValue) -> bool:
        return is_size(value) and not is_defined_in(value, self._outermost)

    def _emit(self, op: Operation) -> SSAValue:
        return emit(self._outermost, op)

    def _value(self, count: Count) -> SSAValue:
        return count.value or self._emit(number_op(count.likely, INDEX))

    def _product(self, factors: Sequence[Count]) -> SSAValue:
        return reduce(lambda a, b: self._emit(arith.MuliOp(a, b)), map(self._value, factors))

    def _size(self, number: SSAValue, likely: int) -> SSAValue:
        (op := MaxOp.get(number, 1)).attributes[NOMINAL] = nominal_attr([likely])
        return self._emit(op)


def _smallest(counts: Sequence[Index], divisor: int) -> int:
    """If each size is its nominal value divided by `divisor`."""
    values = (n.evaluate(lambda size: ceil_div(stated_nominal(size)[0], divisor)) for n in counts)
    return max(min(values), 1)
