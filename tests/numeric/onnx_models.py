"""Small ONNX models written as text, and running them here and in onnxruntime."""

import os

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

import convopt
from convopt.frontend.onnx import import_onnx, input_ports

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # noqa: E402

onnxruntime.set_default_logger_severity(3)  # Its quantiser leaves unused initializers, and warns.

AS_IMPORTED = {"backend": "numpy", "pipeline": ""}


def model_of(signature, body, opset=21, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} test {signature} {{ {body} }}")
    for name, array in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def single_node(op, shape, *constants, opset=21, **attributes):
    """`op` on one f32 input and some constants. None stands for an absent input."""
    arrays = {f"k{place}": array for place, array in enumerate(constants) if array is not None}
    names = ["" if array is None else f"k{place}" for place, array in enumerate(constants)]
    model = model_of(f"(float{list(shape) or ''} x) => (float[] y)", "", opset, **arrays)
    model.graph.node.append(onnx.helper.make_node(op, ["x", *names], ["y"], **attributes))
    return model


def normal(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), np.float32)


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def run(model, *arrays, constants=None, **options):
    names = [port.name for port in input_ports(model) if port.name not in (constants or {})]
    shapes = {name: array.shape for name, array in zip(names, arrays, strict=True)}
    module = import_onnx(model, shapes, constants or {})
    return as_list(convopt.compile(module, threads=1, **options)(*arrays))


def run_onnxruntime(model, *arrays):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or u8 x i8 may saturate.
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return session.run(None, {port.name: a for port, a in zip(input_ports(model), arrays)})


def assert_close(results, expected, tolerance=5e-5):
    for result, reference in zip(results, expected, strict=True):
        bound = tolerance * float(np.abs(reference).max(initial=0))
        np.testing.assert_allclose(result, reference, rtol=0, atol=bound, strict=True)


def assert_matches_onnxruntime(model, tolerance=5e-5, **options):
    ports = enumerate(input_ports(model))
    arrays = [normal(*port.shape, seed=seed).astype(port.dtype) for seed, port in ports]
    assert_close(run(model, *arrays, **options), run_onnxruntime(model, *arrays), tolerance)
