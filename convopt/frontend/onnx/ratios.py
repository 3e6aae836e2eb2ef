"""Fractions of symbolic sizes, such as the scale of a Resize to another tensor's size."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from convopt.sizes import common_factor, is_symbolic, nominal


def ratio(numerator: Any, denominator: Any) -> Any:
    """A `Fraction` if no symbol is left. The denominator is positive."""
    likely = Fraction(nominal(numerator), nominal(denominator))
    if numerator * likely.denominator == denominator * likely.numerator:
        return likely
    common = common_factor(numerator, denominator) if is_symbolic(denominator) else 1
    return Ratio(numerator // common, denominator // common)


@dataclass(frozen=True)
class Ratio:
    """It computes with ints and `Fraction`s as a `Fraction` does."""

    numerator: Any
    denominator: Any

    def __add__(self, other: Any) -> Any:
        common = common_factor(self.denominator, other.denominator)
        own, others = other.denominator // common, self.denominator // common
        return ratio(self.numerator * own + other.numerator * others, self.denominator * own)

    __radd__ = __add__

    def __neg__(self) -> "Ratio":
        return Ratio(-self.numerator, self.denominator)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return ratio(self.numerator * other.denominator, self.denominator * other.numerator)

    def __rtruediv__(self, other: Any) -> Any:
        return ratio(other.numerator * self.denominator, other.denominator * self.numerator)
