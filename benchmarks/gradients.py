"""Input and filter gradients against PyTorch, on the layers of ResNet-18 at batch 8, in f32.

Filters are arguments on both sides, and both allocate their results. Channels last is PyTorch's
memory format of that name, which stores filters as fhwc. Needs `pip install torch`.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch

import convopt

BATCH = 8
FORMATS = {"nchw": (0, 1, 2, 3), "nhwc": (0, 2, 3, 1)}


@dataclass(frozen=True)
class Shape:
    channels: int
    filters: int
    side: int
    kernel: int
    stride: int

    def __str__(self) -> str:
        sizes = f"{self.channels}→{self.filters}, {self.side}²"
        return f"{sizes}, {self.kernel}×{self.kernel}/{self.stride}"


SHAPES = [Shape(3, 64, 224, 7, 2), Shape(64, 64, 56, 3, 1)] + [
    shape
    for c, side in ((64, 56), (128, 28), (256, 14))
    for shape in (
        Shape(c, 2 * c, side, 3, 2),
        Shape(c, 2 * c, side, 1, 2),
        Shape(2 * c, 2 * c, side // 2, 3, 1),
    )
]


def tensor(array: Any) -> str:
    return f"tensor<{'x'.join(map(str, array.shape))}xf32>"


def contestants(shape: Shape, kind: str, layout: str, threads: int) -> list[Callable[[], Any]]:
    order, random = FORMATS[layout], np.random.default_rng(0)
    stride, pad, side = shape.stride, shape.kernel // 2, shape.side // shape.stride
    dy, x, w = arrays = [
        torch.from_numpy(random.standard_normal([dims[i] for i in order], np.float32)).clone()
        for dims in (
            (BATCH, shape.filters, side, side),
            (BATCH, shape.channels, shape.side, shape.side),
            (shape.filters, shape.channels, shape.kernel, shape.kernel),
        )
    ]
    other, result = (w, x) if kind == "input" else (x, w)
    text = f"""
        func.func @main(%dy: {tensor(dy)}, %other: {tensor(other)}) -> {tensor(result)} {{
          %gradient = conv.{kind}_gradient %dy, %other layout({layout}, f{layout[1:]})
              strides {[stride] * 2} pads {[pad] * 4}
              : {tensor(dy)}, {tensor(other)} -> {tensor(result)}
          return %gradient : {tensor(result)}
        }}"""
    model, inputs = convopt.compile(text, threads=threads), (dy.numpy(), other.numpy())
    views = [array.permute(*np.argsort(order).tolist()) for array in arrays]
    options = None, [stride] * 2, [pad] * 2, [1, 1], False, [0, 0], 1
    mask = [kind == "input", kind == "filter", False]

    def theirs() -> Any:
        return torch.ops.aten.convolution_backward(*views, *options, mask)[mask.index(True)]

    expected = theirs().permute(*order).numpy()
    error = np.abs(model(*inputs) - expected).max() / np.abs(expected).max()
    assert error < 5e-5, f"the {kind} gradient of {shape} differs from PyTorch's by {error:.1e}"
    return [lambda: model(*inputs), theirs]


def race(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The median milliseconds of each. They take turns, and each turn starts with a warm-up."""
    times: list[list[float]] = [[] for _ in calls]
    for _, (call, found) in product(range(rounds), zip(calls, times)):
        time.sleep(0.03)  # The other side's workers stop spinning.
        call()
        for _ in range(3):
            start = time.perf_counter()
            call()
            found.append(time.perf_counter() - start)
    return [1e3 * float(np.median(found)) for found in times]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    columns = list(product(("input", "filter"), FORMATS))
    for threads in arguments.threads:
        torch.set_num_threads(threads)
        print(f"\n{threads} thread(s): convopt ms / PyTorch ms (speed-up)\n")
        print(f"| layer | {' | '.join(', '.join(c) for c in columns)} |\n{'|---' * 5}|")
        for shape in SHAPES:
            pairs = [race(contestants(shape, *c, threads), arguments.rounds) for c in columns]
            cells = [f"{ours:.2f} / {theirs:.2f} ({theirs / ours:.2f}×)" for ours, theirs in pairs]
            print(f"| {shape} | {' | '.join(cells)} |", flush=True)
