"""f16 tensors, and f32 models whose weights are stored as f16."""

import numpy as np
import onnx
import pytest
from layers import ALGORITHMS, TOLERANCE, Case
from onnx_models import model_of, normal, run_onnxruntime
from reference import convolve, relative_error

import convopt
from convopt.frontend.onnx import import_onnx
from convopt.pipeline import parse_pipeline, run_passes
from convopt.tools.cli import main

ROUNDING = 2.0**-11
EVERY_F16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def weight_bytes(model):
    return model.runner.executable.program.weights.nbytes


@pytest.mark.parametrize(
    ("algorithm", "case"),
    [(name, Case(37, 21, (7, 9), (3, 3), (1, 1, 1, 0))) for name in ALGORITHMS]
    + [
        ("direct", Case(19, 19, (6, 7), (3, 3), (1, 1, 1, 1), groups=19, constant=False)),
        ("winograd", Case(3, 18, (21,), (7,), strides=(3,), constant=False)),
    ],
)
def test_an_f16_layer_is_rounded_only_once(algorithm, case, remarks):
    inputs = {name: array.astype(np.float16) for name, array in case.arrays()[0].items()}
    image, filter = (
        np.moveaxis(inputs["image"], -1, 1),
        np.moveaxis(inputs["filter"], (-1, -2), (0, 1)),
    )
    sums = convolve(image, filter, case.strides, case.dilations, case.pads, case.groups)
    expected = np.moveaxis(sums, 1, -1) + inputs["bias"]
    constants = {"filter": inputs.pop("filter")} if case.constant else {}
    text = case.text().replace("f32", "f16")
    model = convopt.compile(text, algorithm=algorithm, constants=constants)
    assert [layer.algorithm for layer in model.layers] == [algorithm] and not remarks
    slack = TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(model(**inputs), expected, rtol=ROUNDING, atol=slack)


def elementwise(code, source="f16", count=1 << 16):
    x, y = (f"tensor<{count}x{element}>" for element in (source, "f16"))
    return f"""func.func @main(%x: {x}, %y: {y}) -> {y} {{
      %z = conv.elementwise %x[i], %y[i] over (i = {count}) : {x}, {y} -> {y} {{
      ^bb0(%a: {source}, %b: f16):
        {code}
        conv.yield %r : f16
      }}
      return %z : {y}
    }}"""


@pytest.mark.parametrize(
    ("code", "formula"),
    [
        ("%p = arith.mulf %a, %b : f16  %r = arith.addf %p, %a : f16", lambda a, b: a * b + a),
        (
            "%p = arith.subf %a, %b : f16  %r = arith.maximumf %p, %b : f16",
            lambda a, b: np.maximum(a - b, b),
        ),
        ("%p = math.sqrt %a : f16  %r = arith.divf %p, %b : f16", lambda a, b: np.sqrt(a) / b),
        ("%r = math.fma %a, %b, %a : f16", lambda a, b: (a.astype("f8") * b + a).astype("f2")),
    ],
)
def test_a_chain_is_rounded_after_each_op(code, formula):
    other = np.random.default_rng(0).permutation(EVERY_F16)
    with np.errstate(all="ignore"):
        expected = formula(EVERY_F16, other)
    for backend in ("native", "numpy"):
        model = convopt.compile(elementwise(code), backend=backend)
        np.testing.assert_array_equal(model(EVERY_F16, other), expected)


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_functions_of_every_f16_agree_on_both_back_ends(name):
    text = elementwise(f"%r = math.{name} %a : f16")
    native, interpreted = (
        convopt.compile(text, backend=backend)(EVERY_F16, EVERY_F16)
        for backend in ("native", "numpy")
    )
    np.testing.assert_array_equal(native, interpreted)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(EVERY_F16.astype(np.float64)).astype(np.float16)
    np.testing.assert_allclose(native, expected, rtol=2 * ROUNDING, atol=2.0**-24)


def test_f64_is_narrowed_in_one_step():
    wide = np.float64([1 + ROUNDING + 1e-12, 1 + ROUNDING, 1e9, np.nan, -3e-8])
    model = convopt.compile(elementwise("%r = arith.truncf %a : f64 to f16", "f64", 5))
    np.testing.assert_array_equal(
        model(wide, EVERY_F16[:5]), np.float16([1.001, 1, np.inf, np.nan, -6e-8])
    )


def test_a_linalg_matmul_of_f16_sums_in_f32():
    text = """func.func @main(%a: tensor<2x3000xf16>, %b: tensor<3000x3xf16>, %c: tensor<2x3xf16>)
        -> tensor<2x3xf16> {
      %r = linalg.matmul ins(%a, %b : tensor<2x3000xf16>, tensor<3000x3xf16>)
          outs(%c : tensor<2x3xf16>) -> tensor<2x3xf16>
      return %r : tensor<2x3xf16>
    }"""
    ones = (np.ones(shape, np.float16) for shape in ((2, 3000), (3000, 3), (2, 3)))
    assert (convopt.compile(text)(*ones) == np.float16(3001)).all()


def network(dtype=np.float32, scale=1):
    name = "float" if dtype == np.float32 else "float16"
    arrays = {"w": normal(32, 5, 3, 3) * scale / 7, "m": normal(16, 288) / 17, "b": normal(32)}
    arrays["v"] = 1 + np.abs(arrays["b"])
    model = model_of(
        f"({name}[1, 5, 6, 6] x) => ({name}[1, 16] y)",
        """c = Conv <pads = [1, 1, 1, 1]> (x, w)  n = BatchNormalization(c, v, b, b, v)  r = Relu(n)
           p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)  f = Flatten(p)
           y = Gemm <transB = 1> (f, m)""",
        **{key: array.astype(dtype) for key, array in arrays.items()},
    )
    model.graph.node[0].name, model.graph.node[-1].name = "/first/Conv", "last"
    return model


IMAGE = normal(1, 5, 6, 6)
FIRST_BYTES, LAST_BYTES = 2 * 32 * 5 * 9, 2 * 16 * 288


@pytest.fixture(scope="module")
def full():
    return convopt.compile(network(), algorithm="im2col", cache=False)


def test_an_f16_model_fuses_and_keeps_its_weights_in_f16(full):
    model = convopt.compile(network(np.float16), algorithm="im2col")
    assert [layer.algorithm for layer in model.layers] == [k.algorithm for k in full.layers]
    assert weight_bytes(model) < 0.55 * weight_bytes(full)
    result = model(IMAGE.astype(np.float16))
    assert result.dtype == np.float16
    assert relative_error(result, *run_onnxruntime(network(), IMAGE)) < 4 * ROUNDING


def test_half_weights_for_all_layers_or_named_ones(full):
    (expected,) = run_onnxruntime(network(), IMAGE)
    # These share a cache, so its key must tell them apart.
    for layers, saved in ((True, FIRST_BYTES + LAST_BYTES), (["last"], LAST_BYTES)):
        model = convopt.compile(network(), algorithm="im2col", half_weights=layers)
        assert weight_bytes(model) == weight_bytes(full) - saved
        assert 1e-5 < relative_error(model(IMAGE), expected) < 2 * ROUNDING


@pytest.mark.parametrize(
    ("algorithm", "bytes_per_pair"),
    [("winograd tile=2", 16 * 2), ("winograd tile=4", 36 * 4), ("strassen", 9 * 7 / 4 * 2)],
)
def test_transformed_weights_are_rounded_only_where_that_loses_little(algorithm, bytes_per_pair):
    case = Case(96, 64, (7, 7), (3, 3), (1, 1, 1, 1))
    inputs, expected = case.arrays()
    select = f"conv-select-algorithm{{algorithm={algorithm}}}"
    constants = {"filter": inputs.pop("filter")}
    model = convopt.compile(
        case.text(), constants=constants, pipeline=f"conv-half-weights,{select}"
    )
    assert weight_bytes(model) == 96 * 64 * bytes_per_pair
    assert relative_error(model(**inputs), expected) < 2 * ROUNDING


@pytest.mark.parametrize(
    ("scale", "options", "message"),
    [
        (
            1,
            {"half_weights": ["lost"]},
            "'lost' is no layer with weights; those are /first/Conv, last",
        ),
        (1, {"half_weights": "last"}, "True, False or a list of layer names"),
        (1, {"half_weights": True, "pipeline": ""}, "half weights or a pipeline"),
        (1e6, {"half_weights": True}, "the weights of '/first/Conv' do not fit f16"),
        (1e-6, {"half_weights": True}, "the weights of '/first/Conv' do not fit f16"),
    ],
)
def test_half_weights_are_refused(scale, options, message):
    with pytest.raises(convopt.Error, match=message):
        convopt.compile(network(scale=scale), **options)


def test_check_allows_for_the_rounding_that_a_flag_asks_for(tmp_path, capsys):
    onnx.save(network(), file := tmp_path / "net.onnx")
    assert main(["check", str(file), "--half-layer", "/first/Conv", "--half-layer", "last"]) == 0
    assert "ok  conv-half-weights" in capsys.readouterr().out


def test_half_weights_take_the_name_of_a_pair_of_layers():
    weights = {"v": normal(4, 3, 1, 1), "w": normal(4, 1, 3, 3)}
    body = "m = Conv(x, v) y = Conv <group = 4> (m, w)"
    module = import_onnx(model_of("(float[1, 3, 5, 5] x) => (float[] y)", body, **weights))
    run_passes(module, parse_pipeline("conv-half-weights{layers=m+y}"))
    filters = [op.filter.type for op in module.walk() if op.name == "conv.convolution"]
    assert [str(type_.element_type) for type_ in filters] == ["f16", "f16"]
