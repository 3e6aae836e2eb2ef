"""Extents that only a call will tell, such as `(@height + 1) floordiv 2`.

A `Size` is a polynomial in symbols and in their quotients. It can stand wherever an extent is an
int, and arithmetic that leaves no symbol gives a plain int again. What it cannot do as an int does,
it refuses with a `SizeError`:

- `<` and its kin give an answer only if it holds for all values of the symbols.
- `==` tells whether two sizes are the same expression. So `!=`, and the truth of a size, mean "may
  differ". Code may use them to skip a shortcut or to refuse, but never to conclude anything.
- It is no number for `range`, NumPy or a division in floats.

Each symbol has a *nominal* value. That is for estimates of speed, and for nothing else.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, NoReturn

from convopt.errors import Error
from convopt.limits import MAX_ELEMENTS


@dataclass(eq=False)
class Symbol:
    """It stands for each integer from `least` to `most`."""

    name: str
    nominal: int
    least: int = 1
    most: int = MAX_ELEMENTS
    may_narrow: bool = False

    def move(self, end: str, value: int) -> None:
        """Set `least` or `most`. What has been proved from the old range is forgotten."""
        setattr(self, end, value)
        _lowest_of_size.cache_clear()
        _divide_numbers.cache_clear()

    def __str__(self) -> str:
        return f"@{self.name}"


class SizeError(Error):
    """Something cannot be done for all values of some `symbols`."""

    def __init__(self, message: str, symbols: Iterable[Symbol], difference: Any = 0) -> None:
        super().__init__(message)
        self.symbols = list(symbols)
        self.difference = difference
        """A size that would have to be zero, and is so at the nominal values."""


@dataclass(frozen=True)
class Quotient:
    """Rounded down. The divisor is positive."""

    dividend: Any
    divisor: Any

    def __str__(self) -> str:
        return f"{in_parentheses(self.dividend)} floordiv {in_parentheses(self.divisor)}"


Atom = Symbol | Quotient
Monomial = tuple[Atom, ...]
"""Its factors, sorted by their text. The empty one goes with the constant."""


class Size:
    """Immutable. `Size.of` makes one, and the operators make the others."""

    __slots__ = ("_hash", "_text", "terms")

    def __init__(self, terms: Mapping[Monomial, Any]) -> None:
        self.terms = terms
        self._hash: int | None = None
        self._text: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Size, (self.terms,)  # A hash holds in one process only.

    @staticmethod
    def of(atom: Atom) -> Any:
        return Size({(atom,): 1})

    def __eq__(self, other: object) -> bool:
        return type(other) is Size and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: Any) -> Any:
        if other in (math.inf, -math.inf):
            return other
        if not _is_number(other):
            return NotImplemented
        return _sum([*self.terms.items(), *_terms(other).items()])

    __radd__ = __add__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        if type(other) is int:
            return Size({atoms: f * other for atoms, f in self.terms.items()}) if other else 0
        pairs = ((a, b) for a in self.terms.items() for b in _terms(other).items())
        return _sum((tuple(sorted(a + b, key=str)), f * g) for (a, f), (b, g) in pairs)

    __rmul__ = __mul__

    def __floordiv__(self, divisor: Any) -> Any:
        return _divide(self, divisor)

    def __rfloordiv__(self, dividend: Any) -> Any:
        return _divide(dividend, self)

    def __mod__(self, divisor: Any) -> Any:
        return self - self // divisor * divisor

    def __rmod__(self, dividend: Any) -> Any:
        return dividend - dividend // self * self

    def __ge__(self, other: Any) -> bool:
        return _is_nonnegative(self - other)

    def __le__(self, other: Any) -> bool:
        return _is_nonnegative(other - self)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise SizeError(f"the size {self} must be known at compile time", symbols_in(self))

    __index__ = __float__ = __array__ = __truediv__ = __rtruediv__ = __pow__ = _refuse

    def __repr__(self) -> str:
        """In the syntax of MLIR's affine expressions."""
        if self._text is None:
            self._text = self._format()
        return self._text

    def _format(self) -> str:
        text = ""
        for monomial, factor in sorted(self.terms.items(), key=lambda t: (not t[0], _text(t[0]))):
            is_alone = len(monomial) == 1 and (factor == 1 or (factor == -1 and text))
            parts = [str(a) if is_alone or type(a) is Symbol else f"({a})" for a in monomial]
            parts += [str(abs(factor))] * (abs(factor) != 1 or not monomial)
            text += f" {'-' if factor < 0 else '+'} " if text else "-" * (factor < 0)
            text += " * ".join(parts)
        return text


def nominal(number: Any) -> Any:
    """What an extent is likely to be. Only speed may depend on it."""
    return substitute(number, lambda symbol: symbol.nominal)


def substitute(number: Any, value_of: Callable[[Symbol], Any]) -> Any:
    if type(number) is not Size:
        return number

    def value(atom: Atom) -> Any:
        if isinstance(atom, Symbol):
            return value_of(atom)
        return substitute(atom.dividend, value_of) // substitute(atom.divisor, value_of)

    return sum(factor * math.prod(map(value, atoms)) for atoms, factor in number.terms.items())


def solve(
    symbols: Sequence[Symbol], declared: Sequence[Sequence[Any]], actual: Sequence[Sequence[int]]
) -> dict[Symbol, int] | None:
    """The values in their ranges for which the `declared` shapes are the `actual` ones, if any."""
    if list(map(len, declared)) != list(map(len, actual)):
        return None
    pairs = [pair for shapes in zip(declared, actual) for pair in zip(*shapes)]
    values = {
        found[0]: (extent - found[2]) // found[1]
        for size, extent in pairs
        if (found := as_line(size))
    }
    if not all(s in values and s.least <= values[s] <= s.most for s in symbols):
        return None
    return values if all(substitute(size, values.get) == n for size, n in pairs) else None


def as_line(number: Any) -> tuple[Symbol, int, int] | None:
    """The symbol, the slope and the constant, if it is `symbol * slope + constant`."""
    varying, constant = split_constant(number)
    match list(_terms(varying).items()):
        case [((Symbol() as symbol,), slope)]:
            return symbol, slope, constant
    return None


def as_ratio(number: Any) -> tuple[Any, int]:
    """Of a number that has fractions: a numerator with whole factors, and the denominator."""
    denominator = math.lcm(*(factor.denominator for factor in _terms(number).values()))
    return _sum((a, int(f * denominator)) for a, f in _terms(number).items()), denominator


def is_symbolic(*numbers: Any) -> bool:
    return Size in map(type, numbers)


def symbols_in(*numbers: Any) -> list[Symbol]:
    """Each once, in order of appearance."""
    return list(dict.fromkeys(atom for atom in _atoms_in(*numbers) if isinstance(atom, Symbol)))


def divides_by_size(number: Any) -> bool:
    return any(type(a) is Quotient and is_symbolic(a.divisor) for a in _atoms_in(number))


def lowest(number: Any) -> Any:
    """A number that it is never below. Safe, but not always tight."""
    return _lowest_of_size(number) if type(number) is Size else number


@lru_cache(maxsize=8192)  # Each layer asks the same few questions many times.
def _lowest_of_size(number: Any) -> int:
    found = _lowest_of_polynomial(number)
    while (number := _without_a_rounding(number)) is not None:
        found = max(found, _lowest_of_polynomial(number))
    return math.ceil(found)


def highest(number: Any) -> Any:
    return -lowest(-number)


def common_factor(first: Any, *others: Any) -> Any:
    """The greatest common divisor of ints. Of sizes, one that is easy to find."""
    if not is_symbolic(first, *others):
        return math.gcd(first, *others)
    for candidate in (first, *others):
        if lowest(candidate) > 0 and all(n % candidate == 0 for n in (first, *others)):
            return candidate
    return math.gcd(*(factor for n in (first, *others) for factor in _terms(n).values()))


def split_constant(number: Any) -> tuple[Any, int]:
    """The part that varies, and the rest."""
    constant = _terms(number).get((), 0)
    return number - constant, constant


def agree(first: Any, second: Any) -> bool:
    """Whether two extents that must be equal are so. A `SizeError` if that depends on the call."""
    if first == second or nominal(first) != nominal(second):
        return first == second
    message = f"the sizes {first} and {second} must be equal"
    raise SizeError(message, symbols_in(first - second), first - second)


def period_of(number: Any) -> int:
    """If each symbol goes in steps of this, no quotient by a constant needs rounding."""
    quotients = (a for atoms in _terms(number) for a in atoms if isinstance(a, Quotient))
    return math.lcm(
        *(period_of(q.dividend) * q.divisor for q in quotients if type(q.divisor) is int)
    )


@contextmanager
def narrowing(symbols: Sequence[Symbol]) -> Iterator[None]:
    """For a front end. A comparison that cannot be proved gets the answer of the nominal values.

    The ranges of the symbols are narrowed until that answer holds throughout.
    """
    for symbol in symbols:
        symbol.may_narrow = True
    try:
        yield
    finally:
        for symbol in symbols:
            symbol.may_narrow = False


def in_parentheses(number: Any) -> str:
    return f"({number})" if " " in str(number) else str(number)


def _is_number(other: Any) -> bool:
    if isinstance(other, float):
        raise SizeError("a symbolic size cannot be combined with a float", ())
    return isinstance(other, Size | int | Fraction)


def _terms(number: Any) -> Mapping[Monomial, Any]:
    return number.terms if type(number) is Size else {(): number} if number else {}


def _text(monomial: Monomial) -> list[str]:
    return list(map(str, monomial))


def _sum(terms: Iterable[tuple[Monomial, Any]]) -> Any:
    total: dict[Monomial, Any] = {}
    for monomial, factor in terms:
        total[monomial] = total.get(monomial, 0) + factor
    total = {monomial: factor for monomial, factor in total.items() if factor}
    return Size(total) if any(total) else total.get((), 0)


def _atoms_in(*numbers: Any) -> Iterator[Atom]:
    for atom in (atom for number in numbers for atoms in _terms(number) for atom in atoms):
        yield atom
        if isinstance(atom, Quotient):
            yield from _atoms_in(atom.dividend, atom.divisor)


def _leading(number: Any) -> tuple[Monomial, Any]:
    return max(_terms(number).items(), key=lambda term: (len(term[0]), _text(term[0])))


def _divide(dividend: Any, divisor: Any) -> Any:
    if not _is_number(dividend) or not _is_number(divisor):
        return NotImplemented
    return _divide_numbers(dividend, divisor)


@lru_cache(maxsize=8192, typed=True)
def _divide_numbers(dividend: Any, divisor: Any) -> Any:
    if not divisor > 0:
        raise SizeError(f"a size cannot be divided by {divisor}", symbols_in(dividend, divisor))
    whole, rest = _long_division(dividend, divisor)
    if type(divisor) is Size:
        for carry in (0, -1):
            if lowest(left := rest - carry * divisor) >= 0 and lowest(divisor - left) > 0:
                return whole + carry
        return Size.of(Quotient(dividend, divisor))
    return whole + _quotient(rest, divisor)


def _long_division(dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """`whole` and `rest` such that `dividend == whole * divisor + rest`."""
    whole, rest, (atoms, unit) = 0, 0, _leading(divisor)
    while dividend:
        monomial, factor = _leading(dividend)
        if factor % unit == 0 and Counter(atoms) <= Counter(monomial):
            step = _sum([(tuple((Counter(monomial) - Counter(atoms)).elements()), factor // unit)])
            whole, dividend = whole + step, dividend - step * divisor
        else:
            step = _sum([(monomial, factor)])
            rest, dividend = rest + step, dividend - step
    return whole, rest


def _quotient(dividend: Any, divisor: int) -> Any:
    """In a normal form, so that two ways to halve a size twice give one expression."""
    varying, constant = split_constant(dividend)
    if not varying:
        return constant // divisor
    if _leading(varying)[1] < 0:
        return -((divisor - 1 - dividend) // divisor)
    match list(varying.terms.items()):
        case [((Quotient(inner, int(first)),), 1)]:
            return (inner + constant * first) // (first * divisor)
    common = math.gcd(divisor, *varying.terms.values())
    reduced = _sum((atoms, factor // common) for atoms, factor in varying.terms.items())
    carry, constant = divmod(constant // common, divisor // common)
    return Size.of(Quotient(reduced + constant, divisor // common)) + carry


def _range_of(atom: Atom) -> tuple[int, int]:
    if isinstance(atom, Symbol):
        return atom.least, atom.most
    dividends = lowest(atom.dividend), highest(atom.dividend)
    divisors = max(lowest(atom.divisor), 1), highest(atom.divisor)
    ends = [dividend // divisor for dividend in dividends for divisor in divisors]
    return min(ends), max(ends)


def _lowest_of_polynomial(number: Any) -> Any:
    """Each atom is written as its least value plus a surplus, which is never negative."""
    ranges = {atom: _range_of(atom) for atoms in _terms(number) for atom in atoms}
    in_surpluses = sum(
        factor * math.prod(Size.of(atom) + ranges[atom][0] for atom in atoms)
        for atoms, factor in _terms(number).items()
    )
    return sum(
        factor * math.prod(ranges[atom][1] - ranges[atom][0] for atom in atoms)
        for atoms, factor in _terms(in_surpluses).items()
        if factor < 0 or not atoms
    )


def _without_a_rounding(number: Any) -> Any:
    """A lower bound in which one quotient is a fraction, so that its symbols can cancel."""
    alone = [atoms[0] for atoms in _terms(number) if len(atoms) == 1]
    quotients = [a for a in alone if isinstance(a, Quotient) and type(a.divisor) is int]
    if not quotients:
        return None
    outermost = max(quotients, key=lambda quotient: len(str(quotient)))
    factor = number.terms[(outermost,)]
    numerator = outermost.dividend - (outermost.divisor - 1) * (factor > 0)
    return number + (numerator * Fraction(1, outermost.divisor) - Size.of(outermost)) * factor


def _is_nonnegative(number: Any) -> bool:
    if type(number) is not Size:
        return number >= 0
    answer = nominal(number) >= 0
    claim = number if answer else -1 - number
    if lowest(claim) < 0:
        _narrow(claim)
    return answer


def _narrow(claim: Size) -> None:
    """Shrink the ranges of the symbols until `claim >= 0` can be proved, or else refuse."""
    symbols, message = symbols_in(claim), f"it depends on the call whether {claim} >= 0"
    if not all(symbol.may_narrow for symbol in symbols):
        raise SizeError(message, symbols)
    limits = [(s, end, getattr(s, end)) for end in ("most", "least") for s in symbols]
    for symbol, end, _ in limits:
        symbol.move(end, symbol.nominal)
    for symbol, end, limit in limits:  # Each end moves back out as far as it can, by bisection.
        good, bad, trial = symbol.nominal, limit + (1 if end == "most" else -1), limit
        while abs(bad - good) > 1:
            symbol.move(end, trial)
            good, bad = (trial, bad) if lowest(claim) >= 0 else (good, trial)
            trial = (good + bad) // 2
        symbol.move(end, good)
    if fixed := [symbol for symbol in symbols if symbol.least == symbol.most]:
        raise SizeError(message, fixed)
