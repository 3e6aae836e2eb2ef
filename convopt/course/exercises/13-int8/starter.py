"""A quantized convolution that multiplies bytes. See int8.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("requantize is not written yet; see int8.md")


def convolve_bytes(
    op: ConvolutionOp, image: Quantized, filter_: Quantized, out: Quantized, weights: NDArray[Any]
) -> SSAValue:
    """Insert stage ops before `op` that compute `out.tensor`, and return that.

    `weights` holds the bytes of `filter_.tensor`. Of `op`, use only the geometry and the shapes.
    """
    # Your code goes here.
    raise NotImplementedError("convolve_bytes is not written yet; see int8.md")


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
