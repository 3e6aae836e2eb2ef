"""What a call costs when there is nothing to compute, and what dropped models leave behind."""

import gc
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx.parser
from peers import load_onnxruntime

import convopt

MODELS = 200


def tiny_model(size: int, body: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> '
        f"tiny (float[1,2,{size},{size}] x) => (float[] y) {{ {body} }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((2, 2, 3, 3), "f"), "w"))
    return model


def microseconds(*calls: Callable[[], Any]) -> list[float]:
    """The calls take turns, and each has its best round counted."""
    rounds = [[timeit.timeit(call, number=2000) / 2000 for call in calls] for _ in range(15)]
    return list(np.min(rounds, axis=0) * 1e6)


def print_calls() -> None:
    print("| Microseconds a call | Threads | convopt | onnxruntime |\n|---|--:|--:|--:|")
    image = np.ones((1, 2, 4, 4), "f")
    for name, body in (("ReLU", "y = Relu(x)"), ("3×3 convolution", "y = Conv(x, w)")):
        for threads in (1, 2):
            with TemporaryDirectory() as folder:
                onnx.save(tiny_model(4, body), path := Path(folder) / "tiny.onnx")
                ours = convopt.compile(path, threads=threads, cache=False)
                theirs = load_onnxruntime(path, threads)
            np.testing.assert_array_equal(ours(image), theirs(image))
            times = microseconds(*(lambda call=call: call(image) for call in (ours, theirs)))
            print(f"| {name} of 1×2×4×4 | {threads} | {times[0]:.1f} | {times[1]:.1f} |")


def print_leftovers() -> None:
    print("\n| Models compiled and dropped | Resident MB | Threads |\n|--:|--:|--:|")
    for count in range(1, MODELS + 1):
        size = 8 + count
        model = convopt.compile(tiny_model(size, "y = Conv(x, w)"), threads=2, cache=False)
        model(np.ones((1, 2, size, size), "f"))
        del model
        if count % (MODELS // 5) == 0:
            gc.collect()
            lines = Path("/proc/self/status").read_text().splitlines()
            status = dict(line.split(":", 1) for line in lines)
            resident = int(status["VmRSS"].split()[0]) * 1024 / 1e6
            print(f"| {count} | {resident:.1f} | {status['Threads'].strip()} |", flush=True)


if __name__ == "__main__":
    print_calls()
    print_leftovers()
