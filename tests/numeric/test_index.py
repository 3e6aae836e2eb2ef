"""Rewriting subscripts keeps their values."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from convopt.dialects.index import Index, delinearize, in_quotients, linearize

FACTORS, DIVISORS = st.integers(-9, 30), st.integers(2, 12)
SUMS = st.builds(lambda a, b, c: Index.of("i") * a + Index.of("j") * b + c, *[FACTORS] * 3)


@settings(max_examples=60)
@given(SUMS, SUMS, DIVISORS, DIVISORS)
def test_quotients_keep_the_value(first, second, inner, outer):
    grid = dict(zip("ij", np.mgrid[-20:20, -20:20]))
    for index in ((first // inner + second) % outer, (first % inner + second) // outer):
        assert np.all(in_quotients(index).evaluate(grid.get) == index.evaluate(grid.get))


def test_the_digits_of_a_number_add_up_to_it():
    shape, rows = (5, 11, 9), {"m": Index.of("i") * 252 + Index.of("j") * 14 + 13}
    digits = [digit.substitute(rows) for digit in delinearize(Index.of("m"), shape)]
    assert in_quotients(linearize(digits, shape)) == rows["m"]
