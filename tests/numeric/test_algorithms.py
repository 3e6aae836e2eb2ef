"""Every algorithm against the float64 reference."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from layers import ALGORITHMS, TOLERANCE, Case, cases, tensor
from reference import convolve, relative_error

import convopt
from convopt.analysis.nesting import loops_in
from convopt.dialects.names import name_of
from convopt.dialects.parser import parse_module
from convopt.lowering.algorithms.toom_cook import transforms
from convopt.lowering.transform_code import count_operations, multiply
from convopt.model.source import bind_constants
from convopt.pipeline import parse_pipeline, run_passes

BACKENDS = ("native", "numpy")
AWKWARD = {
    "prime": Case(13, 67, (17, 11), (3, 3), (1, 1, 1, 1), activation=True),
    "one channel": Case(1, 1, (5, 7), (3, 3), constant=False),
    "smaller than a tile": Case(7, 9, (3, 4), (3, 3), batch=2, channels_last=False),
    "padding over the kernel": Case(3, 17, (2, 3), (3, 2), (4, 0, 5, 3)),
    "stem": Case(3, 20, (23, 19), (7, 7), (3,) * 4, strides=(2, 2), channels_last=False),
    "depthwise": Case(37, 37, (7, 13), (3, 3), (1, 1, 1, 1), strides=(2, 1), groups=37),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_random_geometry(algorithm, backend, remarks):
    @settings(max_examples=6 if backend == "native" else 3)
    @given(cases())
    def agrees(case):
        assume(case.fits(algorithm))
        assert case.error(algorithm, backend) <= TOLERANCE

    agrees()
    assert remarks == []


@pytest.mark.parametrize(
    ("name", "algorithm"), [(n, a) for n in AWKWARD for a in ALGORITHMS if AWKWARD[n].fits(a)]
)
def test_awkward_geometry(name, algorithm, remarks):
    assert AWKWARD[name].error(algorithm) <= TOLERANCE
    assert remarks == []


@pytest.mark.parametrize("tile", (2, 4, 6))
def test_winograd_tiles(tile):
    assert AWKWARD["prime"].error("winograd", tile=tile) <= TOLERANCE


@pytest.mark.parametrize("target", ("x86-64", "x86-64-v3", "x86-64-v4", "aarch64"))
def test_schedules_for_other_targets(target):
    assert AWKWARD["prime"].error("winograd", tile=2, target=target) <= TOLERANCE
    assert AWKWARD["prime"].error("indirect", "numpy", target=target) <= TOLERANCE


@pytest.mark.parametrize(
    ("outputs", "taps", "stride"),
    [(m, r, s) for s in (1, 2) for r in range(s + 1, 8) for m in range(2, 10 + -r // s)],
)
def test_matrices_are_exact(outputs, taps, stride):
    matrices = transforms(outputs, taps, stride)
    data = np.array([Fraction(n * n + 1, 3) for n in range(matrices.inputs)])
    weights = np.array([Fraction(7 - n**3, 5) for n in range(taps)])
    products = (np.array(matrices.filter) @ weights) * (np.array(matrices.data) @ data)
    expected = [data[n * stride : n * stride + taps] @ weights for n in range(outputs)]
    assert list(np.array(matrices.output) @ products) == expected

    operations = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "fma": lambda a, b, c: a * b + c,
    }
    for matrix, values in ((matrices.data, data), (matrices.output, products)):
        found = multiply(matrix, list(values), lambda kind, given: operations[kind](*given))
        assert found == list(np.array(matrix) @ values)


def test_transforms_share_the_sums_of_opposite_points():
    # Without sharing, F(6, 3) takes 36 and 32.
    assert [count_operations(m) for m in (transforms(6, 3).data, transforms(6, 3).output)] == [
        26,
        20,
    ]


def run(text, algorithm, backend, *arrays):
    model = convopt.compile(text, algorithm=algorithm, backend=backend)
    assert [layer.algorithm for layer in model.layers] == [algorithm]
    return model(*arrays)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_blocked_layouts_halos_pad_value_and_residual(algorithm, backend):
    random = np.random.default_rng(1)
    image, filter = random.random((1, 7, 5, 6), "f"), random.random((10, 7, 3, 3), "f")
    residual = random.random((1, 10, 5, 6), "f")
    stored = np.full((1, 8, 7, 8), np.nan, "f")  # The halo and the spare lane must not be read.
    stored[:, :7, 1:-1, 1:-1] = image
    stored = stored.reshape(1, 2, 4, 7, 8).transpose(0, 1, 3, 4, 2)
    x, w, r, y = map(tensor, (stored.shape, filter.shape, residual.shape, (1, 2, 9, 6, 8)))
    text = f"""func.func @main(%x: {x}, %w: {w}, %r: {r}) -> {y} {{
      %y = conv.convolution %x, %w layout(nchw4c, fchw, nchw8c) pads [1, 1, 1, 1]
          input_halo [1, 1] output_halo [2, 0] pad_value(2.5 : f32) : {x}, {w} -> {y}
          epilogue(%r[n, c, h, w] : {r}) {{
      ^bb0(%sum: f32, %other: f32):
        %difference = arith.subf %other, %sum : f32
        conv.yield %difference : f32
      }}
      return %y : {y}
    }}"""
    expected = np.zeros((1, 16, 9, 6))
    expected[:, :10, 2:-2] = residual - convolve(image, filter, (1, 1), (1, 1), (1,) * 4, 1, 2.5)
    expected = expected.reshape(1, 2, 8, 9, 6).transpose(0, 1, 3, 4, 2)
    found = run(text, algorithm, backend, stored, filter, residual)
    assert relative_error(found, expected) <= TOLERANCE


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS[:3])
def test_narrow_integers_sum_exactly_in_i32(algorithm, backend):
    random = np.random.default_rng(2)
    image = random.integers(-128, 128, (1, 19, 11), np.int8)
    filter = random.integers(-128, 128, (5, 19, 3), np.int8)
    x, w, y = tensor(image.shape, "i8"), tensor(filter.shape, "i8"), tensor((1, 5, 11), "i32")
    text = f"""func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %y = conv.convolution %x, %w pads [1, 1] pad_value(-3 : i8) : {x}, {w} -> {y}
      return %y : {y}
    }}"""
    expected = convolve(image, filter, (1,), (1,), (1, 1), pad_value=-3)
    np.testing.assert_array_equal(run(text, algorithm, backend, image, filter), expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_nan_passes_through_relu_and_stays_local(algorithm):
    case = Case(5, 18, (19, 19), (3, 3), activation=True)
    inputs, _ = case.arrays()
    inputs["image"][0, 0, 0, 2] = np.nan
    found = run(case.text(), algorithm, "native", *inputs.values())
    assert np.isnan(found[0, 0, 0]).all()
    assert not np.isnan(found[0, 8:]).any()


def test_a_forced_algorithm_that_fits_only_some_layers(remarks):
    x, wide, point = tensor((1, 4, 9)), tensor((4, 4, 3)), tensor((4, 4, 1))
    text = f"""func.func @main(%x: {x}, %wide: {wide}, %point: {point}) -> {x} {{
      %a = conv.convolution %x, %wide pads [1, 1] : {x}, {wide} -> {x}
      %b = conv.convolution %a, %point : {x}, {point} -> {x}
      return %b : {x}
    }}"""
    first, second = convopt.compile(text, algorithm="winograd").layers
    assert (first.name, first.algorithm, second.name) == ("a", "winograd", "b")
    (remark,) = remarks
    assert remark.startswith("<text>:3:7: remark: winograd cannot compute this convolution")
    assert remark.endswith(f"using {second.algorithm}")


def test_tiles_along_three_axes_are_known_to_cover_the_result():
    case = Case(13, 13, (9, 25, 34), (4, 4, 4), (1,) * 6, (2, 2, 2), channels_last=False)
    module = parse_module(case.text())
    bind_constants(module, {"filter": case.arrays()[0]["filter"]})
    choice = "conv-select-algorithm{algorithm=winograd target=x86-64-v4}"
    run_passes(module, parse_pipeline(f"{choice},convert-conv-to-affine"))
    assert not any("finished_fill" in name_of(loop) for loop in loops_in(module))


@pytest.mark.parametrize(
    ("sizes", "dilations", "backend"),
    [((17, 11), (2, 3), "native"), ((7, 23), (5, 1), "numpy"), ((29,), (4,), "native")],
)
def test_winograd_interleaves_the_tiles_of_a_dilated_axis(sizes, dilations, backend, remarks):
    case = Case(5, 19, sizes, (3,) * len(sizes), dilations * 2, dilations=dilations, batch=2)
    assert case.error("winograd", backend, tile=3) <= TOLERANCE
    assert remarks == []
