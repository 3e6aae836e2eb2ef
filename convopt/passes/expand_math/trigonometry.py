"""Sines, cosines, tangents and their inverses, on vectors of f32."""

import math
from fractions import Fraction
from functools import cache
from math import inf, pi

from convopt.passes.expand_math.lanes import Lanes
from convopt.passes.expand_math.minimax import Minimax

# A piece times the 24 bits of an f32 is exact in f64. Five pieces reach past the largest f32.
_PIECE_BITS, _PIECES = 28, 5

_SIN = Minimax(lambda x2: (math.sin(x2**0.5) / x2**0.5 - 1) / x2, 0, (pi / 2) ** 2, 3)
_ATAN = Minimax(lambda x2: (math.atan(x2**0.5) / x2**0.5 - 1) / x2, 0, 1, 7, lambda x2: 1 / x2)


@cache
def _turns_per_radian() -> list[float]:
    """Pieces whose sum is 1 / 2π to 190 bits. π comes from Machin's formula."""

    def arctangent(x: Fraction) -> Fraction:
        return sum(((-1) ** k * x ** (2 * k + 1) / (2 * k + 1) for k in range(48)), Fraction())

    rest = 1 / (32 * arctangent(Fraction(1, 5)) - 8 * arctangent(Fraction(1, 239)))
    pieces: list[float] = []
    for count in range(1, _PIECES + 1):
        rest -= (piece := rest - rest % Fraction(1, 2 ** (_PIECE_BITS * count)))
        pieces.append(float(piece))
    return [*pieces, float(rest)]


def _turns(x: Lanes) -> Lanes:
    """The angle in turns, from -1/2 to 1/2, in f64.

    This is Payne and Hanek's reduction: the whole turns are dropped after each exact product, so
    the fraction keeps its bits however large x is.
    """
    wide = x.widened()
    turns = wide.like(0)
    for piece in _turns_per_radian():
        turns = wide.fma(piece, turns)
        turns = turns - turns.rounded()
    return turns


def _sine(turns: Lanes) -> Lanes:
    """The sine in f32 of at most a quarter turn."""
    x = (turns * (2 * pi)).narrowed()
    return (x * x * x).fma((x * x).polynomial(_SIN.coefficients), x)


def sin(x: Lanes) -> Lanes:
    turns = _turns(x)
    mirrored = turns.like(0.5).with_sign_of(turns) - turns
    return _sine(turns.unless(abs(turns) > 0.25, mirrored)).unless(x.equals(0), x)


def cos(x: Lanes) -> Lanes:
    return _sine(0.25 - abs(_turns(x)))


def tan(x: Lanes) -> Lanes:
    return sin(x) / cos(x)


def atan2(y: Lanes, x: Lanes) -> Lanes:
    """The angle in the first octant, mirrored into the right one."""
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    lesser, greater = rise.unless(is_steep, run), run.unless(is_steep, rise)
    slope = (lesser / greater).unless(lesser.equals(inf) & greater.equals(inf), 1)
    slope = slope.unless((rise + run).equals(0), 0)
    square = slope * slope
    angle = (square * slope).fma(square.polynomial(_ATAN.coefficients), slope)
    angle = angle.unless(is_steep, pi / 2 - angle)
    return angle.unless(x.like(1).with_sign_of(x) < 0, pi - angle).with_sign_of(y)


def atan(x: Lanes) -> Lanes:
    return atan2(x, x.like(1))


def _other_leg(x: Lanes) -> Lanes:
    return ((1 - x) * (x + 1)).sqrt()


def asin(x: Lanes) -> Lanes:
    return atan2(x, _other_leg(x))


def acos(x: Lanes) -> Lanes:
    return atan2(_other_leg(x), x)
