"""A quick proof that each element of a buffer belongs to one iteration of a loop.

Two accesses that meet have equal subscripts, so anything that is computed from the subscripts is
equal too. If that is the loop's variable, they meet only within one iteration:

    A[14 * o + i], with i in 0..14      o is the subscript floordiv 14
    A[m floordiv 7, m mod 7]            m is 7 times the first subscript plus the second

This takes time in proportion to the number of accesses, where isl would be asked about each pair.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import gcd

from convopt.analysis.accesses import Access
from convopt.analysis.ranges import range_of
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Division, Index, Interval, SemiAffine, Variable, in_quotients

Column = list[Index]
"""An expression for each access. Accesses that meet agree in its value."""


def is_owned_by_iterations(
    accesses: Sequence[Access], loop: ForOp, is_inside: Callable[[Variable], bool]
) -> bool:
    """False means only that this test cannot tell. `is_inside` says which variables may differ."""
    rows = [access.subscripts for access in accesses if access.subscripts is not None]
    if len(rows) < len(accesses):
        return False

    def leading_digit(column: Column) -> Column | None:
        return _leading_digit(column, accesses, loop, is_inside)

    axes = [list(column) for column in zip(*rows)]
    digits = [leading_digit(axis) or axis for axis in axes]
    joined = chain(_numbers(axes), _numbers(digits), _dividends(digits))
    wanted = [Index.of(loop.iv)] * len(accesses)
    return wanted in digits or any(leading_digit(number) == wanted for number in joined)


def _leading_digit(
    column: Column, accesses: Sequence[Access], loop: ForOp, is_inside: Callable[[Variable], bool]
) -> Column | None:
    """The terms that move with `loop`, if the others never add up to one step of them."""
    moving = [_terms_with(index, lambda variable: variable is loop.iv) for index in column]
    if not all(part.terms for part in moving):
        return None
    unit = gcd(*(factor for part in moving for factor in part.terms.values()))
    is_plain = len({*moving}) == 1 and list(moving[0].terms) == [loop.iv]
    step = unit * loop.stride if is_plain else unit
    same_for_all = column[0] - _terms_with(column[0], is_inside)
    rests = [
        _interval(index - part - same_for_all, access)
        for index, part, access in zip(column, moving, accesses)
    ]
    if max(rest.high for rest in rests) - min(rest.low for rest in rests) >= step:
        return None
    return [part.split_multiples(unit)[0] for part in moving]


def _terms_with(index: Index, wanted: Callable[[Variable], bool]) -> Index:
    terms = index.terms.items()
    return Index(0, {t: f for t, f in terms if any(map(wanted, Index.of(t).variables()))})


def _interval(index: Index, access: Access) -> Interval:
    spans = access.spans
    return index.interval(lambda v: Interval(0, spans[v] - 1) if v in spans else range_of(v))


def _numbers(digits: Sequence[Column]) -> Iterator[Column]:
    """For each axis, the number whose last digit it is: a remainder's divisor is its base."""
    number: Column = []
    for column in digits:
        bases = [
            abs(factor) * term.divisor
            for index in column
            for term, factor in index.terms.items()
            if type(term) is Division and term.remainder
        ]
        if bases and number:
            number = [in_quotients(high * max(bases) + low) for high, low in zip(number, column)]
            yield number
        else:
            number = column


def _dividends(digits: Sequence[Column]) -> Iterator[Column]:
    """The numbers that are given away by their quotient and their remainder by a symbolic size."""
    known = list(digits)
    for column in digits:
        rests = [index.single_term for index in column]
        if not all(type(rest) is SemiAffine and rest.remainder for rest in rests):
            continue
        quotients = [Index.of(replace(rest, remainder=False)) for rest in rests]
        if quotients in known and len({rest.divisor for rest in rests}) == 1:
            known.append([rest.dividend for rest in rests])
            yield known[-1]
