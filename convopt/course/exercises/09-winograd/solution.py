"""Winograd's F(m, 3) along both axes. See winograd.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.ir import (
    ContractOp,
    ConvolutionOp,
    Index,
    Read,
    TransformOp,
    WindowOp,
    emit,
    replace,
    shape_of,
)

Matrix = Sequence[Sequence[float]]


def transform_tiles(before: Operation, source: SSAValue, matrix: Matrix) -> SSAValue:
    """Multiply by `matrix` along each of the first two axes: M X Mᵀ, for every tile X."""
    for axis in ("d0", "d1"):
        loops = {f"d{n}": extent for n, extent in enumerate(shape_of(source))}
        source = emit(before, TransformOp.get(source, loops | {axis: len(matrix)}, axis, matrix))
    return source


def matrices(tile: int) -> tuple[Matrix, Matrix, Matrix]:
    """Bᵀ, G and Aᵀ of F(tile, 3), for a `tile` of 2 or 4."""
    points = {2: [0, 1, -1], 4: [0, 3 / 2, -3 / 2, 2 / 3, -2 / 3]}[tile]

    def powers(count: int) -> np.ndarray:
        at_infinity = np.eye(count)[-1]
        return np.vstack([np.vander(points, count, increasing=True), at_infinity])

    data = np.linalg.inv(powers(tile + 2)).T
    return data.round(12).tolist(), powers(3).tolist(), powers(tile).T.tolist()


def winograd(op: ConvolutionOp, tile: int) -> SSAValue:
    """Insert stage ops before `op` that compute its result, and return that."""
    data, filter_, output = matrices(tile)
    rows, columns = op.geometry.axes
    batch, height, width, filters = shape_of(op.result)
    h, w, n, y, x, c, f = map(Index.of, "hwnyxcf")
    grid = {"n": batch, "y": ceil(height / tile), "x": ceil(width / tile)}
    loops, channels = {"h": tile + 2, "w": tile + 2, **grid}, {"c": op.geometry.channels}

    cell = [n, y * tile + h - rows.before, x * tile + w - columns.before, c]
    patches = emit(op, WindowOp.get(Read(op.image, cell), loops | channels))
    reads = [
        Read(transform_tiles(op, patches, data), [h, w, n, y, x, c]),
        Read(transform_tiles(op, op.filter, filter_), [h, w, c, f]),
    ]
    sums = emit(op, ContractOp.get(reads, loops | {"f": filters}, channels, f32))
    untiled = Read(
        transform_tiles(op, sums, output), [h % tile, w % tile, n, h // tile, w // tile, f]
    )
    return emit(op, WindowOp.get(untiled, dict(zip("nhwf", shape_of(op.result)))))


@dataclass(frozen=True)
class MyWinograd(ModulePass):
    """Rewrite each 3x3 convolution into tiles of `tile` x `tile` outputs."""

    name = "my-winograd"

    tile: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [winograd(convolution, self.tile)])
