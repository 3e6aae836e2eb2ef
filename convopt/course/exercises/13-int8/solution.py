"""A quantized convolution that multiplies bytes. See int8.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import ModuleOp, TensorType, f32, i8, i32
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import dce

from convopt.dialects.conv import YieldOp
from convopt.ir import (
    ContractOp,
    ConvolutionOp,
    ElementwiseOp,
    Index,
    Read,
    ReduceOp,
    WindowOp,
    array_op,
    constant_array,
    constant_number,
    element_of,
    emit,
    number_op,
    replace,
    shape_of,
)


@dataclass(frozen=True)
class Quantized:
    """A tensor of i8, whose element `q` stands for `scale * (q - zero_point)`."""

    tensor: SSAValue
    scale: float
    zero_point: int


def elementwise(
    before: Operation, reads: Sequence[Read], loops: dict[str, int], code: Callable[..., SSAValue]
) -> SSAValue:
    """Insert a stage op whose element is `code(end, one element of each read)`."""
    block = Block([end := YieldOp()], arg_types=[element_of(read.tensor) for read in reads])
    end.operands = [value := code(end, *block.args)]
    result = TensorType(value.type, loops.values())
    return emit(before, ElementwiseOp.get(reads, loops, Region(block), result))


def requantize(end: Operation, total: SSAValue, multiplier: float, zero_point: int) -> SSAValue:
    """Insert scalar ops before `end` that turn the i32 `total` into the output's i8."""
    value = emit(end, arith.SIToFPOp(total, f32))
    value = emit(end, arith.MulfOp(value, emit(end, number_op(multiplier, f32))))
    value = emit(end, math.RoundEvenOp(value))
    value = emit(end, arith.AddfOp(value, emit(end, number_op(zero_point, f32))))
    value = emit(end, arith.MaximumfOp(value, emit(end, number_op(-128, f32))))
    value = emit(end, arith.MinimumfOp(value, emit(end, number_op(127, f32))))
    return emit(end, arith.FPToSIOp(value, i8))


def convolve_bytes(
    op: ConvolutionOp, image: Quantized, filter_: Quantized, out: Quantized, weights: NDArray[Any]
) -> SSAValue:
    """Insert stage ops before `op` that compute `out.tensor`, and return that.

    `weights` holds the bytes of `filter_.tensor`. Of `op`, use only the geometry and the shapes.
    """
    rows, columns = op.geometry.axes
    loops: dict[str, int] = dict(zip(("n", "oh", "ow", "f"), shape_of(op.result)))
    summed: dict[str, int] = dict(zip(("kh", "kw", "c"), weights.shape))
    n, oh, ow, f, kh, kw, c = map(Index.of, [*loops, *summed])

    # The padding stands for a real 0, whose byte is the zero point.
    y = oh * rows.stride + kh * rows.dilation - rows.before
    x = ow * columns.stride + kw * columns.dilation - columns.before
    pixels = {name: loops[name] for name in ("n", "oh", "ow")}
    gather = WindowOp.get(Read(image.tensor, [n, y, x, c]), pixels | summed, fill=image.zero_point)
    windows = Read(emit(op, gather), [n, oh, ow, kh, kw, c])

    factors = [windows, Read(filter_.tensor, [kh, kw, c, f])]
    products = emit(op, ContractOp.get(factors, loops, summed, i32))
    centred = weights.astype(np.int32) - filter_.zero_point
    offsets = emit(op, array_op(-image.zero_point * centred.sum(axis=(0, 1, 2)), i32))
    reads = [Read(products, [n, oh, ow, f]), Read(offsets, [f])]
    if filter_.zero_point:
        sums = emit(op, ReduceOp.get(windows, pixels, summed, "add", i32))
        reads.append(Read(sums, [n, oh, ow]))

    def finish(end: Operation, product: SSAValue, offset: SSAValue, *sums: SSAValue) -> SSAValue:
        total = emit(end, arith.AddiOp(product, offset))
        for window_sum in sums:
            zero_point = emit(end, number_op(filter_.zero_point, i32))
            total = emit(end, arith.SubiOp(total, emit(end, arith.MuliOp(window_sum, zero_point))))
        return requantize(end, total, image.scale * filter_.scale / out.scale, out.zero_point)

    return elementwise(op, reads, loops, finish)


def described_by(op: Any, tensor: SSAValue) -> Quantized:
    """The code of an op that quantizes or dequantizes starts with the scale and the zero point."""
    scale, zero_point = (constant_number(first.result) or 0 for first in list(op.body.ops)[:2])
    return Quantized(tensor, scale, int(zero_point))


@dataclass(frozen=True)
class MyInt8(ModulePass):
    """Replace "dequantize, convolve in f32, quantize" by a convolution of bytes."""

    name = "my-int8"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        (convolution,) = (inner for inner in op.walk() if isinstance(inner, ConvolutionOp))
        *inputs, last = (inner for inner in op.walk() if isinstance(inner, ElementwiseOp))
        image, filter_ = (described_by(inner, inner.operands[0]) for inner in inputs)
        weights = cast(NDArray[Any], constant_array(filter_.tensor))
        out = described_by(last, last.result)
        replace(last, [convolve_bytes(convolution, image, filter_, out, weights)])
        dce(op)
