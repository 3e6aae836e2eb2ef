"""A convolution that reads its image through a table of pixel numbers. See indirect.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32, i32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.ir import ContractOp, ConvolutionOp, Index, Read, array_op, emit, replace, shape_of


def pixel_numbers(op: ConvolutionOp) -> NDArray[Any]:
    """`table[n, oh, ow, kh, kw]`: the number of the pixel under that tap, or -1 for padding."""
    rows, columns = op.geometry.axes
    n, oh, ow, kh, kw = np.indices((*shape_of(op.result)[:3], rows.kernel, columns.kernel))
    y = oh * rows.stride + kh * rows.dilation - rows.before
    x = ow * columns.stride + kw * columns.dilation - columns.before
    is_inside = (y >= 0) & (y < rows.size) & (x >= 0) & (x < columns.size)
    return np.where(is_inside, (n * rows.size + y) * columns.size + x, -1)


def indirect(op: ConvolutionOp, tables: dict[Any, SSAValue]) -> SSAValue:
    """Insert ops before `op` that compute its result, and return that.

    `tables` starts empty, and is the same dict for all the convolutions of a function.
    """
    numbers = pixel_numbers(op)
    if (key := (numbers.shape, numbers.tobytes())) not in tables:
        tables[key] = emit(op, array_op(numbers, i32))
    loops: dict[str, int] = dict(zip(("n", "oh", "ow", "f"), shape_of(op.result)))
    summed: dict[str, int] = dict(zip(("kh", "kw", "c"), shape_of(op.filter)))
    n, oh, ow, f, kh, kw, c = map(Index.of, [*loops, *summed])
    reads = [
        Read(op.image, [c]),
        Read(op.filter, [kh, kw, c, f]),
        Read(tables[key], [n, oh, ow, kh, kw]),
    ]
    return emit(op, ContractOp.get(reads, loops, summed, f32))


@dataclass(frozen=True)
class MyIndirect(ModulePass):
    """Rewrite each convolution into one contraction through a constant table."""

    name = "my-indirect"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables: dict[Any, SSAValue] = {}
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [indirect(convolution, tables)])
