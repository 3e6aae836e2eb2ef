"""Symbolic sizes against the same arithmetic on ints."""

import operator
from itertools import product
from random import Random

import pytest

from convopt.dialects.index import Index, Interval, delinearize, linearize
from convopt.sizes import Size, SizeError, Symbol, highest, lowest, narrowing, solve, substitute

H, W = Symbol("h", 9), Symbol("w", 12, least=3)
h, w = Size.of(H), Size.of(W)
POINTS = [{H: a, W: b} for a, b in product([1, 2, 3, 7, 8, 33, 1000], [3, 4, 5, 16, 31])]


def random_formula(rng, depth):
    if not depth:
        number = rng.randint(-5, 9)
        return rng.choice([lambda h, w: h, lambda h, w: w, lambda h, w: number])
    lhs, rhs = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    kind = rng.choice(["add", "sub", "mul", "floordiv", "mod"])
    if kind in ("floordiv", "mod"):
        constant = rng.randint(1, 8)
        rhs = rng.choice([lambda h, w: constant] * 3 + [lambda h, w: w - 2, lambda h, w: h * w])
    return lambda h, w: getattr(operator, kind)(lhs(h, w), rhs(h, w))


def test_a_size_has_the_value_of_its_formula_and_stays_within_its_bounds():
    rng = Random(0)
    for formula in (random_formula(rng, 3) for _ in range(300)):
        size = formula(h, w)
        low, high = lowest(size), highest(size)
        for point in POINTS:
            assert low <= substitute(size, point.get) == formula(point[H], point[W]) <= high


def test_equal_sizes_are_one_expression():
    assert ((h + 1) // 2 + 1) // 2 == -(-h // 4) == (h + 3) // 4
    assert (h * w - 1) // w == h - 1
    assert type(h - h) is int


def test_a_comparison_is_proved_or_refused():
    assert h // 2 * 2 <= h < h * w
    for undecided in (lambda: h > 1, lambda: h < w, lambda: range(h), lambda: h / 2):
        with pytest.raises(SizeError):
            undecided()


def test_a_front_end_narrows_a_symbol_just_enough():
    length = Size.of(symbol := Symbol("length", 100))
    with narrowing([symbol]):
        assert (length - 3) // 2 >= 1 and length <= 512
    assert (symbol.least, symbol.most) == (5, 512)


def test_symbols_are_found_from_shapes():
    declared = [(h * 8, 3), (w, h * 8 + w)]
    assert solve([H, W], declared, [(16, 3), (4, 20)]) == {H: 2, W: 4}
    for wrong in ([(17, 3), (4, 21)], [(16, 3), (2, 18)], [(16, 3), (4, 21)], [(16,), (4, 20)]):
        assert solve([H, W], declared, wrong) is None


def test_subscripts_can_be_cut_up_by_sizes_and_joined_again():
    pixel, shape = Index.of("m"), [2, h, w - 2]
    places = delinearize(pixel, shape)

    def ranges(_):
        return Interval(0, 2 * h * (w - 2) - 1)

    assert all(place.interval(ranges).within(extent) for place, extent in zip(places, shape))
    assert linearize(places, shape).simplify(ranges) == pixel
