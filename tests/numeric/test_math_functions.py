"""The errors of `expand-math` over the whole range of f32. benchmarks/math_errors.py tries more."""

from itertools import product

import numpy as np
import pytest
from math_functions import BINARY, LANES, ULPS, call, compiled, erfc, exact, op_name, ulps

from convopt.passes.expand_math import EXPANSIONS
from convopt.target import find_target

INFO = np.finfo("f")
SIZES = [0, INFO.smallest_subnormal, 1e-40, INFO.tiny, 1e-20, 0.5, 1 - INFO.epsneg, 1, 1 + INFO.eps]
SIZES += [2, 2.5, 3, 88.72, 88.73, 89.41, 2**23 + 1, 2**24, 1e20, INFO.max, np.inf, np.nan]
EDGES = np.array([*SIZES, *(-size for size in SIZES), -0.0], "f")
# These are within 1e-8 of a multiple of π/2.
NEAR_AXES = np.array([16367173 * 2.0**72, 16367173 * 2.0**73, 252.89821, 505.79642], "f")
WAYS = {"host": {}, "interpreter": {"backend": "numpy"}}
if find_target("host").architecture == "x86_64":
    WAYS["without FMA"] = {"target": "x86-64"}


def arguments(name):
    random, count = np.random.default_rng(0), 8000
    anywhere = lambda: random.integers(0, 2**32, count, np.uint32).view("f")  # noqa: E731
    within = lambda size: random.uniform(-size, size, count).astype("f")  # noqa: E731
    x = [anywhere(), within(1), within(5), within(150), 1 + within(0.01), NEAR_AXES, EDGES]
    pairs = [(part, part) for part in x]
    if name in BINARY:
        pairs = [(anywhere(), anywhere()), (anywhere(), within(1)), (within(5), within(5))]
        pairs += [(within(9), within(50).round()), (1 + within(0.3), within(300))]
        pairs += [(1 + within(1e-4), within(1e6)), np.array([*product(EDGES, EDGES)]).T]
    x, y = map(np.concatenate, zip(*pairs))
    return (np.pad(side, (0, -len(side) % LANES)) for side in (x, y))


def test_every_expansion_has_a_bound():
    assert set(map(op_name, ULPS)) == set(EXPANSIONS)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ULPS)
def test_a_function_keeps_its_bound(name, way):
    x, y = arguments(name)
    errors = ulps(compiled(call(name), len(x), **WAYS[way])(x, y), exact(name, x, y))
    worst = errors.argmax()
    assert errors[worst] <= ULPS[name], (x[worst], y[worst])


@pytest.mark.parametrize("exponent", (1, 2, 3, 4, 5, -1, 0, 0.5, -0.75))
def test_a_constant_exponent(exponent):
    x, _ = arguments("exp")
    body = f"%c = arith.constant {float(exponent)} : f32 %r = math.powf %x, %c : f32"
    with np.errstate(all="ignore"):
        expected = exact("powf", x, np.full_like(x, exponent))
    assert ulps(compiled(body, len(x))(x, x), expected).max() <= 2


def formula(*steps):
    """Each step is `result op operand...`, and an operand is a name or a number."""
    lines = []
    for result, op, *operands in map(str.split, steps):
        for at, word in enumerate(operands):
            if not word.isalpha():
                operands[at] = f"{result}{at}"
                lines.append(f"%{result}{at} = arith.constant {float(word):.9e} : f32")
        dialect = "math" if op in ULPS else "arith"
        lines.append(f"%{result} = {dialect}.{op} {', '.join('%' + v for v in operands)} : f32")
    return "\n".join(lines)


def normal(x):
    return erfc(-x / 2**0.5) / 2


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ERF = ("z divf x 1.41421356", "e erf z", "s addf e 1")
SIGMOID = ("z negf x", "e exp z", "s addf 1 e")
# The steps, and the function of x that they multiply by x.
ACTIVATIONS = {
    "gelu, half first": ((*ERF, "h mulf x 0.5", "r mulf h s"), normal),
    "gelu, half between": ((*ERF, "h mulf 0.5 s", "r mulf x h"), normal),
    "gelu, half last": ((*ERF, "p mulf x s", "r mulf p 0.5"), normal),
    "no half": ((*ERF, "r mulf x s"), lambda x: 2 * normal(x)),
    "a shared half": (
        (*ERF, "h mulf x 0.5", "p mulf h s", "q addf h h", "t subf q x", "r addf p t"),
        normal,
    ),
    "mirrored": (
        ("z mulf x -2", "e erf z", "s addf e 1", "r mulf s x"),
        lambda x: erfc(2 * x),
    ),
    "silu": ((*SIGMOID, "q divf 1 s", "r mulf x q"), sigmoid),
    "quick gelu": (
        ("k mulf x 1.702", "z negf k", "e exp z", "s addf e 1", "q divf 1 s", "r mulf q x"),
        lambda x: sigmoid(1.702 * x),
    ),
    "tanh": (
        ("z mulf x 0.8", "e tanh z", "s addf e 1", "h mulf x 0.5", "r mulf h s"),
        lambda x: sigmoid(1.6 * x),
    ),
    "a huge scale": (
        ("z mulf x 1e9", "e erf z", "s addf e 1", "r mulf s x"),
        lambda x: erfc(-1e9 * x),
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_keeps_its_bound(name, way):
    (steps, gate), (x, _) = ACTIVATIONS[name], arguments("exp")
    x = np.where(np.isfinite(x) & (abs(x) > 1e38) | (abs(x) < 1e-30), 0, x)
    found = compiled(formula(*steps), len(x), **WAYS[way])(x, x)
    with np.errstate(all="ignore"):
        share = gate(x := x.astype(float))
        expected = np.where(np.isinf(x) & (name == "a shared half"), np.nan, x * share)
        allowed = abs(x) * np.minimum(1.5e-6, 1e-7 + 1e-5 * share)
        is_right = (abs(found - expected) <= allowed) & np.isfinite(x) | (found == expected)
    assert not x[~(is_right | np.isnan(found) & np.isnan(expected))].tolist()
    assert not found[np.isfinite(x) & (abs(x) > 200) & (share < 0.5)].any()


@pytest.mark.parametrize("way", WAYS)
def test_the_exp_of_a_softmax(way):
    x, _ = arguments("exp")
    found = compiled("%r = math.exp %x fastmath<afn> : f32", len(x), **WAYS[way])(x, x)
    is_normal, expected = abs(x) < 86.9, exact("exp", x, x)
    errors = abs(found[is_normal] / expected[is_normal] - 1)
    assert (errors <= 3e-7 + 1e-7 * abs(x[is_normal])).all() and (found[x == 0] == 1).all()
    assert not found[x < -87].any() and np.isposinf(found[x > 88.73]).all()
    np.testing.assert_array_equal(np.isnan(found), np.isnan(x))


@pytest.mark.parametrize("way", WAYS)
def test_a_small_sigmoid_keeps_its_digits(way):
    x = np.linspace(-87, 20, 8000, dtype="f")
    found = compiled(formula(*SIGMOID, "r divf 1 s"), len(x), **WAYS[way])(x, x)
    assert (abs(found / sigmoid(x.astype(float)) - 1) <= 3e-7 + 1e-7 * abs(x)).all()
