"""Winograd's F(m, 3) along both axes. See winograd.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("matrices is not written yet; see winograd.md")


def winograd(op: ConvolutionOp, tile: int) -> SSAValue:
    """Insert stage ops before `op` that compute its result, and return that."""
    # Your code goes here.
    raise NotImplementedError("winograd is not written yet; see winograd.md")


@dataclass(frozen=True)
class MyWinograd(ModulePass):
    """Rewrite each 3x3 convolution into tiles of `tile` x `tile` outputs."""

    name = "my-winograd"

    tile: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [winograd(convolution, self.tile)])
