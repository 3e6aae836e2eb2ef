"""The error function on vectors of f32.

Its complement erfc = 1 - erf falls too fast for a polynomial, but the eighth root of that does not.
Three squarings then cost less than an exponential would.
"""

import math

from convopt.passes.expand_math.lanes import Lanes
from convopt.passes.expand_math.minimax import Minimax

_ROOT = 8
_SATURATED = 3.92  # From here on, erf rounds to 1.


def _root_of_erfc(x: float) -> float:
    return math.erfc(x) ** (1 / _ROOT)


def _allowing(error: float, x: float) -> float:
    """The error of the root that makes this error of erfc."""
    return error / (_ROOT * _root_of_erfc(x) ** (_ROOT - 1))


_NEAR_ZERO = Minimax(lambda x2: math.erf(x2**0.5) / x2**0.5, 0, 1, 6)
_TAIL = Minimax(_root_of_erfc, 1, _SATURATED, 6, lambda x: _allowing(1, x))
# This one may err by 1e-5 of erfc, but by no more than 1e-6. It need not beat the rounding of erf.
_WHOLE = Minimax(
    _root_of_erfc, 0, _SATURATED, 7, lambda x: _allowing(min(1e-6, 6e-8 + 1e-5 * math.erfc(x)), x)
)


def erf(x: Lanes) -> Lanes:
    size = abs(x).min(_SATURATED)
    tail = (1 - size.polynomial(_TAIL.coefficients) ** _ROOT).with_sign_of(x)
    return tail.unless(size < 1, x * (x * x).polynomial(_NEAR_ZERO.coefficients))


def one_plus_erf(x: Lanes, scale: float, height: float) -> Lanes:
    """height * (1 + erf(scale * x)). Both factors go into the coefficients."""
    coefficients = [
        coefficient * abs(scale) ** power * height ** (1 / _ROOT)
        for power, coefficient in enumerate(_WHOLE.coefficients)
    ]
    size = abs(x)
    tail = (size.polynomial(coefficients) ** _ROOT).unless(size > _SATURATED / abs(scale), 0)
    return tail.unless(x > 0 if scale > 0 else x < 0, 2 * height - tail)
