"""Integer convolutions are exact under every algorithm and with every dot product."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from layers import Case, cases, integer_layer

import convopt
from convopt.target import find_target

ALGORITHMS = ("direct", "im2col", "indirect", "winograd", "spatial-pack")
TARGETS = ("x86-64", "x86-64-v3", "x86-64-v4", "x86-64-v4+vnni", "aarch64", "aarch64+dotprod")
AWKWARD = {
    "prime": Case(13, 37, (9, 11), (3, 3), (1, 1, 1, 1)),
    "stem": Case(3, 20, (13, 19), (7, 7), (3,) * 4, strides=(2, 2), channels_last=False),
    "groups": Case(15, 9, (7, 5), (3, 2), (1, 0, 2, 1), groups=3, constant=False),
    "depthwise": Case(37, 37, (7, 13), (3, 3), (1, 1, 1, 1), strides=(2, 1), groups=37),
}


def fits(case, algorithm):
    axes = zip(case.kernel, case.strides, case.dilations)
    return algorithm != "winograd" or any(d == 1 and s <= 2 and s < k <= 4 * s for k, s, d in axes)


def compile_layer(case, image, filter, algorithm, pad, schedule_for="host", tile=None, **options):
    text, arrays, constants, expected = integer_layer(case, image, filter, pad)
    choice = f"algorithm={algorithm} target={schedule_for}" + (f" tile={tile}" if tile else "")
    pipeline = (
        f"conv-select-algorithm{{{choice}}},convert-conv-to-affine,"
        f"auto-schedule{{target={schedule_for}}}"
    )
    model = convopt.compile(text, constants=constants, pipeline=pipeline, **options)
    assert [layer.algorithm for layer in model.layers] == [algorithm]
    np.testing.assert_array_equal(model(**arrays), expected)
    return model


def check(case, algorithm, wide=False, **options):
    random = np.random.default_rng(0)
    image = random.integers(-128, 128, (case.batch, case.channels, *case.sizes), np.int8)
    shape = (case.filters, case.channels // case.groups, *case.kernel)
    limit, dtype = (256, np.int16) if wide else (128, np.int8)
    filter = random.integers(-limit, limit, shape, dtype)
    return compile_layer(case, image, filter, algorithm, -7, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_random_geometry(algorithm, remarks):
    @settings(max_examples=4)
    @given(cases(), st.sampled_from(TARGETS), st.sampled_from(("native", "numpy")), st.booleans())
    def is_exact(case, target, backend, wide):
        assume(fits(case, algorithm))
        check(case, algorithm, wide and case.constant, schedule_for=target, backend=backend)

    is_exact()
    assert remarks == []


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [(n, a) for n in AWKWARD for a in ALGORITHMS if n == "prime" or a in ("direct", "winograd")],
)
def test_awkward_geometry(name, algorithm, remarks):
    check(AWKWARD[name], algorithm)
    assert remarks == []


@pytest.mark.parametrize("target", TARGETS)
def test_each_targets_schedule(target):
    for backend in ("native", "numpy"):
        model = check(AWKWARD["prime"], "direct", schedule_for=target, backend=backend)
    assert ("tensorize" in model.layers[0].schedule) == (target != "aarch64")


@pytest.mark.parametrize("schedule_for", ("x86-64-v3", "x86-64-v4+vnni", "aarch64+dotprod"))
def test_a_cpu_without_the_instruction(schedule_for):
    if "sse2" not in find_target("host").features:
        pytest.skip("this needs an x86 host")
    check(AWKWARD["prime"], "im2col", schedule_for=schedule_for, target="x86-64")


@pytest.mark.parametrize(
    "case",
    [
        Case(37, 37, (7, 13), (3, 3), (1, 1, 1, 1), strides=(2, 1), groups=37),
        Case(19, 19, (9, 8), (5, 2), (4, 0, 3, 1), dilations=(2, 1), groups=19, batch=2),
        Case(3, 3, (2, 9), (2, 5), (0, 0, 0, 0), strides=(1, 2), groups=3, channels_last=False),
    ],
)
def test_a_depthwise_dot_product_takes_several_lines(case, remarks):
    model = check(case, "direct", schedule_for="x86-64-v4+vnni")
    assert "gather" in model.layers[0].schedule
    assert remarks == []


def extremes(case):
    """Each filter meets the input that drives its sum, or a transformed value, to a limit."""
    signs = np.array([1, 1, -1, -1, 1, -1, 1, -1, 1, 1, 1, 1])
    patterns = [np.ones(12), -np.ones(12), signs, -signs]
    planes = np.stack([np.outer(p, p if n % 2 else abs(p)) for n, p in enumerate(patterns)])
    levels = np.where(planes > 0, 127, -128).astype(np.int8)[:, np.newaxis]
    levels = np.concatenate([levels, ~levels])
    image = np.repeat(levels, case.channels, axis=1)
    return image, np.ascontiguousarray(image[..., :3, :3])


@pytest.mark.parametrize(
    ("algorithm", "tile", "channels"),
    [("direct", None, 1024), ("winograd", 2, 1024), ("winograd", 4, 226), ("winograd", 4, 230)],
)
def test_extreme_values(algorithm, tile, channels):
    # F(4x4) loses six bits, which leaves room for 227 such channels. Then one axis is transformed.
    case = Case(channels, 8, (12, 12), (3, 3), (1, 1, 1, 1), batch=8)
    compile_layer(case, *extremes(case), algorithm, -128, tile=tile)


@pytest.mark.parametrize("gain", (1, 5))
def test_pairs_of_transformed_bytes_are_exact(gain, remarks):
    case = Case(38, 8, (12, 12), (3, 3), (1, 1, 1, 1), batch=8)
    image, filter = extremes(case)
    wide = filter.astype(np.int16) * gain
    compile_layer(case, image, wide, "paired", -128, schedule_for="x86-64-v4+vnni")
    assert remarks == []


def test_pairs_in_groups_of_random_bytes():
    case = Case(20, 38, (7, 9), (3, 3), (1, 0, 2, 1), groups=2)
    for backend in ("native", "numpy"):
        check(case, "paired", schedule_for="x86-64-v3", backend=backend)


def test_winograd_refuses_what_it_cannot_prove_exact():
    case = Case(4, 4, (9,), (3,), constant=False)
    image, filter = np.ones((1, 4, 9), np.int8), np.ones((4, 4, 3), np.int16)
    with pytest.raises(convopt.Error, match="would lose too many digits"):
        compile_layer(case, image, filter, "winograd", 0)


def test_a_single_sum_through_a_table(remarks):
    check(Case(1, 1, (1,), (3,), (1, 1), constant=False), "indirect", schedule_for="x86-64")
    assert remarks == []
