"""Small networks that onnxruntime quantises, in both of its forms.

A result that differs by one step changes what follows it, so each node is also compared on its own,
on the integers that onnxruntime gave it.
"""

import numpy as np
import onnx
import pytest
from onnx_models import AS_IMPORTED, model_of, normal, run, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from qdq_networks import I8, U8, cut_at, example, quantize, with_outputs

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.names import walk
from convopt.dialects.types import dtype_of
from convopt.frontend.onnx import import_onnx
from convopt.pipeline import parse_pipeline, run_passes

FORMS = pytest.mark.parametrize("form", QuantFormat, ids=str)


def filters(*shape):
    return (normal(*shape) + 0.2) / np.float32(np.sqrt(np.prod(shape[1:])))


def backbone():
    """Only layers that stay in integers."""
    body = """
        a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
        b = Relu(a)
        c = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (b)
        d = Conv <group = 19, pads = [1, 1, 1, 1]> (c, w2, b1)
        e = Clip(d, zero, six)
        f = Conv(e, w3)
        g = Add(f, c)
        h = Relu(g)
        i = Conv <strides = [1, 2], dilations = [2, 1], pads = [2, 0, 2, 1]> (h, w4)
        j = AveragePool <kernel_shape = [3, 2], strides = [1, 2], pads = [1, 0, 1, 1]> (h)
        k = Concat <axis = 1> (i, j)
        l = GlobalAveragePool(k)
        m = Flatten(l)
        y = Gemm <transB = 1> (m, w5, b5)
    """
    shapes = {"w1": (19, 3, 3, 3), "w2": (19, 1, 3, 3), "w3": (19, 19, 1, 1), "w4": (6, 19, 3, 2)}
    weights = {name: filters(*shape) for name, shape in {**shapes, "w5": (11, 25)}.items()}
    weights |= {"b1": normal(19), "b5": normal(11), "zero": np.float32(0), "six": np.float32(6)}
    return model_of("(float[2, 3, 13, 10] x) => (float[2, 11] y)", body, **weights)


def assortment():
    body = """
        a = Conv <group = 2> (x, w1)
        b = Sigmoid(a)
        c = Mul(a, b)
        d = Pad(c, pads)
        e = Resize <mode = "nearest"> (d, , scales)
        f = LeakyRelu <alpha = 0.1> (e)
        g = Conv(f, w3)
        h = Conv(f, w4)
        i = Where(mask, g, h)
        j = Transpose <perm = [0, 2, 3, 1]> (i)
        k = Reshape(j, shape)
        l = MatMul(k, w2)
        m = Add(l, b2)
        n = Tanh(m)
        y = Softmax(n)
    """
    constants = {"w1": filters(6, 2, 2, 2), "w2": filters(3, 5), "b2": normal(5)}
    constants |= {"w3": filters(3, 6, 1, 1), "w4": -filters(3, 6, 1, 1)}
    constants |= {"pads": [0, 0, 1, 0, 0, 0, 0, 2], "scales": np.float32([1, 1, 2, 1])}
    constants |= {"mask": normal(1, 3, 10, 5) > 0, "shape": [1, 50, 3]}
    return model_of("(float[1, 4, 5, 4] x) => (float[1, 50, 5] y)", body, **constants)


def assert_each_layer_is_within_one_step(model, **options):
    """Cuts the graph at every tensor of bytes: its readers get onnxruntime's values as an input."""
    names = [name for node in model.graph.node for name in node.output]
    values = dict(zip(names, run_onnxruntime(with_outputs(model, names), example(model))))
    cuts = {name: array for name, array in values.items() if array.dtype.kind in "iu"}
    results = run(cut_at(model, cuts, cuts), example(model), *cuts.values(), **options)
    assert len(cuts) > 8
    for (name, expected), result in zip(cuts.items(), results, strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape), name
        assert np.abs(result.astype(int) - expected).max() <= 1, name
        # Averages of a few integers often end in a half. Nothing else does.
        assert (result != expected).mean() < (0.3 if name[0] in "jl" else 0.02), name


@FORMS
@pytest.mark.parametrize("network", [backbone, assortment])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel", "symmetric"),
    [(U8, I8, True, False), (U8, U8, False, False), (U8, U8, True, False), (I8, I8, False, True)],
    ids=str,
)
def test_each_layer(network, form, activations, weights, per_channel, symmetric):
    options = {"ActivationSymmetric": symmetric, "WeightSymmetric": weights == I8}
    model = quantize(network(), form, activations, weights, per_channel, **options)
    assert_each_layer_is_within_one_step(model, **AS_IMPORTED)


@pytest.mark.parametrize(
    "extra",
    [
        {"AddQDQPairToWeight": True},
        {"UseQDQContribOps": True, "DedicatedQDQPair": True},
        {"QuantizeBias": False, "QDQKeepRemovableActivations": True},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_variants_of_the_qdq_form(extra):
    model = quantize(backbone(), QuantFormat.QDQ, I8, **extra)
    convolutions = [op for op in walk(import_onnx(model)) if isinstance(op, ConvolutionOp)]
    assert [dtype_of(op.accumulator) for op in convolutions] == ["int32"] * 5
    (result,), (expected,) = (
        run(model, example(model), **AS_IMPORTED),
        run_onnxruntime(model, example(model)),
    )
    assert np.abs(result - expected).max() <= 2.01 * step_of(model, "y")


def test_16_bit_activations():
    model = quantize(backbone(), QuantFormat.QDQ, QuantType.QUInt16)
    (result,), (expected,) = (
        run(model, example(model), **AS_IMPORTED),
        run_onnxruntime(model, example(model)),
    )
    assert np.abs(result - expected).max() <= 2.01 * step_of(model, "y")


def step_of(model, name):
    (last,) = [node for node in model.graph.node if name in node.output]
    (scale,) = [tensor for tensor in model.graph.initializer if tensor.name == last.input[1]]
    return onnx.numpy_helper.to_array(scale).item()


@pytest.mark.parametrize(
    ("network", "form", "weights"),
    [
        (backbone, QuantFormat.QDQ, I8),
        (backbone, QuantFormat.QOperator, U8),
        (assortment, QuantFormat.QOperator, I8),
    ],
    ids=["qdq", "operators_u8", "assortment"],
)
def test_compiling_changes_no_bit(network, form, weights, remarks):
    model = quantize(network(), form, weights=weights, WeightSymmetric=weights == I8)
    image = example(model, seed=9)
    (expected,), (theirs,) = run(model, image, **AS_IMPORTED), run_onnxruntime(model, image)
    assert np.abs(expected - theirs).max() <= 2.01 * step_of(model, "y")
    for backend in ("native", "numpy") if form == QuantFormat.QDQ else ("native",):
        np.testing.assert_array_equal(run(model, image, backend=backend)[0], expected, strict=True)
    assert remarks == []


@FORMS
def test_no_floats_are_stored_between_layers(form):
    module = import_onnx(quantize(backbone(), form))
    run_passes(module, parse_pipeline("conv-fuse-epilogue,conv-propagate-layout"))
    ops = [op for op in walk(module) if op.dialect_name() == "conv" and op.results]
    # The last convolution dequantises, and a window reshapes its result.
    assert {(op.name, dtype_of(op.results[0])) for op in ops[:-2]} == {
        *((f"conv.{name}", "int8") for name in ("convolution", "window", "elementwise", "concat")),
        ("conv.reduce", "int8"),
        ("conv.reduce", "int32"),
    }
    # The input and the two averages are rounded on their own. The residual add is an epilogue.
    assert sum(op.name == "conv.elementwise" for op in ops) == 3
    convolutions = [op for op in ops if isinstance(op, ConvolutionOp)]
    assert [op.settings.layouts[2] for op in convolutions] == ["nhwc"] * 4 + ["nwc"]
    assert all(op.epilogue.block.first_op.name == "arith.addi" for op in convolutions)


def test_dynamic_quantisation(tmp_path):
    onnx.save(original := backbone(), path := tmp_path / "float.onnx")
    quantization.quantize_dynamic(path, path, weight_type=U8)
    model, image = onnx.load(path), example(original)
    assert {"ConvInteger", "MatMulInteger"} <= {node.op_type for node in model.graph.node}
    (result,), (theirs,), (exact,) = (
        run(model, image, **AS_IMPORTED),
        *(run_onnxruntime(m, image) for m in (model, original)),
    )
    assert np.linalg.norm(result - theirs) < 0.1 * np.linalg.norm(theirs - exact)
