"""An ONNX op gives the same on constants as on inputs."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx_models import AS_IMPORTED, assert_close, model_of, normal, run, run_onnxruntime

from convopt import Error
from convopt.frontend.onnx import import_onnx
from convopt.frontend.onnx.folding import FOLDABLE
from convopt.frontend.onnx.ops import CONVERTERS

TYPES = ("float16", "float32", "float64", "int8", "int32", "int64", "uint8", "uint16", "bool")


def edges(dtype):
    if np.dtype(dtype).kind == "f":
        sizes = [0, 0.5, 1, 2.5, 1e-7, 11.3, 100, np.finfo(dtype).max, np.inf]
        return np.array([*sizes, *(-size for size in sizes), np.nan], dtype)
    top = 1 if dtype == "bool" else np.iinfo(dtype).max
    return np.array([1, 2, 3, 7, -2, -7, 100, top, top // 2 + 1, -top, 0]).astype(dtype)


def nodes(dtype):
    """Each node as text, with its operands."""
    a, b = np.meshgrid(edges(dtype), edges(dtype))
    long = np.stack([np.ones(5000), np.arange(5000) % 7 / 3 + 1], axis=1).astype(dtype)
    for op in sorted(FOLDABLE & set(CONVERTERS)):
        if op.startswith("Reduce"):
            for x in (a, long):
                yield from ((f"{op}(a)", [x]), (f"{op} <keepdims = 0> (a, first)", [x]))
        elif op in ("MatMul", "Gemm"):
            yield f"{op}(a, b)", [long.T, long]
        elif op in ("Sum", "Mean", "Clip", "Where"):
            c = b.flat[3 if op == "Clip" else slice(len(a))]
            yield (
                f"{op}(a, b, c)",
                {"Clip": [a, b.flat[1], c], "Where": [a > b, b, c]}.get(op, [a, b, c]),
            )
        elif op in ("Div", "Mod") and a.dtype.kind in "iu":  # A zero divisor is an error.
            yield f"{op}(a, b)", [a[b != 0], b[b != 0]]
        elif op == "Reciprocal" and a.dtype.kind in "iu":
            yield f"{op}(a)", [a[a != 0]]
        elif onnx.defs.get_schema(op).max_input > 1:
            yield f"{op}(a, b)", [a, b]
        else:
            yield f"{op}(a)", [a]
    for other in TYPES:  # A float out of an integer's range has no defined result.
        x = a.clip(0, 127)[a == a] if a.dtype.kind == "f" and "int" in other else a
        yield f"Cast <to = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(other))}> (a)", [x]
    for scale, zero in product((np.float16(0.2), np.float32(0.2)), (np.uint8(7), np.int16(-9))):
        if dtype in ("float16", "float32"):
            yield "QuantizeLinear(a, b, c)", [a, scale, zero]
        elif zero == 7:
            yield "DequantizeLinear(a, b, c)", [a, scale, a.flat[3]]


def on_inputs_and_on_constants(text, operands):
    operands = dict(zip("abc", map(np.asarray, operands)))
    model = model_of("() => (float[] y)", f"y = {text}", first=np.int64([0]))
    for name, array in operands.items():
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, code, array.shape))
    try:
        import_onnx(model)
    except Error:
        return None
    folded = run(model, constants=operands, **AS_IMPORTED)
    return run(model, *operands.values(), **AS_IMPORTED)[0], folded[0]


@pytest.mark.parametrize("dtype", TYPES)
def test_folding_equals_run_time(dtype):
    compared = 0
    for text, operands in nodes(dtype):
        if results := on_inputs_and_on_constants(text, operands):
            np.testing.assert_array_equal(*results, err_msg=text, strict=True)
            compared += 1
    assert compared >= (60 if "float" in dtype else 15)


@pytest.mark.parametrize(
    "body",
    [
        "y = ReduceSum(k, zero)",
        "y = ReduceL1(k, zero)",
        "y = ReduceSumSquare(k, zero)",
        "t = Transpose(k) y = MatMul(t, k)",
        'y = Einsum <equation = "ij->j"> (k)',
        "s = CumSum(k, axis) y = ReduceMax(s, zero)",
    ],
)
def test_a_sum_of_constant_halves_grows_past_2048(body):
    constants = {"k": np.ones((5000, 2), np.float16), "zero": np.int64([0]), "axis": np.int64(0)}
    (y,) = run(model_of("() => (float16[] y)", body, **constants), **AS_IMPORTED)
    assert y.dtype == np.float16 and (y == 5000).all()


def test_standardised_weights_are_a_constant_filter():
    body = """
        n, m, v = BatchNormalization <training_mode = 1> (rows, gain, shift, m0, v0)
        w = Reshape(n, shape)
        c = Conv(x, w)
        y, p, q = BatchNormalization <training_mode = 1> (c, gain, shift, m1, v1)
    """
    constants = {"rows": normal(1, 5, 8), "gain": normal(5), "shift": normal(5, seed=1)}
    constants |= {name: normal(5) for name in ("m0", "v0", "m1", "v1")}  # onnxruntime updates them.
    model = model_of("(float[2, 8, 3, 3] x) => (float[] y)", body, shape=[5, 8, 1, 1], **constants)
    x = normal(2, 8, 3, 3)
    results = run(model, x, backend="numpy", algorithm="paired")  # It refuses run-time filters.
    assert_close(results, run_onnxruntime(model, x), 1e-5)
