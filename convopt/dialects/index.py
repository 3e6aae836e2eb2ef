"""Quasi-affine expressions over named variables, kept in a normal form.

MLIR writes a subscript as an `AffineMap` over positions plus a list of operands. That is awkward
to compute with, so the compiler works on `Index` and converts at the edge. A variable is an SSA
value in loop IR, and a loop's name in a stage op. In a stage op, any number may be a `Size`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple, TypeAlias, cast

from xdsl.ir.affine import (
    AffineBinaryOpKind,
)

from convopt.sizes import (
    Size,
    common_factor,
    divides_by_size,
    highest,
    in_parentheses,
    is_symbolic,
    lowest,
    nominal,
)

Variable: TypeAlias = Any


class Interval(NamedTuple):
    """The integers from `low` to `high`, both included. An open end is infinite."""

    low: float = -inf
    high: float = inf

    def within(self, extent: int) -> bool:
        """Whether that is so whatever values any symbolic sizes take."""
        return lowest(self.low) >= 0 and lowest(extent - self.high) > 0


Ranges: TypeAlias = Callable[[Variable], Interval]


@dataclass(frozen=True)
class Division:
    """`dividend floordiv divisor`, or `dividend mod divisor` if `remainder` is set."""

    dividend: Index
    divisor: int
    remainder: bool

    def of(self, dividend: Any) -> Any:
        return dividend % self.divisor if self.remainder else dividend // self.divisor

    def variables(self) -> tuple[Variable, ...]:
        return self.dividend.variables()

    def interval(self, ranges: Ranges) -> Interval:
        span = self.dividend.interval(ranges)
        low, high = (
            end if end in (inf, -inf) else end // self.divisor for end in (span.low, span.high)
        )
        if not self.remainder:
            return Interval(low, high)
        if low == high and low not in (inf, -inf):
            return Interval(span.low % self.divisor, span.high % self.divisor)
        return Interval(0, self.divisor - 1)


@dataclass(frozen=True)
class SemiAffine(Division):
    """In loop IR, a division by a variable that is a size of its kernel (see `nominal`)."""

    divisor: Variable

    def variables(self) -> tuple[Variable, ...]:
        return (*self.dividend.variables(), self.divisor)

    def with_operands(self, dividend: Any, size: Any) -> Any:
        """They are integers, NumPy arrays or `Index`es."""
        if type(size) is Index and size.terms:
            is_zero = Index.of(dividend) == 0
            new = replace(self, dividend=Index.of(dividend), divisor=size.single_term)
            return Index() if is_zero else Index.of(new)
        return replace(self, divisor=getattr(size, "constant", size)).of(dividend)

    def interval(self, ranges: Ranges) -> Interval:
        span, size = self.dividend.interval(ranges), ranges(self.divisor)
        if not self.remainder:
            return Interval(min(span.low, 0), max(span.high, 0))
        return Interval(0, min(size.high - 1, span.high if span.low >= 0 else inf))


@dataclass(frozen=True)
class Multiple(SemiAffine):
    """The product of the same two. To an analysis it is as opaque as a division."""

    def of(self, dividend: Any) -> Any:
        return dividend * self.divisor

    def interval(self, ranges: Ranges) -> Interval:
        span = self.dividend.interval(ranges)
        return Interval(-inf if span.low < 0 else span.low, inf if span.high > 0 else span.high)


_DIVISIONS = {Division, SemiAffine, Multiple}


class Index:
    """A constant plus integer multiples of variables and of divisions. Immutable."""

    __slots__ = ("_hash", "_variables", "constant", "terms")

    def __init__(self, constant: int = 0, terms: dict[Any, int] | None = None) -> None:
        self.constant = constant
        self.terms: dict[Any, int] = terms or {}
        self._hash: int | None = None
        self._variables: tuple[Variable, ...] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.constant, self.terms)  # A hash holds in one process only.

    @staticmethod
    def of(value: Index | int | Variable) -> Index:
        if type(value) is Index:
            return value
        return Index(cast(int, value)) if isinstance(value, (int, Size)) else Index(0, {value: 1})

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (int, Size)):
            return not self.terms and self.constant == other
        return (
            isinstance(other, Index)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __hash__(self) -> int:
        if not self.terms:
            return hash(self.constant)
        if self._hash is None:
            self._hash = hash((self.constant, frozenset(self.terms.items())))
        return self._hash

    def __add__(self, other: Index | int) -> Index:
        if not isinstance(other, Index):
            return Index(self.constant + other, self.terms) if other else self
        if not (self.terms and other.terms):
            return Index(self.constant + other.constant, self.terms or other.terms)
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            if total := terms.get(term, 0) + factor:
                terms[term] = total
            else:
                del terms[term]
        return Index(self.constant + other.constant, terms)

    __radd__ = __add__

    def __mul__(self, factor: int) -> Index:
        if factor == 0:
            return Index()
        if factor == 1:
            return self
        return Index(self.constant * factor, {t: f * factor for t, f in self.terms.items()})

    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, divisor: int) -> Index:
        whole, rest = self.split_multiples(divisor)
        if not rest.terms:
            return whole
        common = common_factor(divisor, *rest.terms.values())
        rest, divisor = rest.split_multiples(common)[0], divisor // common
        is_nested = type(inner := rest.single_term) is Division and not inner.remainder
        # Quotients by sizes stay nested, so that each keeps its tie to its remainder.
        if is_nested and not is_symbolic(inner.divisor, divisor):
            return whole + inner.dividend // (inner.divisor * divisor)
        return whole + Index.of(Division(rest, divisor, remainder=False))

    def __mod__(self, divisor: int) -> Index:
        _, rest = self.split_multiples(divisor)
        return Index.of(Division(rest, divisor, remainder=True)) if rest.terms else rest

    def ceildiv(self, divisor: int) -> Index:
        return (self + (divisor - 1)) // divisor

    def split_multiples(self, divisor: int) -> tuple[Index, Index]:
        """`whole` and `rest` such that `self == whole * divisor + rest`."""
        whole = {t: f // divisor for t, f in self.terms.items() if f % divisor == 0}
        rest = {t: f for t, f in self.terms.items() if f % divisor}
        if rest and is_symbolic(divisor) and divides_by_size(self.constant // divisor):
            return Index(0, whole), Index(self.constant, rest)  # It would only grow longer.
        return Index(self.constant // divisor, whole), Index(self.constant % divisor, rest)

    @property
    def is_constant(self) -> bool:
        return not self.terms

    @property
    def divides(self) -> bool:
        return not _DIVISIONS.isdisjoint(map(type, self.terms))

    @property
    def is_semi_affine(self) -> bool:
        divisions = (term for term in self.terms if type(term) in _DIVISIONS)
        return any(type(term) is not Division or term.dividend.is_semi_affine for term in divisions)

    @property
    def single_term(self) -> Any:
        """The variable or division that is the whole expression, or None."""
        if self.constant == 0 and list(self.terms.values()) == [1]:
            return next(iter(self.terms))
        return None

    def variables(self) -> tuple[Variable, ...]:
        """In order of appearance, with repeats."""
        if self._variables is None:
            found: list[Variable] = []
            for term in self.terms:
                found += term.variables() if type(term) in _DIVISIONS else (term,)
            self._variables = tuple(found)
        return self._variables

    def uses(self, variable: Variable) -> bool:
        return variable in self.variables()

    def slope(self, variable: Variable) -> int | None:
        """How much the value grows when `variable` grows by one; None if that varies."""
        if any(isinstance(t, Division) and variable in t.variables() for t in self.terms):
            return None
        return self.terms.get(variable, 0)

    def evaluate(self, value_of: Callable[[Variable], Any]) -> Any:
        """The value for variables that are integers, NumPy arrays, or other `Index`es."""
        total: Any = self.constant
        for term, factor in self.terms.items():
            if type(term) is Division:
                value = term.of(term.dividend.evaluate(value_of))
            elif isinstance(term, SemiAffine):
                value = term.with_operands(term.dividend.evaluate(value_of), value_of(term.divisor))
            else:
                value = value_of(term)
            total = total + (value if factor == 1 else value * factor)
        return total

    def substitute(self, replacements: Mapping[Variable, Index | int]) -> Index:
        if not any(map(replacements.__contains__, self.variables())):
            return self
        return Index.of(self.evaluate(lambda v: Index.of(replacements.get(v, v))))

    def interval(self, ranges: Ranges) -> Interval:
        """Bounds on the value, given bounds on the variables. Safe, but not always tight."""
        low = high = self.constant
        for term, factor in self.terms.items():
            span = term.interval(ranges) if isinstance(term, Division) else ranges(term)
            rises = lowest(factor) >= 0 if type(factor) is Size else factor > 0
            if type(factor) is Size and not rises and highest(factor) > 0:
                return Interval()
            low += factor * (span.low if rises else span.high)
            high += factor * (span.high if rises else span.low)
        return Interval(low, high)

    def simplify(self, ranges: Ranges) -> Index:
        """Remove the divisions that the variables' ranges decide.

        With `j` in 0..8, `(8 * i + j) mod 8` is `j` and `(8 * i + j) floordiv 8` is `i`.
        """
        if not self.divides:
            return self
        total = Index(self.constant)
        for term, factor in self.terms.items():
            part = (
                _simplify_division(term, ranges) if isinstance(term, Division) else Index.of(term)
            )
            total += part * factor
        return _recombine(total)

    def format(self, name_of: Callable[[Variable], str] = str) -> str:
        """The expression in MLIR's syntax."""
        parts: list[tuple[int, str]] = []
        for term, factor in self.terms.items():
            if isinstance(term, Division):
                text = term.dividend.format(name_of)
                if term.dividend.single_term is None:
                    text = f"({text})"
                divisor = (in_parentheses if type(term) is Division else name_of)(term.divisor)
                text += f" {kind_of(term).get_token()} {divisor}"
                if factor != 1 and (factor != -1 or not parts):
                    text = f"({text})"
            else:
                text = name_of(term)
            sign, times = _sign_and_text(factor)
            parts.append((sign, text if times == "1" else f"{text} * {times}"))
        if self.constant or not parts:
            parts.append(_sign_and_text(self.constant))
        (sign, first), *others = parts
        tail = "".join(f" {'-' if sign < 0 else '+'} {text}" for sign, text in others)
        return ("-" if sign < 0 else "") + first + tail

    def __repr__(self) -> str:
        return self.format(lambda variable: getattr(variable, "name_hint", None) or str(variable))


def kind_of(term: Division) -> AffineBinaryOpKind:
    if type(term) is Multiple:
        return AffineBinaryOpKind.Mul
    return AffineBinaryOpKind.Mod if term.remainder else AffineBinaryOpKind.FloorDiv


def _sign_and_text(number: int) -> tuple[int, str]:
    sign = -1 if nominal(number) < 0 else 1
    return sign, in_parentheses(sign * number)


def _simplify_division(division: Division, ranges: Ranges) -> Index:
    dividend, divisor = division.dividend.simplify(ranges), division.divisor
    if isinstance(division, SemiAffine):
        return division.with_operands(dividend, Index.of(divisor))
    # Look for `dividend == unit * whole + rest`, with `rest` too small to reach the next unit.
    factors = (common_factor(f, divisor) for f in dividend.terms.values())
    for unit in sorted({divisor, *factors} - {1}, key=_from_large_to_small):
        whole, rest = dividend.split_multiples(unit)
        span = rest.interval(ranges)
        if lowest(unit - span.high + span.low) <= 0:
            continue
        carry: Any = span.low // unit
        if Interval(span.low - carry * unit, span.high - carry * unit).within(unit):
            carry = int(carry) if isinstance(carry, float) else carry
            whole, rest = whole + carry, rest - carry * unit
            if division.remainder:
                return (whole % (divisor // unit)).simplify(ranges) * unit + rest
            return (whole // (divisor // unit)).simplify(ranges)
    return division.of(dividend)


def _from_large_to_small(unit: int) -> tuple[int, str]:
    return -nominal(unit), str(unit)


def _recombine(index: Index) -> Index:
    """`(x floordiv c) * c + x mod c` is `x`."""
    for term, factor in index.terms.items():
        if type(term) is Division and term.remainder:
            quotient = term.dividend // term.divisor * (factor * term.divisor)
            if all(index.terms.get(t) == f for t, f in quotient.terms.items()):
                pair = quotient + Index.of(term) * factor
                return _recombine(index - pair + term.dividend * factor)
    return index


def in_quotients(index: Index) -> Index:
    """The same number with no `mod` and no nested `floordiv`, so that equal quotients cancel."""
    total = Index(index.constant)
    for term, factor in index.terms.items():
        value = Index.of(term)
        if type(term) is Division:
            quotient = _flat_quotient(dividend := in_quotients(term.dividend), term.divisor)
            value = dividend - quotient * term.divisor if term.remainder else quotient
        total += value * factor
    return total


def in_remainders(index: Index) -> Index:
    """The same number, with `x - x mod c` for each `(x floordiv c) * c`.

    What is left after the full tiles, `n - (n floordiv 8) * 8`, then has a range for any `n`.
    """
    for term, factor in index.terms.items():
        if type(term) is Division and not term.remainder and factor % term.divisor == 0:
            multiple = term.dividend - term.dividend % term.divisor
            others = index - Index.of(term) * factor
            return in_remainders(others + multiple * (factor // term.divisor))
    return index


def _flat_quotient(dividend: Index, divisor: int) -> Index:
    """`(a + b floordiv c) floordiv d` is `(a * c + b) floordiv (c * d)`."""
    for term, factor in dividend.terms.items():
        if type(term) is Division and not term.remainder and factor == 1:
            scaled = (dividend - Index.of(term)) * term.divisor + term.dividend
            return _flat_quotient(scaled, divisor * term.divisor)
    return dividend // divisor


def linearize(indices: Sequence[Index], shape: Sequence[int]) -> Index:
    """The position of an element in row-major order."""
    flat = Index()
    for index, extent in zip(indices, shape, strict=True):
        flat = flat * extent + index
    return flat


def delinearize(flat: Index, shape: Sequence[int]) -> list[Index]:
    """The inverse of `linearize`, for a position that is in range."""
    indices: list[Index] = []
    for axis in reversed(range(len(shape))):
        outermost = all(extent == 1 for extent in shape[:axis])
        indices.append(Index() if shape[axis] == 1 else flat if outermost else flat % shape[axis])
        flat //= shape[axis]
    return indices[::-1]


def variables_of(indices: Iterable[Index]) -> list[Variable]:
    """Each variable once, in order of appearance."""
    return list(dict.fromkeys([variable for index in indices for variable in index.variables()]))
