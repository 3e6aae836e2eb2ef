"""What a front end's integer and float ops give for numbers that may be `Size`s.

A float is an exact fraction here, so only those that floats hold without rounding are allowed.
"""

import math
import operator
from fractions import Fraction
from typing import Any

from convopt.sizes import agree, as_ratio, is_symbolic, nominal

_FINEST_FRACTION = 256  # A float holds a size in such steps exactly.


class Inexact(Exception):
    """Floats would round, so the op is left to run time."""


def exact(number: Any) -> Any:
    if isinstance(number, float) and not math.isfinite(number):
        raise Inexact
    numerator, denominator = as_ratio(Fraction(number) if isinstance(number, float) else number)
    if _FINEST_FRACTION % denominator:
        raise Inexact
    return numerator if denominator == 1 else numerator * Fraction(1, denominator)


def floor(number: Any) -> Any:
    return operator.floordiv(*as_ratio(number))


def truncated(number: Any) -> Any:
    return floor(number) if number >= 0 else -floor(-number)


def quotient(dividend: Any, divisor: Any) -> Any:
    """Rounded towards zero."""
    return abs(dividend) // abs(divisor) * (1 if (dividend >= 0) == (divisor >= 0) else -1)


def exact_quotient(dividend: Any, divisor: Any) -> Any:
    if is_symbolic(divisor) or not divisor:
        raise Inexact
    return dividend * (1 / Fraction(divisor))


def equal(first: Any, second: Any) -> bool:
    """A comparison narrows the symbols to where its answer holds."""
    if nominal(first) == nominal(second):
        return agree(first, second)
    return first >= second and first <= second
