"""C's `fmod`, exactly, by long division in f64."""

from convopt.passes.expand_math.exponentials import WIDE_ROUNDER
from convopt.passes.expand_math.lanes import Lanes

_DIGIT_BITS = 28  # The product of such a digit and an f32 is exact in f64.
_DIGITS = 10  # The quotient of two f32 is below 2^277.
_BEYOND_F32 = 2.0**200  # It stands for an infinite divisor, which zero would multiply to a NaN.


def remf(x: Lanes, y: Lanes) -> Lanes:
    """Each digit is rounded to the nearest, so what is left may be negative until the end."""
    divisor = abs(y).widened().min(_BEYOND_F32)
    inverse, left = 1 / divisor, abs(x).widened() * 2.0 ** (-_DIGIT_BITS * _DIGITS)
    for _ in range(_DIGITS):
        left = left * 2.0**_DIGIT_BITS
        left = (WIDE_ROUNDER - left.fma(inverse, WIDE_ROUNDER)).fma(divisor, left)
    return left.unless(left < 0, left + divisor).narrowed().with_sign_of(x)
