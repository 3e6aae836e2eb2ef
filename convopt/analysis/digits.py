"""Subscripts that only reorder the digits of their loops, as transposes, reshapes and slices do.

Count a loop in a mixed radix, and each digit steps through the tensor at a stride of its own:

    %x[i mod 3, i floordiv 3] over (i = 12)     The digit `i floordiv 3` counts to 4 along axis 1,
                                                and `i mod 3` to 3 along axis 0.

Sorted by stride, the digits are the loops that would walk the tensor in the order of its memory.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from convopt.dialects.conv.stages import Loops, within_loops
from convopt.dialects.index import Division, Index, in_quotients
from convopt.sizes import highest, lowest

BROADCAST = -1
"""The axis of a digit that no subscript uses."""


@dataclass(frozen=True)
class Digit:
    """`loop floordiv unit mod extent`, of which each one adds `step` to the subscript of `axis`."""

    loop: str
    unit: int
    extent: int
    axis: int
    step: int

    def follows(self, outer: "Digit") -> bool:
        """Whether one loop could count through both."""
        return outer.axis == self.axis and outer.step == self.step * self.extent


def digits_of(subscripts: Sequence[Index], loops: Loops) -> list[Digit] | None:
    """From the longest stride to the shortest. None if the subscripts are not of that form."""
    # For each loop, the quotients of it that the subscripts are sums of: (axis, divisor, factor).
    quotients: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for axis, index in enumerate(subscripts):
        for term, factor in within_loops(in_quotients(index), loops).terms.items():
            is_quotient = isinstance(term, Division)
            if not isinstance(loop := term.dividend.single_term if is_quotient else term, str):
                return None
            quotients[loop].append((axis, term.divisor if is_quotient else 1, factor))
    digits: list[Digit] = []
    for loop, extent in loops.items():
        units = sorted({1, extent, *(d for _, d, _ in quotients[loop])}, key=highest)
        for unit, end in pairwise(units):
            steps: dict[int, int] = defaultdict(int)
            for axis, divisor, factor in quotients[loop]:
                steps[axis] += 0 if unit % divisor else factor * (unit // divisor)
            (axis, step), *others = [pair for pair in steps.items() if pair[1]] or [(BROADCAST, 0)]
            if end % unit or others or lowest(step) < 0:
                return None
            digits.append(Digit(loop, unit, end // unit, axis, step))
    return sorted(digits, key=lambda digit: (digit.axis, -highest(digit.step)))


def loops_at(
    place: Sequence[Index], subscripts: Sequence[Index], loops: Loops, shape: Sequence[int]
) -> dict[str, Index] | None:
    """The iteration in which `subscripts` are `place`. None unless they visit each place once."""
    digits = digits_of(subscripts, loops)
    if digits is None or prod(loops.values()) != prod(shape):
        return None
    iteration = dict.fromkeys(loops, Index())
    for axis, size in enumerate(shape):
        for digit in (digit for digit in digits if digit.axis == axis):
            if size != digit.step * digit.extent:
                return None
            iteration[digit.loop] += place[axis] // digit.step % digit.extent * digit.unit
            size = digit.step
        if size != 1:
            return None
    return iteration
