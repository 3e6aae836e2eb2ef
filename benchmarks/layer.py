"""Single kernels on one thread, as a share of the FMA peak that is measured in the same run.

First a 3x3 layer with constant weights and channels last, through each algorithm. Then two loop
nests as a person would write them, through `auto-schedule`.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import convopt
from convopt.lowering.algorithms import ALGORITHMS
from convopt.model.runner import NativeRunner
from convopt.tools.bench import measure

EXAMPLES = Path(__file__).parents[1] / "examples"
random = np.random.default_rng(0)


def share_of_peak(model: convopt.Model, inputs: Sequence[Any], flops: int) -> str:
    assert isinstance(model.runner, NativeRunner)
    report = measure(model.runner, inputs, seconds=4)
    milliseconds = report.total.milliseconds
    return f"{milliseconds:.3f} | {flops / milliseconds / 1e6 / report.peak_gflops:.0%}"


def layer(channels: int, side: int) -> None:
    text = (EXAMPLES / "resnet_layer.mlir").read_text()
    text = text.replace("56x56", f"{side}x{side}").replace("64x", f"{channels}x")
    image = random.standard_normal((1, side, side, channels), np.float32)
    shapes = {"filter": (3, 3, channels, channels), "bias": (channels,)}
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    for algorithm in ALGORITHMS:
        options: dict[str, Any] = {"algorithm": algorithm, "constants": weights, "cache": False}
        start = time.perf_counter()
        model = convopt.compile(text, threads=1, **options)
        compiling = time.perf_counter() - start
        interpreted = convopt.compile(text, backend="numpy", **options)
        start = time.perf_counter()
        interpreted(image)
        interpreting = time.perf_counter() - start
        speed = share_of_peak(model, [image], model.layers[0].flops)
        name = f"{channels}×{side}×{side}, {algorithm}"
        print(f"| {name} | {speed} | {compiling:.2f} | {interpreting:.1f} |", flush=True)


def nest(name: str, flops: int) -> None:
    start = time.perf_counter()
    model = convopt.compile(EXAMPLES / name, threads=1, cache=False)
    compiling = time.perf_counter() - start
    inputs = [port.random(random) for port in model.inputs]
    print(f"| {name} | {share_of_peak(model, inputs, flops)} | {compiling:.2f} | |", flush=True)


if __name__ == "__main__":
    print("| kernel | ms | of peak | compiling, s | interpreting, s |\n|---|---|---|---|---|")
    layer(64, 56)
    layer(128, 28)
    nest("matmul_loops.mlir", 2 * 512**3)
    nest("convolution_loops.mlir", 2 * 64 * 64 * 9 * 56 * 56)
