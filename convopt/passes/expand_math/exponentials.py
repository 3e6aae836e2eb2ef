"""Exponentials, logarithms and the functions that are made of them, on vectors of f32.

The exponent field of a float is a logarithm already. So each function moves the integer part of its
work there, and leaves a narrow range to a polynomial.
"""

import math
from math import inf, nan

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32

from convopt.passes.expand_math.lanes import Lanes
from convopt.passes.expand_math.minimax import Minimax

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
# Adding this rounds to an integer, and leaves that integer in the lowest bits.
_ROUNDER, WIDE_ROUNDER = 1.5 * 2**_MANTISSA_BITS, 1.5 * 2**52
_BIASED_ROUNDER = _ROUNDER + _EXPONENT_BIAS
_LN2 = math.log(2)
_LN2_HEAD = 0.693359375  # So few bits that its product with any exponent is exact.
_ROOT_HALF = math.sqrt(0.5)
_ROOT_HALF_BITS = 0x3F3504F3
_LEAST_NORMAL = 2.0 ** (1 - _EXPONENT_BIAS)

# A function's first terms stay outside its polynomial, so that it is exact where it should be.
_EXP = Minimax(lambda r: (math.expm1(r) - r) / r**2, -_LN2, _LN2, 5, lambda r: math.exp(r) / r**2)
_EXPM1 = Minimax(lambda r: (math.expm1(r) - r) / r**2, -_LN2 / 2, _LN2 / 2, 4, lambda r: 1 / r)
_EXP2 = Minimax(lambda r: math.expm1(r * _LN2) / r, -1, 1, 6, lambda r: 2**r / r)
_TWICE_EXP2 = Minimax(lambda r: 2 * (2**r - 1) / r, -0.5, 0.5, 4, lambda r: 2**r / r)
_LOG = Minimax(
    lambda f: (math.log1p(f) - f) / f**2, _ROOT_HALF - 1, 2 * _ROOT_HALF - 1, 7, lambda f: 1 / f
)
# With s = (m - 1) / (m + 1), log2(m) / s is a function of s^2.
_LOG2 = Minimax(lambda s2: 2 * math.atanh(s2**0.5) / s2**0.5 / _LN2, 0, (3 - 8**0.5) ** 2, 4)
_SINH = Minimax(lambda x2: math.sinh(x2**0.5) / x2**0.5, 0, 1, 3)


def _power_of_two(rounded: Lanes) -> Lanes:
    """2^n, from the sum of n and `_BIASED_ROUNDER`."""
    return (rounded.bitcast() << _MANTISSA_BITS).bitcast()


def _reduced(x: Lanes, bits: int, rounder: float = _BIASED_ROUNDER) -> tuple[Lanes, Lanes]:
    """Range reduction: 2^n, and a small `r` such that exp(x) = (2^n)^bits exp(r).

    A `rounder` that is less by 1 gives half of that power.
    """
    rounded = x.fma(1 / (bits * _LN2), rounder)
    n = rounded - rounder
    return _power_of_two(rounded), n.fma(bits * (_LN2_HEAD - _LN2), n.fma(-bits * _LN2_HEAD, x))


def exp(x: Lanes, factor: float = 1) -> Lanes:
    """The power of two may be outside the range of f32, so its root is applied twice."""
    root, r = _reduced(x.max(-104).min(90), 2)
    return r.polynomial([factor * c for c in (1, 1, *_EXP.coefficients)]) * root * root


def exp2(x: Lanes) -> Lanes:
    """The result is in f32, even if x is in f64."""
    x, rounder = x.max(-151).min(129), WIDE_ROUNDER if x.is_wide else _ROUNDER
    n = x.fma(0.5, rounder) - rounder
    root, r = _power_of_two(n.narrowed() + _BIASED_ROUNDER), n.fma(-2, x).narrowed()
    return r.polynomial([1, *_EXP2.coefficients]) * root * root


def quick_exp_factors(x: Lanes, scale: float = 1, least: float = -87.5) -> tuple[Lanes, Lanes]:
    """2^(r + 1) and 2^(n - 1), whose product is exp(max(scale * x, least)). f32 has no 2^128.

    The error grows with x, by as much as rounding x would make it. Below -87 the product is zero.
    """
    low, high = sorted((least / scale, 89 / scale))
    x = x.max(low).min(high)
    rounded = x.fma(scale / _LN2, _BIASED_ROUNDER - 1)
    r = x.fma(scale / _LN2, _BIASED_ROUNDER - 1 - rounded)
    return r.polynomial([2, *_TWICE_EXP2.coefficients]), _power_of_two(rounded)


def _half_expm1(x: Lanes) -> Lanes:
    """(exp(x) - 1) / 2, for an x from -87 to 89. It is halved because f32 has no 2^128."""
    half, r = _reduced(x, 1, _BIASED_ROUNDER - 1)
    return half.fma((r * r).fma(r.polynomial(_EXPM1.coefficients), r), half - 0.5)


def expm1(x: Lanes) -> Lanes:
    half = _half_expm1(x.max(-20).min(89))
    return (half + half).with_sign_of(x)


def tanh(x: Lanes) -> Lanes:
    size = abs(x).min(10)
    half = _half_expm1(size + size)
    return (half / (half + 1)).with_sign_of(x)


def cosh(x: Lanes) -> Lanes:
    half = exp(abs(x), 0.5)
    return half + 0.25 / half


def sinh(x: Lanes) -> Lanes:
    half = exp(size := abs(x), 0.5)
    small = x * (x * x).polynomial(_SINH.coefficients)
    return (half - 0.25 / half).with_sign_of(x).unless(size < 1, small)


def _split(x: Lanes) -> tuple[Lanes, Lanes]:
    """An integer `e` and an `m` near 1 such that x = 2^e m.

    If x is not positive and finite, `e` is its logarithm and `m` is of no account.
    """
    is_denormal = x < _LEAST_NORMAL
    bits = x.unless(is_denormal, x * 2.0**_MANTISSA_BITS).bitcast()
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    e = exponent.apply(arith.SIToFPOp, to=f32)
    e = e.unless(is_denormal, e - _MANTISSA_BITS).unless(x.compare("ueq", inf), x)
    m = (bits - (exponent << _MANTISSA_BITS)).bitcast()
    return e.unless(x.equals(0), -inf).unless(x < 0, nan), m


def _log_near_one(m: Lanes) -> Lanes:
    f = m - 1
    return (f * f).fma(f.polynomial(_LOG.coefficients), f)


def log(x: Lanes) -> Lanes:
    e, m = _split(x)
    return e.fma(_LN2, _log_near_one(m))


def log2(x: Lanes) -> Lanes:
    e, m = _split(x)
    return _log_near_one(m).fma(1 / _LN2, e)


def _wide_log2(x: Lanes) -> Lanes:
    """log2(x) in f64 of an x in f32, with 40 good bits."""
    e, m = (part.widened() for part in _split(x))
    s = (m - 1) / (m + 1)
    return s.fma((s * s).polynomial(_LOG2.coefficients), e)


def log10(x: Lanes) -> Lanes:
    return (_wide_log2(x) * math.log10(2)).narrowed()


def log1p(x: Lanes) -> Lanes:
    """What the sum 1 + x loses to rounding comes back through the logarithm's slope."""
    total = x + 1
    lost = ((x - (total - 1)) / total).unless(total.equals(0) | total.equals(inf), 0)
    return (log(total) + lost).with_sign_of(x)


def _log_of_sum(x: Lanes, sum_less_one: Lanes) -> Lanes:
    """log(x + sqrt(x^2 ± 1)). Long before the square overflows, that is log(x) + log(2)."""
    is_large = x > 2.0**30
    logarithm = log1p(sum_less_one.unless(is_large, x))
    return logarithm.unless(is_large, logarithm + _LN2)


def asinh(x: Lanes) -> Lanes:
    size = abs(x)
    return _log_of_sum(size, size + x * x / (x.fma(x, 1).sqrt() + 1)).with_sign_of(x)


def acosh(x: Lanes) -> Lanes:
    excess = x - 1
    return _log_of_sum(x, excess + (excess * (x + 1)).sqrt()).unless(x < 1, nan)


def atanh(x: Lanes) -> Lanes:
    size = abs(x)
    return (log1p((size + size) / (1 - size)) * 0.5).with_sign_of(x)


def cbrt(x: Lanes) -> Lanes:
    return exp2(_wide_log2(abs(x)) * (1 / 3)).with_sign_of(x)


def powf(x: Lanes, y: Lanes) -> Lanes:
    """2^(y log2|x|), with C's special cases. That product needs more bits than f32 has."""
    size = abs(x)
    result = exp2(_wide_log2(size) * y.widened())
    result = result.unless(size.equals(1) | y.equals(0), 1)
    is_odd = y.rounded().equals(y) & (y * 0.5).rounded().compare("one", y * 0.5)
    has_no_root = (x < 0) & (x > -inf) & y.rounded().compare("une", y)
    return result.unless(is_odd, result.with_sign_of(x)).unless(has_no_root, nan)
