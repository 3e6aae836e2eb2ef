"""From `conv.convolution` to affine loops. See direct.md."""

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
    rows, columns = geometry.axes
    zero = emit(op, number_op(0, f32))
    outer = [
        ForOp.get(name, [0], [extent])
        for name, extent in zip(("n", "oh", "ow", "f"), shape_of(out))
    ]
    end = nest(outer, op)
    n, oh, ow, f = (Index.of(loop.iv) for loop in outer)
    insert_before(end, affine.store(zero, out, [n, oh, ow, f]))

    inner = [
        ForOp.get(name, [0], [extent])
        for name, extent in zip(("kh", "kw", "c"), shape_of(op.filter))
    ]
    end = nest(inner, end)
    kh, kw, c = (Index.of(loop.iv) for loop in inner)
    y = oh * rows.stride + kh * rows.dilation - rows.before
    x = ow * columns.stride + kw * columns.dilation - columns.before
    if any(axis.before or axis.after for axis in geometry.axes):
        inside = [y, rows.size - 1 - y, x, columns.size - 1 - x]
        end = guard([Condition(constraint) for constraint in inside], [], end)
    pixel = emit(end, affine.load(op.image, [n, y, x, c]))
    weight = emit(end, affine.load(op.filter, [kh, kw, c, f]))
    total = emit(end, affine.load(out, [n, oh, ow, f]))
    total = emit(end, arith.AddfOp(total, emit(end, arith.MulfOp(pixel, weight))))
    insert_before(end, affine.store(total, out, [n, oh, ow, f]))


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
