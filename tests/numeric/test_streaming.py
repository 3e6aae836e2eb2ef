"""Layers whose weights pass by once, while the register tiles take turns at the sum."""

import numpy as np
import pytest
from layers import TOLERANCE, Case, integer_layer

import convopt
from convopt.lowering import cost
from convopt.lowering.accuracy.rounding import FAST_TOLERANCE
from convopt.lowering.recipes import gemm


@pytest.fixture
def steps(monkeypatch):
    """Small layers are planned as large ones are. Gives the steps of each plan that is followed."""
    monkeypatch.setattr(cost, "streams_weights", lambda operands, target: True)
    monkeypatch.setattr(cost, "steps_in_l1", lambda *sizes: 3)
    seen, write = [], gemm.write_micro_kernel

    def noting(s, contraction, plan, tiling):
        seen.append(plan.steps)
        write(s, contraction, plan, tiling)

    monkeypatch.setattr(gemm, "write_micro_kernel", noting)
    return seen


@pytest.mark.parametrize(
    ("algorithm", "case"),
    [
        ("im2col", Case(23, 37, (5, 7), (3, 2), data="constant", activation=True)),
        ("indirect", Case(11, 5, (29,), (3,), constant=False)),
        ("winograd", Case(22, 38, (13, 11), (3, 3), groups=2)),
        ("paired", Case(50, 35, (31,), (1,), batch=2)),
        ("int16", Case(44, 19, (9, 7), (3, 3))),
    ],
)
def test_floats(algorithm, case, steps, remarks):
    allowed = FAST_TOLERANCE if algorithm == "int16" else TOLERANCE
    assert case.error(algorithm, cache=False) <= allowed
    assert (steps, remarks) == ([3], [])


def test_integers(steps, remarks):
    case, random = Case(46, 21, (5, 7), (3, 3), pads=(1,) * 4), np.random.default_rng(0)
    shapes = (1, 46, 5, 7), (21, 46, 3, 3)
    image, filter = (random.integers(-128, 128, shape, np.int8) for shape in shapes)
    text, inputs, constants, expected = integer_layer(case, image, filter, -3)
    model = convopt.compile(text, constants=constants, algorithm="im2col", cache=False)
    np.testing.assert_array_equal(model(**inputs), expected)
    assert (steps, remarks) == ([3], [])


def test_a_long_flat_sum_loses_no_digits(steps):
    case = Case(30_000, 3, (17,), (1,), data="constant", weights="repeated")
    assert case.error("im2col", cache=False) <= TOLERANCE
    assert steps == [3]
