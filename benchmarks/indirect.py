"""Indirect convolution against im2col, in f32 and int8: time and scratch memory on one thread."""

from math import prod

import numpy as np
from race import race

import convopt
from convopt.model.runner import NativeRunner

LAYERS = [(64, 56, 1), (128, 56, 2), (256, 14, 1)]  # Channels, side, stride; all 3x3.
TYPES = {"f32": ("f32", "f32", np.float32), "int8": ("i8", "i32", np.int8)}
random = np.random.default_rng(0)


def compare(channels: int, side: int, stride: int, kind: str) -> None:
    element, total, dtype = TYPES[kind]
    shapes = (1, side, side, channels), (3, 3, channels, channels)
    image, filter_ = (random.integers(-128, 128, shape).astype(dtype) for shape in shapes)
    x, w = (f"tensor<{'x'.join(map(str, shape))}x{element}>" for shape in shapes)
    y = f"tensor<1x{side // stride}x{side // stride}x{channels}x{total}>"
    text = f"""func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %y = conv.convolution %x, %w layout(nhwc, hwcf) pads [1, 1, 1, 1]
          strides [{stride}, {stride}] : {x}, {w} -> {y}
      return %y : {y}
    }}"""
    models = {
        name: convopt.compile(text, algorithm=name, constants={"w": filter_}, threads=1)
        for name in ("im2col", "indirect")
    }
    assert np.allclose(*(model(image) for model in models.values()))
    times, cells = race(dict(models), image, rounds=7, seconds=0.05), []
    for name, model in models.items():
        assert isinstance(model.runner, NativeRunner)
        program = model.runner.executable.program
        cells += [
            f"{times[name]:.3f}",
            f"{(program.workspace_bytes + program.private_bytes) >> 10}",
        ]
    windows = (side // stride) ** 2 * prod(shapes[1][:2])
    sizes = [str(size >> 10) for size in (4 * windows, windows * channels * image.itemsize)]
    print("|", " | ".join([f"{channels}×{side}×{side} / {stride}", kind, *cells, *sizes]), "|")


if __name__ == "__main__":
    print(
        "| layer / stride | type | im2col, ms | scratch, KiB | indirect, ms | scratch, KiB "
        "| its table, KiB | the whole im2col matrix, KiB |"
    )
    print("|---" * 8 + "|")
    for layer in LAYERS:
        for kind in TYPES:
            compare(*layer, kind)
