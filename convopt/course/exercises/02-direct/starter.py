"""From `conv.convolution` to affine loops. See direct.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType, ModuleOp, f32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from convopt.ir import (
    Condition,
    ConvolutionOp,
    ForOp,
    Geometry,
    Index,
    affine,
    allocate,
    emit,
    entry_function,
    guard,
    insert_before,
    nest,
    number_op,
    replace,
    shape_of,
)


def write_loops(op: ConvolutionOp, geometry: Geometry, out: SSAValue) -> None:
    """Insert loops before `op` that fill the memref `out` from `op.image` and `op.filter`."""
    # Your code goes here.
    raise NotImplementedError("write_loops is not written yet; see direct.md")


@dataclass(frozen=True)
class MyDirect(ModulePass):
    """Turn the function's tensors into memrefs, and its convolution into loops."""

    name = "my-direct"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        (convolution,) = (inner for inner in op.walk() if isinstance(inner, ConvolutionOp))
        geometry = convolution.geometry
        for argument in function.args:
            Rewriter.replace_value_with_new_type(argument, MemRefType(f32, shape_of(argument)))
        out = emit(convolution, allocate("out", shape_of(convolution.result), f32))
        write_loops(convolution, geometry, out)
        replace(convolution, [out])
        function.update_function_type()
