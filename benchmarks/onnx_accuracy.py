"""Compare whole networks with onnxruntime: `onnx_accuracy.py [MODEL.onnx ...]`.

The default is the nine networks that come with the onnx package. Their weights are placeholders,
which get seeded random values. A symbolic dimension is set to 3. Exits 1 if an error exceeds 1e-4.
"""

import os
import sys
from math import prod
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

import convopt
from convopt.frontend.onnx import import_onnx, input_ports, load_onnx

LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"
TOLERANCE = 1e-4


def randomize_weights(model: onnx.ModelProto, generator: np.random.Generator) -> None:
    """Replace each ConstantOfShape by an initializer that keeps the activations near 1."""
    graph = model.graph
    shapes = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = numpy_helper.to_array(shapes[node.input[0]]).tolist()
        if len(shape) > 1:
            fan_in = prod([size for size in shape if size > 1][1:])
            weights = generator.standard_normal(shape, np.float32) / np.float32(fan_in**0.5)
        else:
            weights = generator.uniform(0.5, 1, shape).astype(np.float32)  # It may be a variance.
        graph.initializer.append(numpy_helper.from_array(weights, node.output[0]))
        graph.node.remove(node)
    model.ir_version = max(model.ir_version, 4)  # From then on, initializers need not be inputs.
    # A saturated Softmax would hide errors, so its input is compared too.
    if graph.node[-1].op_type == "Softmax":
        graph.output.append(onnx.helper.make_empty_tensor_value_info(graph.node[-1].input[0]))


def reference(model: onnx.ModelProto, feeds: dict[str, Any]) -> list[Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return list(session.run(None, feeds))


def is_accurate(path: Path) -> bool:
    model, generator = load_onnx(path), np.random.default_rng(0)
    if path.resolve().parent == LIGHT_MODELS.resolve():
        randomize_weights(model, generator)
    feeds = {
        port.name: generator.standard_normal(
            [size if isinstance(size, int) else 3 for size in port.shape or ()]
        ).astype(port.dtype)
        for port in input_ports(model)
    }
    expected = reference(model, feeds)
    start = process_time()
    module = import_onnx(model, {name: array.shape for name, array in feeds.items()})
    imported = process_time()
    results = convopt.compile(module, threads=1, cache=False)(*feeds.values())
    pairs = zip(results if isinstance(results, tuple) else [results], expected, strict=True)
    error = np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs])
    print(f"{path.stem:24} error {error:.1e}   import {imported - start:.2f} s", flush=True)
    return bool(error <= TOLERANCE)


def main() -> int:
    failures = 0
    for path in [Path(name) for name in sys.argv[1:]] or sorted(LIGHT_MODELS.glob("*.onnx")):
        try:
            failures += not is_accurate(path)
        except convopt.Error as error:
            print(f"{path.stem:24} {error}", flush=True)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
