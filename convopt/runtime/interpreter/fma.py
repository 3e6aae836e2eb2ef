"""`a * b + c` with a single rounding, which NumPy lacks.

Rounding twice goes wrong only if the first rounding lands on a tie of the second. A first rounding
*to odd*, which picks the neighbour whose last bit is set, never does (Boldo and Melquiond, 2008).
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

_BELOW_A_TIE = (1 << 28) - 1  # These bits of an f64 are zero halfway between two f32, or two f16.
_SPLITTER = 2.0**27 + 1
# Between these sizes, no partial product of two f64 overflows or underflows.
_TINY, _HUGE = 2.0**-400, 2.0**400


def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    if c.dtype == np.float64:
        return _in_doubles(*np.broadcast_arrays(a, b, c))
    product = a.astype(np.float64) * b.astype(np.float64)  # It is exact.
    total = product + c
    rounded, low_bits = total.astype(c.dtype), total.view(np.int64) & _BELOW_A_TIE
    if low_bits.all() or not ((low_bits == 0) & (rounded != total)).any():
        return rounded
    return _sum_to_odd(product, c.astype(np.float64)).astype(c.dtype)


def _two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what the rounding has lost."""
    total = x + y
    share = total - x
    return total, (x - (total - share)) + (y - share)


def _sum_to_odd(x: Any, y: Any) -> Any:
    total, lost = _two_sum(x, y)
    moves = (np.abs(lost) > 0) & (total.view(np.int64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, lost)), total)[()]


def _halves(x: Any) -> tuple[Any, Any]:
    """Two parts of 26 bits, whose products are exact."""
    high = (scaled := x * _SPLITTER) - (scaled - x)
    return high, x - high


def _in_doubles(a: Any, b: Any, c: Any) -> Any:
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    tail = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    total, lost = _two_sum(product, c)
    result = np.where(tail == 0, total, total + _sum_to_odd(lost, tail))
    sizes = np.abs([a, b, c])
    if (extreme := ((sizes > _HUGE) | (sizes < _TINY) & (sizes > 0)).any(axis=0)).any():
        result[extreme] = _from_libm()(a[extreme], b[extreme], c[extreme])
    return result[()]


@cache
def _from_libm() -> Any:
    """Right for all numbers, but called once for each element."""
    function = ctypes.CDLL(None).fma
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * 3
    return np.frompyfunc(function, 3, 1)
