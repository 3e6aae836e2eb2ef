"""Winograd's matrices along one axis, derived exactly from interpolation points.

F(m, r) computes m outputs of an r-tap filter g on inputs d with m + r - 1 multiplications:

    y = Aᵀ ((G g) ⊙ (Bᵀ d))

It is the transpose of multiplying two polynomials by evaluating them at m + r - 2 points and at
infinity, and interpolating the product.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from math import hypot, lcm, prod, sqrt

Matrix = tuple[tuple[Fraction, ...], ...]

# By their number. Pairs ±p let a transform share its even and odd sums. Points near 1 in size keep
# the rounding error low: ±3/2, ±2/3 give half the error of ±1, ±2.
_POINTS = {
    2: "0 1",
    3: "0 1 -1",
    4: "3/2 -3/2 1/2 -1/2",
    5: "0 3/2 -3/2 2/3 -2/3",
    6: "1 -1 2 -2 1/2 -1/2",
    7: "0 1 -1 2 -2 1/2 -1/2",
}
MAX_PRODUCTS = max(_POINTS) + 1
"""With more points, f32 loses too many digits."""
_INTEGER_POINTS = "0 1 -1 2 -2"
MAX_INTEGER_PRODUCTS = len(_INTEGER_POINTS.split()) + 1
"""With more points, transformed bytes do not fit in 16 bits."""


@dataclass(frozen=True)
class Transforms:
    data: Matrix
    """Bᵀ"""
    filter: Matrix
    """G"""
    output: Matrix
    """Aᵀ"""
    divisor: int = 1
    """The outputs are that many times too large."""

    @property
    def products(self) -> int:
        return len(self.data)

    @property
    def inputs(self) -> int:
        return len(self.data[0])

    @cached_property
    def in_floats(self) -> tuple[tuple[tuple[float, ...], ...], ...]:
        """Bᵀ, G and Aᵀ for the cost model, whose caches would be slow to hash fractions."""
        matrices = self.data, self.filter, self.output
        return tuple(tuple(tuple(map(float, row)) for row in matrix) for matrix in matrices)

    @cached_property
    def error_growth(self) -> float:
        """How much larger the rounding error is than that of the direct sum, for random data."""
        sizes = [hypot(*b) * hypot(*g) for b, g in zip(self.data, self.filter)]
        worst = max(hypot(*(a * size for a, size in zip(row, sizes))) for row in self.output)
        return worst / sqrt(len(self.filter[0]))


def _with_roots(roots: Sequence[Fraction], length: int) -> tuple[Fraction, ...]:
    """The coefficients of the product of all (x - root), lowest first."""
    coefficients = [Fraction(1)]
    for root in roots:
        coefficients = [a - root * b for a, b in zip([0, *coefficients], [*coefficients, 0])]
    return (*coefficients, *[Fraction()] * (length - len(coefficients)))


def _powers(points: Sequence[Fraction], count: int) -> list[tuple[Fraction, ...]]:
    """Evaluates a polynomial at each point. At infinity, that is its leading coefficient."""
    at_infinity = tuple(Fraction(power == count - 1) for power in range(count))
    return [*(tuple(point**power for power in range(count)) for point in points), at_infinity]


def _identity(size: int) -> Matrix:
    return tuple(tuple(Fraction(i == j) for j in range(size)) for i in range(size))


def _unit_stride(outputs: int, taps: int, is_integer: bool) -> Transforms:
    if taps == 1:
        return Transforms(_identity(outputs), ((Fraction(1),),) * outputs, _identity(outputs))
    size = outputs + taps - 1
    listed = _INTEGER_POINTS if is_integer else _POINTS[size - 1]
    points = [Fraction(point) for point in listed.split()[: size - 1]]
    others = [[other for other in points if other != point] for point in points]
    # Interpolation divides by these. They go into G, which is applied at compile time.
    divisors = [*(prod(p - other for other in rest) for p, rest in zip(points, others)), 1]
    return Transforms(
        data=tuple(_with_roots(roots, size) for roots in (*others, points)),
        filter=tuple(tuple(x / d for x in row) for row, d in zip(_powers(points, taps), divisors)),
        output=tuple(zip(*_powers(points, outputs))),
    )


def _denominator(entries: Iterable[Fraction]) -> int:
    return lcm(*(entry.denominator for entry in entries))


def _without_fractions(exact: Transforms) -> Transforms:
    """G's denominators move to Aᵀ, and their common multiple is divided out at the very end."""
    scales = [_denominator(row) for row in exact.filter]
    output = [[entry / scale for entry, scale in zip(row, scales)] for row in exact.output]
    divisor = _denominator(entry for row in output for entry in row)
    return Transforms(
        exact.data,
        tuple(tuple(entry * scale for entry in row) for row, scale in zip(exact.filter, scales)),
        tuple(tuple(entry * divisor for entry in row) for row in output),
        divisor,
    )


def growth(matrix: Matrix) -> Fraction:
    """By how much multiplying with `matrix` can enlarge a number."""
    return max(sum(map(abs, row), Fraction()) for row in matrix)


@cache
def transforms(outputs: int, taps: int, stride: int = 1, is_integer: bool = False) -> Transforms:
    """A strided filter is the sum of `stride` filters of stride 1, each on every such input."""
    inputs = (outputs - 1) * stride + taps

    def spread(row: Sequence[Fraction], phase: int, length: int) -> tuple[Fraction, ...]:
        entries = [Fraction()] * length
        entries[phase::stride] = row
        return tuple(entries)

    phases = [
        _unit_stride(outputs, len(range(phase, taps, stride)), is_integer)
        for phase in range(min(stride, taps))
    ]
    exact = Transforms(
        data=tuple(spread(row, p, inputs) for p, part in enumerate(phases) for row in part.data),
        filter=tuple(spread(row, p, taps) for p, part in enumerate(phases) for row in part.filter),
        output=tuple(sum((part.output[row] for part in phases), ()) for row in range(outputs)),
    )
    return _without_fractions(exact) if is_integer else exact
