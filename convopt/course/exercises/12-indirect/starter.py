"""A convolution that reads its image through a table of pixel numbers. See indirect.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("pixel_numbers is not written yet; see indirect.md")


def indirect(op: ConvolutionOp, tables: dict[Any, SSAValue]) -> SSAValue:
    """Insert ops before `op` that compute its result, and return that.

    `tables` starts empty, and is the same dict for all the convolutions of a function.
    """
    # Your code goes here.
    raise NotImplementedError("indirect is not written yet; see indirect.md")


@dataclass(frozen=True)
class MyIndirect(ModulePass):
    """Rewrite each convolution into one contraction through a constant table."""

    name = "my-indirect"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables: dict[Any, SSAValue] = {}
        for convolution in [inner for inner in op.walk() if isinstance(inner, ConvolutionOp)]:
            replace(convolution, [indirect(convolution, tables)])
