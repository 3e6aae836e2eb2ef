"""The corners of each family of ops, against onnxruntime."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from onnx_models import (
    AS_IMPORTED,
    assert_close,
    assert_matches_onnxruntime,
    model_of,
    normal,
    run,
    single_node,
)

import convopt
from convopt.dialects.conv import ConvolutionOp, StageOp, WindowOp
from convopt.frontend.onnx import import_onnx

# Many examples check the importer alone, and the first few the whole compiler.
ROUTES = [(50, AS_IMPORTED), (5, {})]


def on_both_routes(draw_model):
    @pytest.mark.parametrize(("examples", "options"), ROUTES, ids=["imported", "native"])
    def test(examples, options, remarks):
        @settings(max_examples=examples)
        @given(st.composite(draw_model)())
        def check(model):
            assert_matches_onnxruntime(model, **options)

        check()
        assert remarks == []

    return test


def numbers(draw, count, low, high):
    return [draw(st.integers(low, high)) for _ in range(count)]


def ops_of(model, kind):
    return [op for op in import_onnx(model).walk() if isinstance(op, kind)]


@on_both_routes
def test_conv_transpose(draw):
    rank, groups, channels, filters = numbers(draw, 4, 1, 3)
    sizes, kernel, strides, dilations = (numbers(draw, rank, 1, top) for top in (5, 4, 3, 3))
    extras = [draw(st.integers(0, stride - 1)) for stride in strides]
    pads = numbers(draw, 2 * rank, 0, 3)
    full = (np.array(sizes) - 1) * strides + (np.array(kernel) - 1) * dilations + 1 + extras
    lengths = full - pads[:rank] - pads[rank:]
    assume(min(lengths) > 0)
    cropping = draw(st.sampled_from([{"pads": pads}, {"output_shape": lengths.tolist()}]))
    if min(full - np.array(sizes) * strides) >= 0 and draw(st.booleans()):
        cropping = {"auto_pad": draw(st.sampled_from(["SAME_UPPER", "SAME_LOWER"]))}
    return single_node(
        "ConvTranspose",
        [2, groups * channels, *sizes],
        normal(groups * channels, filters, *kernel),
        normal(groups * filters),
        group=groups,
        strides=strides,
        dilations=dilations,
        output_padding=extras,
        **cropping,
    )


@on_both_routes
def test_pooling(draw):
    rank = draw(st.integers(1, 3))
    kernel = numbers(draw, rank, 1, 3)
    attributes = {
        "kernel_shape": kernel,
        "strides": numbers(draw, rank, 1, 3),
        "pads": [draw(st.integers(0, size - 1)) for size in kernel * 2],
        "ceil_mode": draw(st.integers(0, 1)),
    }
    op = draw(st.sampled_from(["MaxPool", "AveragePool"]))
    if op == "AveragePool" and draw(st.booleans()):
        attributes["count_include_pad"] = 1
    else:
        attributes["dilations"] = numbers(draw, rank, 1, 2)
    return single_node(op, [2, 3, *numbers(draw, rank, 5, 9)], **attributes)


@on_both_routes
def test_resize(draw):
    sizes = numbers(draw, 2, 1, 9)
    mode = draw(st.sampled_from(["nearest", "linear"]))
    coordinates = draw(
        st.sampled_from(
            ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]
            + ["align_corners"] * (mode == "linear")
        )
    )
    # Where a point is exactly between two cells, f32 must not be what decides in onnxruntime.
    choices = [0.25, 0.5, 1, 2, 4] + [0.7, 1.5, 3, 3.3] * (mode == "linear")
    scales = np.float32([1, 1, *(draw(st.sampled_from(choices)) for _ in sizes)])
    lengths = np.int64(scales * np.float32([1, 2, *sizes]))
    assume(min(lengths) > 0 and list(lengths[2:]) != sizes)
    by_size = mode == "linear" and draw(st.booleans())
    return single_node(
        "Resize",
        [1, 2, *sizes],
        None,
        *([None, lengths] if by_size else [scales]),
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=draw(
            st.sampled_from(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
        ),
    )


@on_both_routes
def test_cubic_and_antialiased_resize(draw):
    sizes, lengths = numbers(draw, 2, 2, 40), numbers(draw, 2, 2, 12)
    assume(sizes != lengths)
    mode, antialias = draw(st.sampled_from([("cubic", 0), ("cubic", 1), ("linear", 1)]))
    coordinates = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    return single_node(
        "Resize",
        [1, 2, *sizes],
        None,
        None,
        np.int64([1, 2, *lengths]),
        mode=mode,
        antialias=antialias,
        coordinate_transformation_mode=draw(st.sampled_from(coordinates)),
        cubic_coeff_a=draw(st.sampled_from([-0.75, -0.5])),
        exclude_outside=draw(st.integers(0, 1)),
    )


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "double"])
def test_a_cubic_overshoots_and_bytes_saturate(dtype, backend):
    body = 'y = Resize <mode = "cubic", antialias = 1> (x, , , sizes)'
    model = model_of(f"({dtype}[1, 1, 70, 4] x) => ({dtype}[] y)", body, sizes=[1, 1, 3, 11])
    image = np.broadcast_to(np.uint8([0, 0, 255, 255]), (1, 1, 70, 4))
    image = (image ^ 128 if dtype == "int8" else image).astype(dtype)
    expected = ReferenceEvaluator(model).run(None, {"x": image})
    (result,) = run(model, image, backend=backend)
    assert result.dtype == dtype  # A tie may round either way.
    np.testing.assert_allclose(result, expected[0].astype(float), 1e-3, result.itemsize == 1)


@on_both_routes
def test_reshape(draw):
    factors = numbers(draw, 5, 1, 3)

    def grouped():
        cuts = sorted(numbers(draw, draw(st.integers(0, 4)), 0, 5))
        return [
            int(part.prod()) for part in np.split(np.array(draw(st.permutations(factors))), cuts)
        ]

    return single_node("Reshape", grouped(), np.int64(grouped()))


@on_both_routes
def test_slice(draw):
    starts, ends = numbers(draw, 2, -8, 8), numbers(draw, 2, -8, 8)
    steps = [draw(st.sampled_from([-3, -1, 1, 2])) for _ in starts]
    return single_node("Slice", [5, 2, 6], *map(np.int64, (starts, ends, [-1, 0], steps)))


@on_both_routes
def test_pad(draw):
    mode = draw(st.sampled_from(["constant", "reflect", "edge", "wrap"]))
    pads = numbers(draw, 4, -1 if mode == "constant" else 0, 3)
    constants = np.int64(pads), np.float32(1.5), np.int64([2, 3])
    return single_node("Pad", [1, 2, 4, 5], *constants, mode=mode)


@on_both_routes
def test_gemm(draw):
    rows, depth, columns = numbers(draw, 3, 1, 9)
    left, right = numbers(draw, 2, 0, 1)
    addend = draw(st.sampled_from([(), (columns,), (1, columns), (rows, 1), (rows, columns)]))
    return single_node(
        "Gemm",
        [depth, rows] if left else [rows, depth],
        normal(columns, depth) if right else normal(depth, columns),
        normal(*addend),
        transA=left,
        transB=right,
        alpha=draw(st.sampled_from([1.0, 0.5])),
        beta=draw(st.sampled_from([1.0, -2.0])),
    )


@pytest.mark.parametrize(
    "model",
    [
        single_node("Upsample", [1, 2, 3, 4], np.float32([1, 1, 2, 3]), opset=9),
        single_node("Upsample", [1, 2, 3, 4], np.float32([1, 1, 2, 3]), opset=9, mode="linear"),
        single_node("Upsample", [1, 2, 3, 4], opset=7, scales=[1.0, 1, 2, 3]),
        single_node("Upsample", [1, 2, 3, 4], opset=8, scales=[1.0, 1, 1.5, 3], mode="linear"),
        single_node("BatchNormalization", [2, 3, 4], *[1 + normal(3) ** 2] * 4, opset=7, spatial=1),
        single_node(
            "BatchNormalization", [2, 3, 4], *[1 + normal(3, 4) ** 2] * 4, opset=8, spatial=0
        ),
        single_node("Gemm", [2, 3], normal(4, 3), normal(4), opset=7, transB=1),
        single_node("Dropout", [2, 3], opset=7, ratio=0.3),
        single_node("Clip", [2, 3], opset=7, min=-0.5, max=0.2),
        single_node("Pad", [2, 3], opset=7, pads=[0, 1, 2, 0], value=3.0),
        single_node("PRelu", [1, 3, 2, 2], normal(3, 1, 1), opset=7),
        single_node("MaxPool", [1, 2, 5, 5], opset=7, kernel_shape=[2, 2], pads=[0, 0, 1, 1]),
        single_node("LayerNormalization", [2, 5], normal(5), normal(5), opset=12),
        single_node("Resize", [1, 2, 7, 4], np.float32([1, 1, 0.6, 1.5]), opset=10),
        single_node("Resize", [1, 1, 9, 9], None, np.float32([1, 1, 1 / 3, 3]), opset=13),
        single_node("Slice", [4, 5], opset=9, starts=[1], ends=[-1], axes=[1]),
        single_node("Squeeze", [1, 5, 1], opset=11, axes=[-1]),
        single_node("ReduceMean", [2, 3, 4], opset=13, axes=[0, 2], keepdims=0),
        single_node("LogSoftmax", [2, 3, 4], opset=11),
        single_node("LRN", [1, 6, 2, 2], size=3, alpha=0.9, beta=0.4),
        single_node("MatMul", [2, 3, 4], normal(4, 5)),
        single_node("MatMul", [4], normal(4, 5)),
        single_node("Gather", [3, 6], np.int64([[0, 2, 4], [5, -2, 0]]), axis=1),
        single_node("Conv", [0, 2, 4, 4], normal(3, 2, 3, 3)),
        single_node("BatchNormalization", [4, 3], *[1 + normal(3) ** 2] * 4),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_old_opsets_and_odd_shapes(model):
    assert_matches_onnxruntime(model)


@pytest.mark.parametrize(
    "body",
    [
        "y = Relu(x)",
        "y = Clip(x, low, high)",
        "y = LeakyRelu(x)",
        "y = HardSigmoid(x)",
        "y = Min(low, x)",
        "y = MaxPool <kernel_shape = [3], pads = [1, 1]> (x)",
        "y = GlobalMaxPool(x)",
    ],
)
def test_nan_propagates(body):
    model = model_of("(float[1,1,2] x) => (float[] y)", body, low=normal() - 9, high=normal())
    (result,) = run(model, np.float32([[[np.nan, 1]]]))
    assert np.isnan(result.flat[0])


def test_a_long_sum_of_f16_is_accumulated_in_f32():
    model = model_of("(float16[1,1,300,300] x) => (float16[] y)", "y = GlobalAveragePool(x)")
    assert run(model, np.ones((1, 1, 300, 300), np.float16))[0].item() == 1


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float16), ("double", np.float64)])
def test_other_float_types(name, dtype):
    def network(name, dtype):
        arrays = {"w": normal(4, 3, 3, 3), "b": normal(4), "v": 1 + normal(4) ** 2}
        return model_of(
            f"({name}[1,3,6,6] x) => ({name}[] y)",
            "a = Conv(x, w, b) n = BatchNormalization(a, v, b, b, v) r = Relu(n) f = Flatten(r) "
            "y = MatMul(f, m)",
            m=normal(64, 5).astype(dtype),
            **{key: array.astype(dtype) for key, array in arrays.items()},
        )

    image = normal(1, 3, 6, 6)
    expected = run(network("float", np.float32), image, **AS_IMPORTED)[0].astype(dtype)
    assert_close(run(network(name, dtype), image.astype(dtype)), [expected], 3e-3)


def test_a_constant_matrix_is_a_filter_and_its_activation_follows_it_directly():
    model = model_of(
        "(float[2,8] x) => (float[] y)",
        "a = Gemm <transB = 1> (x, w) r = Relu(a) y = MatMul(r, w)",
        w=normal(8, 8),
    )
    names = [op.name for op in ops_of(model, StageOp | ConvolutionOp)]
    assert names[1:-1] == ["conv.convolution", "conv.elementwise", "conv.convolution"]
    assert_matches_onnxruntime(model)


def test_conv_transpose_multiplies_no_stuffed_zeros():
    model = single_node("ConvTranspose", [1, 3, 8, 8], normal(3, 5, 2, 2), strides=[2, 2])
    kernels = convopt.compile(model, backend="numpy").layers
    assert [kernel.flops for kernel in kernels if kernel.flops] == [2 * 8 * 8 * 3 * 5 * 2 * 2]


def test_resize_is_a_few_windows_and_blends():
    scales = np.float32([1, 1, 1.7, 2])
    for mode, count in (("nearest", 1), ("linear", 4)):
        model = single_node("Resize", [1, 8, 500, 500], None, scales, mode=mode)
        assert len(ops_of(model, StageOp)) == count


def test_a_reshape_keeps_plain_subscripts_on_the_axes_that_it_leaves_alone():
    (window,) = ops_of(single_node("Reshape", [1, 6, 4, 5], np.int64([1, 2, 3, 4, 5])), WindowOp)
    assert list(map(str, window.reads[0].subscripts)) == ["n", "c * 3 + d", "h", "w"]
