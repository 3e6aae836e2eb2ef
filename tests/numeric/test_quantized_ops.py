"""Single quantised ops on extreme values, and plain ops on unsigned tensors."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import AS_IMPORTED, assert_close, model_of, normal, run, run_onnxruntime

import convopt
from convopt import Error
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.names import walk
from convopt.dialects.types import dtype_of
from convopt.frontend.onnx import import_onnx
from convopt.tools.cli import main

BACKENDS = pytest.mark.parametrize("backend", ["native", "numpy"])
f32, u8, i8 = np.float32, np.uint8, np.int8


def integers(dtype, *shape, seed=0):
    limits, random = np.iinfo(dtype), np.random.default_rng([seed, *shape])
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def extremes(dtype, *shape):
    """The first slice is all the largest value, the second all the least, and the rest mixed."""
    limits = np.iinfo(dtype)
    array = np.where(normal(*shape) > 0, limits.max, limits.min).astype(dtype)
    array[0], array[1] = limits.max, limits.min
    return array


def model_on(x, body, **constants):
    kind = {"float32": "float"}.get(x.dtype.name, x.dtype.name)
    model = model_of(f"({kind}{list(x.shape)} x) => (float[] y)", body, **constants)
    model.graph.output[0].ClearField("type")
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def reference(model, x):
    return ReferenceEvaluator(model).run(None, {"x": x})[0]


def assert_within_steps(result, expected, steps):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert np.abs(result.astype(int) - expected).max() <= steps


def accumulators(model):
    ops = walk(import_onnx(model))
    return [dtype_of(op.accumulator) for op in ops if isinstance(op, ConvolutionOp)]


@BACKENDS
@pytest.mark.parametrize(
    ("image_zero", "filter_zero", "groups"),
    [(u8(0), i8(0), 1), (u8(255), u8(0), 1), (i8(127), u8(128), 67), (i8(0), i8(127), 67)],
    ids=str,
)
def test_convolution_sums_are_exact_on_extreme_values(image_zero, filter_zero, groups, backend):
    x = extremes(image_zero.dtype, 3, 67, 4, 5)
    w = extremes(filter_zero.dtype, 67 if groups > 1 else 19, 67 // groups, 3, 3)
    body = f"y = ConvInteger <pads = [1, 1, 1, 1], group = {groups}> (x, w, xz, wz)"
    model = model_on(x, body, w=w, xz=image_zero, wz=filter_zero)
    padded = np.pad(x.astype(int) - image_zero, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    formula = "nchwij,fcij->nfhw" if groups == 1 else "nfhwij,fcij->nfhw"
    expected = np.einsum(formula, windows, w.astype(int) - filter_zero)
    np.testing.assert_array_equal(run(model, x, backend=backend)[0], expected)


@BACKENDS
@pytest.mark.parametrize("row_zeros", [u8(0), u8([255, 0, 7])], ids=["per_tensor", "per_row"])
def test_matrix_sums_are_exact_on_extreme_values(row_zeros, backend):
    x, w, column_zeros = extremes(u8, 3, 1031), extremes(i8, 5, 1031).T, i8([-128, 127, 0, 1, 9])
    model = model_on(x, "y = MatMulInteger(x, w, xz, wz)", w=w, xz=row_zeros, wz=column_zeros)
    expected = (x.astype(int) - row_zeros.reshape(-1, 1)) @ (w.astype(int) - column_zeros)
    assert np.abs(expected).max() > 1 << 24
    np.testing.assert_array_equal(run(model, x, backend=backend)[0], expected)


def fully_connected(x, w, bias, scale):
    body = """
        a = DequantizeLinear(x, one)
        b = DequantizeLinear(w, one)
        c = DequantizeLinear(bias, one)
        d = Gemm(a, b, c)
        y = QuantizeLinear(d, scale, zero)
    """
    return model_on(x, body, w=w, bias=np.int32(bias), one=f32(1), scale=f32(scale), zero=i8(0))


def test_a_bias_cancels_a_large_sum_exactly():
    x, w = np.full((1, 4001), 255, u8), np.full((4001, 2), 127, i8)
    total = 4001 * 255 * 127
    model = fully_connected(x, w, [3 - total, -5 - total], 1)
    assert run(model, x)[0].tolist() == [[3, -5]]


@pytest.mark.parametrize(
    ("depth", "bias", "accumulator"), [(100, 2**31 - 1, "int32"), (70_000, 0, "float32")]
)
def test_nothing_wraps_where_int32_is_too_small(depth, bias, accumulator):
    x, w = np.full((1, depth), 255, u8), np.full((depth, 2), 127, i8)
    model = fully_connected(x, w, [bias, bias], 2**25)
    assert accumulators(model) == [accumulator]
    expected = round((depth * 255 * 127 + bias) / 2**25)
    assert run(model, x, **AS_IMPORTED)[0].tolist() == [[expected] * 2]


@BACKENDS
@pytest.mark.parametrize("zero", [u8(3), i8(-128), np.uint16(40001)], ids=repr)
def test_quantize_is_exact_around_every_tie(zero, backend):
    scale = f32(0.0371)
    ties = (np.arange(-300, 300, dtype=f32) + f32(0.5)) * scale
    x = np.concatenate([ties, np.nextafter(ties, 99), np.nextafter(ties, -99)])
    x = np.append(x, f32([np.inf, -np.inf, 3e38, -3e38, -0.0]))
    with np.errstate(over="ignore"):
        limits = np.iinfo(zero.dtype)
        expected = np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(zero.dtype)
    model = model_on(x, "y = QuantizeLinear(x, s, z)", s=scale, z=zero)
    np.testing.assert_array_equal(run(model, x, backend=backend)[0], expected, strict=True)


@pytest.mark.parametrize(
    "middle",
    [
        "b = Identity(a)",
        "b = Relu(a)",
        "b = Clip(a, low, high)",
        "b = Clip(a, high, low)",
        "r = Relu(a) b = Clip(r, low)",
        "r = Relu(a) b = Add(r, a)",
        "b = Add(a, a)",
        "b = Add(row, a)",
        "b = Add(a, batch)",
        "m = GlobalAveragePool(a) b = Add(m, a)",
        "b = Sub(row, a)",
        "r = Relu(a) b = MaxPool <kernel_shape = [2, 2], pads = [1, 1, 0, 0]> (r)",
        "b = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (a)",
        "b = AveragePool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (a)",
        "b = ReduceMean <keepdims = 0> (a, axes)",
        "r, b = Split <axis = 2, num_outputs = 2> (a)",
        "b = Pad(a, pads)",
        "b = Pad(a, pads, high)",
        'b = Pad <mode = "reflect"> (a, pads)',
        "r = Clip(a, high) b = Pad(r, pads)",
        "r = Sigmoid(a) b = Concat <axis = -1> (a, r, a)",
        "r = Concat <axis = 1> (a, a) b = Transpose(r)",
        'b = Resize <mode = "linear"> (a, , scales)',
    ],
)
def test_ops_between_dequantize_and_quantize(middle):
    """The scales are equal, unrelated, far apart, negative, and one for each channel."""
    x = integers(u8, 1, 3, 5, 4)
    constants = {"low": f32(-1.3), "high": f32(2.1), "row": normal(4), "axes": [1, 3]}
    constants |= {"batch": np.zeros((2, 1, 1, 1), f32), "pads": [0, 0, 1, 2, 0, 0, 2, 0]}
    constants |= {"scales": f32([1, 1, 2, 1.5])}
    body = f"a = DequantizeLinear(x, s, z) {middle} y = QuantizeLinear(b, t, u)"
    for s, t, u in [
        (0.05, 0.05, 77),
        (0.05, 0.031, 9),
        (0.05, 1e-9, 9),
        (-0.05, 0.04, 99),
        ([0.1, 0.02, 0.05], 0.04, 99),
    ]:
        grids = {"s": f32(s), "z": np.full(np.shape(s), 77, u8), "t": f32(t), "u": u8(u)}
        model = model_on(x, body, **grids, **constants)
        (result,), (expected,) = run(model, x, **AS_IMPORTED), run_onnxruntime(model, x)
        assert_within_steps(result, expected, 1)


def test_requantising_to_the_same_grid_is_nothing():
    body = "a = DequantizeLinear(x, s, z) y = QuantizeLinear(a, s, z)"
    module = import_onnx(model_on(integers(i8, 7), body, s=f32(0.1), z=i8(5)))
    assert [op.name for op in walk(module)] == ["builtin.module", "func.func", "func.return"]


@pytest.mark.parametrize(
    ("body", "accumulator"),
    [
        ("b = DequantizeLinear <axis = 0> (w, s4) y = Conv(a, b, bias)", "int32"),
        ("b = DequantizeLinear <axis = 1> (w, s3) y = Conv(a, b)", "float32"),
        ("b = DequantizeLinear <axis = 0> (w, s4) r = Sin(a) y = Conv(r, b)", "float32"),
        ("b = DequantizeLinear <axis = 0> (m, s4) t = Transpose(b) y = MatMul(a, t)", "int32"),
        ("b = DequantizeLinear <axis = 1> (m, s4) y = MatMul(a, b)", "int32"),
        ("b = DequantizeLinear <axis = 0> (m, s4) y = MatMul(a, b)", "float32"),
        ("b = DequantizeLinear(m, s) y = Gemm <alpha = 0.5> (rows, b, bias)", "int32"),
        ("b = DequantizeLinear(m, s) y = Gemm <beta = 0.5> (rows, b, bias)", "float32"),
    ],
)
def test_a_product_with_a_float_result(body, accumulator):
    x = integers(u8, 2, 3, 5, 4)
    constants = {"w": integers(i8, 4, 3, 2, 2), "m": integers(i8, 4, 4), "bias": normal(4)}
    constants |= {"s": f32(0.03), "z": u8(100), "s3": normal(3) / 50, "s4": normal(4) / 50}
    start = "a = DequantizeLinear(x, s, z) rows = Flatten <axis = 3> (a)"
    model = model_on(x, f"{start} {body}", **constants)
    assert accumulators(model) == [accumulator]
    assert_close(run(model, x, **AS_IMPORTED), run_onnxruntime(model, x))


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.QLinearGlobalAveragePool <channels_last = 1> (x, s, z, t, z)",
        "y = com.microsoft.QLinearAveragePool <channels_last = 1, kernel_shape = [2, 3]>"
        "(x, s, z, t, z)",
        "y = com.microsoft.QLinearAdd(x, s, zero, row, t, z, t)",
        "y = com.microsoft.QLinearSoftmax <axis = 2, opset = 11> (x, s, z, unit, zero)",
        "y = com.microsoft.QLinearSoftmax <opset = 11> (x, s, z, unit, zero)",
        *(
            "y = com.microsoft.QLinearAveragePool <kernel_shape = [2, 3], strides = [2, 2], "
            f"ceil_mode = 1, count_include_pad = {counts}, {padding}> (x, s, z, s, z)"
            for counts in (0, 1)
            for padding in ("pads = [0, 1, 0, 1]", 'auto_pad = "VALID"')
        ),
        "y = com.microsoft.QLinearWhere(mask, x, s, z, row, t, zero, t, z)",
        "f = Flatten <axis = 3> (x)"
        "y = com.microsoft.QGemm <alpha = 0.01> (f, s, z, m, s4, z4, bias, t, z)",
        "f = Flatten <axis = 1> (x) g = com.microsoft.QGemm <transA = 1> (f, s, z, f, t, z)"
        "y = QuantizeLinear(g, s, z)",
        "t2 = Transpose <perm = [0, 1, 3, 2]> (x) y = QLinearMatMul(x, s, z, t2, s, z, t, z)",
    ],
)
def test_operators(body):
    x = integers(u8, 2, 3, 5, 4)
    constants = {"s": f32(0.03), "z": u8(100), "t": f32(0.07), "unit": f32(1 / 256), "zero": u8(0)}
    constants |= {"row": integers(u8, 4), "mask": normal(5, 1) > 0, "m": integers(u8, 4, 4)}
    constants |= {"s4": f32([1, 2, 3, 4]), "z4": integers(u8, 4), "bias": np.int32([9, -999, 0, 5])}
    model = model_on(x, body, **constants)
    assert_within_steps(run(model, x, **AS_IMPORTED)[0], run_onnxruntime(model, x)[0], 1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = DequantizeLinear(x, s, signed)", "zero point of int8 does not go with .* uint8"),
        ("y = DequantizeLinear(x, pair)", r"must have the shape \(3,\), not \(2,\)"),
        ("y = DequantizeLinear <axis = 4> (x, pair)", "has no axis 4"),
        ("y = DequantizeLinear(x, z)", "a scale of uint8 is not supported"),
        ("y = DequantizeLinear(s, s)", "quantisation to float32 is not supported"),
        ("y = QuantizeLinear <output_dtype = 22> (s, s)", "quantisation to int4 is not supported"),
        ("y = QLinearConv(x, pair, z, x, s, z, s, z)", "one scale and one zero point"),
        ("y = QLinearConv(x, s, z, x, s, z, s, z, s)", "bias must hold int32"),
        ("y = MatMulInteger(x, x)", "cannot multiply"),
        ("y = ConvInteger(x, pair)", "supported on int8 and uint8"),
        ("y = com.microsoft.QLinearAdd(x, s, z, x)", "input 4 is missing"),
        ("y = com.microsoft.QLinearSigmoid(x, s, z, s, z, z)", "at most 5 inputs"),
        ("y = com.microsoft.QLinearSigmoid <slope = 2> (x, s, z, s, z)", "attribute slope"),
        ("y = ReduceSum(x)", "a sum of uint8 is not supported"),
        ("y = Add(x, signed)", "mixes uint8 with int8"),
    ],
)
def test_refusals(body, message):
    constants = {"s": f32(1), "z": u8(0), "signed": i8(0), "pair": f32([1, 2])}
    with pytest.raises(Error, match=f"the node 'y'.*{message}"):
        import_onnx(model_on(integers(u8, 1, 3, 5, 4), body, **constants))


@pytest.mark.parametrize("dtype", [u8, np.uint16])
@pytest.mark.parametrize(
    "body",
    [
        *(f"y = {op}(x, row)" for op in ("Add", "Sub", "Mul", "Div", "Max", "Less", "Equal")),
        *(f"y = Cast <to = {code}> (x)" for code in (1, 2, 3, 4, 7, 9, 10)),
        "a = Cast <to = 1> (x) b = Sqrt(a) y = CastLike(b, x)",
        "a = Less(x, big) y = CastLike(a, x)",
        "a = Less(x, big) y = Where(a, x, big)",
        "y = Abs(x)",
        "y = Clip(x, small, big)",
        "y = Pad(x, pads)",
        "y = Pad(x, pads, big)",
        "a = ReduceMin <keepdims = 0> (x) y = Pad(x, pads, a)",
        "y = Concat <axis = 0> (x, whole)",
        "a = Flatten(x) y = Add(a, big)",
    ],
)
def test_plain_ops_on_unsigned_tensors(body, dtype):
    x, whole = integers(dtype, 2, 3, 5, 4), integers(dtype, 1, 3, 5, 4)
    x[0, 0, 0] = 0, 127, 128, 255
    constants = {"row": dtype([1, 127, 128, 255]), "small": dtype(20), "big": dtype(200)}
    model = model_on(x, body, whole=whole, pads=[0, 0, 1, 2, 0, 0, 2, 0], **constants)
    with np.errstate(over="ignore"):
        expected = reference(model, x)
    np.testing.assert_array_equal(run(model, x, **AS_IMPORTED)[0], expected, strict=True)


def test_linear_resize_of_bytes_rounds_to_nearest():
    x = integers(u8, 1, 2, 4, 4)
    model = model_on(x, 'y = Resize <mode = "linear"> (x, , scales)', scales=f32([1, 1, 2, 2]))
    np.testing.assert_array_equal(run(model, x)[0], reference(model, x), strict=True)


HALVE = """
func.func @main(%x: tensor<3xi8>, %y: tensor<3xi8>) -> tensor<3xi8>
    attributes {conv.unsigned_inputs = ["x", "y"], conv.unsigned_outputs = ["output_0"]} {
  %r = conv.elementwise %x[c], %y[c] over (c = 3) : tensor<3xi8>, tensor<3xi8> -> tensor<3xi8> {
  ^bb0(%a: i8, %b: i8):
    %q = arith.divui %a, %b : i8
    conv.yield %q : i8
  }
  return %r : tensor<3xi8>
}
"""


@BACKENDS
def test_unsigned_arguments_and_results(backend):
    x, y = u8([255, 200, 7]), u8([1, 130, 2])
    for _ in range(2):  # The second time, from the cache.
        model = convopt.compile(HALVE, backend=backend)
        np.testing.assert_array_equal(model(x, y), x // y, strict=True)
    with pytest.raises(Error, match="'x' must hold uint8, not int8"):
        model(x.view(i8), y)
    bound = convopt.compile(HALVE, backend=backend, constants={"x": x})
    np.testing.assert_array_equal(bound(y), x // y, strict=True)


@pytest.mark.parametrize("listed", ['["z"]', '"x"', "[0]"])
def test_unsigned_arguments_must_be_named(listed):
    with pytest.raises(Error, match='names of integer arrays: "x", "y"'):
        convopt.compile(HALVE.replace('["x", "y"]', listed))


def test_the_commands_keep_a_model_unsigned(tmp_path):
    x = integers(u8, 1, 2, 5, 4)
    model = model_on(x, "y = MaxPool <kernel_shape = [2, 2], pads = [1, 0, 0, 1]> (x)")
    source, imported, given, out = (
        str(tmp_path / name) for name in ("m.onnx", "m.mlir", "x.npy", "y.npz")
    )
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    np.save(given, x)
    assert main(["import", source, "-o", imported]) == 0
    assert main(["check", imported]) == 0
    assert main(["run", imported, "--input", given, "-o", out]) == 0
    with np.load(out) as results:
        np.testing.assert_array_equal(results["y"], run_onnxruntime(model, x)[0], strict=True)
