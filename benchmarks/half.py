"""Half precision: an add larger than the cache, f16 models, and f16 weights for f32 models.

Times are medians of calls that take turns. Errors are against the f32 model's result.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from suites import headline, others

import convopt

ADDED_ELEMENTS = 1 << 25  # The three tensors take 192 MiB in f16.


def race(calls: Sequence[Callable[[], Any]], rounds: int) -> list[float]:
    """The milliseconds of each. A turn starts with a call that warms the caches."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, found in zip(calls, times):
            call()
            start = time.perf_counter()
            call()
            found.append(time.perf_counter() - start)
    return [1e3 * float(np.median(found)) for found in times]


def add(bits: int, threads: int) -> Callable[[], Any]:
    element = f"f{bits}"
    tensor = f"tensor<{ADDED_ELEMENTS}x{element}>"
    text = f"""
        func.func @main(%x: {tensor}, %y: {tensor}) -> {tensor} {{
          %z = conv.elementwise %x[i], %y[i] over (i = {ADDED_ELEMENTS})
              : {tensor}, {tensor} -> {tensor} {{
          ^bb0(%a: {element}, %b: {element}):
            %sum = arith.addf %a, %b : {element}
            conv.yield %sum : {element}
          }}
          return %z : {tensor}
        }}"""
    model, random = convopt.compile(text, threads=threads), np.random.default_rng(0)
    x, y = (random.random(ADDED_ELEMENTS, np.float32).astype(f"float{bits}") for _ in range(2))
    assert np.array_equal(model(x, y), x + y)
    return partial(model, x, y)


def in_f16(model: onnx.ModelProto) -> onnx.ModelProto:
    half = onnx.ModelProto()
    half.CopyFrom(model)
    for tensor in half.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for port in (*half.graph.input, *half.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return half


def error_of(result: Any, expected: Any) -> float:
    """The worst, if there are several outputs."""
    if isinstance(expected, tuple):
        return max(map(error_of, result, expected))
    return float(np.abs(result - expected).max() / np.abs(expected).max())


def network(name: str, threads: int, rounds: int) -> None:
    source = (headline() | others())[name]()
    models = [
        convopt.compile(source, threads=threads),
        convopt.compile(source, threads=threads, half_weights=True),
        convopt.compile(in_f16(source), threads=threads),
    ]
    image = models[0].inputs[0].random(np.random.default_rng(0))
    calls = [partial(model, image.astype(model.inputs[0].dtype)) for model in models]
    expected, *results = (call() for call in calls)
    errors = [error_of(result, expected) for result in results]
    full, *times = race(calls, rounds)
    cells = [f"{ms:.2f} | {full / ms:.2f}× | {error:.1e}" for ms, error in zip(times, errors)]
    print(f"| {name} | {threads} | {full:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="*", default=["resnet50", "light_bvlc_alexnet"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    print(f"| add, threads | f32 ms | f16 ms | gain |\n{'|---' * 4}|")
    for threads in arguments.threads:
        full, half = race([add(32, threads), add(16, threads)], arguments.rounds)
        print(f"| {threads} | {full:.2f} | {half:.2f} | {full / half:.2f}× |", flush=True)
    columns = "f16 weights, ms | gain | error | f16 model, ms | gain | error"
    print(f"\n| network | threads | f32 ms | {columns} |\n{'|---' * 9}|")
    for name in arguments.networks:
        for threads in arguments.threads:
            network(name, threads, arguments.rounds)
