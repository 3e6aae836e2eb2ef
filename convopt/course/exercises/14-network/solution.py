"""A compiler for small networks, in three passes. See network.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import MemRefType, ModuleOp, VectorType, f32
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import Rewriter

from convopt.dialects.memref import GlobalOp
from convopt.ir import (
    Condition,
    ConvolutionOp,
    ElementwiseOp,
    ForOp,
    Geometry,
    Index,
    LoadOp,
    Read,
    ReduceOp,
    StoreOp,
    affine,
    allocate,
    array_op,
    clone,
    constant_array,
    emit,
    entry_function,
    guard,
    insert_before,
    loops_in,
    name_of,
    nest,
    number_op,
    replace,
    shape_of,
)

LANES = 8

# Tools. They are ready to use.


def numbers(constant: SSAValue) -> NDArray[Any]:
    """A filter, a bias, or a norm's scale or shift. In these networks, all are constants."""
    return cast(NDArray[Any], constant_array(constant))


def is_relu(op: ElementwiseOp) -> bool:
    """If not, `op` is a norm, and its operands are the image, the scale and the shift."""
    return len(op.operands) == 1


def has_relu(op: ConvolutionOp) -> bool:
    return any(isinstance(inner, arith.MaximumfOp) for inner in op.epilogue.ops)


def bias_of(op: ConvolutionOp) -> NDArray[Any]:
    return numbers(op.extras[0]) if op.extras else np.zeros(shape_of(op.result)[-1])


def layer_like(
    op: ConvolutionOp, weights: NDArray[Any], bias: NDArray[Any], relu: bool
) -> list[Operation]:
    """Two constants and a convolution with the image and the geometry of `op`, not yet inserted."""
    filter_, addend = array_op(weights, f32), array_op(bias, f32)
    extras, activation = [Read(addend.result, [Index.of("c")])], "relu" if relu else ""
    layer = ConvolutionOp.get(op.image, filter_.result, op.settings, extras, activation)
    return [filter_, addend, layer]


def open_loops(before: Operation, **extents: int) -> tuple[Operation, list[Index]]:
    """Insert a nest. Returns the end of its innermost body, and the counters."""
    loops = [ForOp.get(name, [0], [extent]) for name, extent in extents.items()]
    return nest(loops, before), [Index.of(loop.iv) for loop in loops]


def run_code(end: Operation, code: Region, arguments: Sequence[SSAValue]) -> SSAValue:
    """Insert a copy of scalar code before `end`, and return the value that it yields."""
    values: dict[SSAValue, SSAValue] = dict(zip(code.block.args, arguments, strict=True))
    *statements, last = code.ops
    insert_before(end, *(clone(statement, values) for statement in statements))
    return values[last.operands[0]]


def broadcast(scalar: SSAValue, width: int) -> Operation:
    """A vector with `scalar` in each lane."""
    return vector.BroadcastOp(scalar, VectorType(f32, [width]))


# Step 1: lowering. Each function inserts loops before `op` that fill the memref `out`.


def lower_elementwise(op: ElementwiseOp, out: SSAValue) -> None:
    end, at = open_loops(op, **dict(zip("nhwc", shape_of(out))))
    image, *per_channel = op.operands
    loads = [affine.load(image, at), *(affine.load(other, at[-1:]) for other in per_channel)]
    value = run_code(end, op.body, [emit(end, load) for load in loads])
    insert_before(end, affine.store(value, out, at))


def lower_pool(op: ReduceOp, out: SSAValue) -> None:
    end, (n, h, w, c) = open_loops(op, **dict(zip("nhwc", shape_of(out))))
    cells = [[n, 2 * h + i, 2 * w + j, c] for i in range(2) for j in range(2)]
    largest, *others = (emit(end, affine.load(op.operands[0], cell)) for cell in cells)
    for other in others:
        largest = emit(end, arith.MaximumfOp(largest, other))
    insert_before(end, affine.store(largest, out, [n, h, w, c]))


def lower_convolution(op: ConvolutionOp, geometry: Geometry, out: SSAValue) -> None:
    rows, columns = geometry.axes
    batch, height, width, filters = shape_of(out)
    pixel_end, (n, oh, ow) = open_loops(op, n=batch, oh=height, ow=width)

    end, (f,) = open_loops(pixel_end, f=filters)
    insert_before(end, affine.store(emit(end, number_op(0, f32)), out, [n, oh, ow, f]))

    end, (kh, kw) = open_loops(pixel_end, kh=rows.kernel, kw=columns.kernel)
    y = oh * rows.stride + kh * rows.dilation - rows.before
    x = ow * columns.stride + kw * columns.dilation - columns.before
    if any(axis.before or axis.after for axis in geometry.axes):
        end = guard([*map(Condition, [y, rows.size - 1 - y, x, columns.size - 1 - x])], [], end)
    end, (c, f) = open_loops(end, c=shape_of(op.filter)[2], f=filters)
    pixel = emit(end, affine.load(op.image, [n, y, x, c]))
    product = emit(end, arith.MulfOp(pixel, emit(end, affine.load(op.filter, [kh, kw, c, f]))))
    total = emit(end, arith.AddfOp(emit(end, affine.load(out, [n, oh, ow, f])), product))
    insert_before(end, affine.store(total, out, [n, oh, ow, f]))

    end, (f,) = open_loops(pixel_end, f=filters)
    loads = [affine.load(out, [n, oh, ow, f]), *(affine.load(bias, [f]) for bias in op.extras)]
    value = run_code(end, op.epilogue, [emit(end, load) for load in loads])
    insert_before(end, affine.store(value, out, [n, oh, ow, f]))


# Step 2: folding, which runs before lowering.


class FoldIntoConvolution(RewritePattern):
    """Make a norm or a ReLU a part of the convolution before it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ElementwiseOp, rewriter: PatternRewriter) -> None:
        if not isinstance(layer := op.operands[0].owner, ConvolutionOp):
            return
        weights, bias = numbers(layer.filter), bias_of(layer)
        if is_relu(op):
            rewriter.replace(op, layer_like(layer, weights, bias, relu=True))
        elif not has_relu(layer):
            scale, shift = map(numbers, op.operands[1:])
            rewriter.replace(op, layer_like(layer, weights * scale, bias * scale + shift, False))


# Step 3: vectorizing, which runs after lowering.


def vectorize(loop: ForOp, width: int) -> None:
    """`loop` is an innermost loop of your own lowering."""
    count = loop.upper[0].constant
    if not (whole := count - count % width):
        return
    insert_before(loop, wide := ForOp.get(f"{name_of(loop)}_wide", [0], [whole], width))
    end = wide.terminator
    vectors: dict[SSAValue, SSAValue] = {}
    for op in loop.statements:
        if isinstance(op, LoadOp | StoreOp):
            at = [index.substitute({loop.iv: Index.of(wide.iv)}) for index in op.get_indices()]
            if isinstance(op, StoreOp):
                insert_before(end, affine.store(vectors[op.value], op.buffer, at))
            elif at[-1].slope(wide.iv):
                vectors[op.result] = emit(end, affine.load(op.buffer, at, width))
            else:
                scalar = emit(end, affine.load(op.buffer, at))
                vectors[op.result] = emit(end, broadcast(scalar, width))
        elif isinstance(op, arith.ConstantOp):
            vectors[op.result] = emit(end, broadcast(emit(end, clone(op, {})), width))
        elif isinstance(op, arith.MulfOp | arith.AddfOp | arith.MaximumfOp):
            vectors[op.result] = emit(end, type(op)(vectors[op.lhs], vectors[op.rhs]))
    loop.set_bounds([whole], [count])


# The passes. They are ready to use.


@dataclass(frozen=True)
class MyFold(ModulePass):
    """Apply the pattern wherever it matches, and erase the ops that are then unused."""

    name = "my-fold"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        patterns = GreedyRewritePatternApplier([FoldIntoConvolution()])
        PatternRewriteWalker(patterns).rewrite_module(op)


@dataclass(frozen=True)
class MyLower(ModulePass):
    """Give each tensor a memref, and turn each layer into loops."""

    name = "my-lower"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = entry_function(op)
        *steps, end = function.body.ops
        geometries = {step: step.geometry for step in steps if isinstance(step, ConvolutionOp)}
        for argument in function.args:
            Rewriter.replace_value_with_new_type(argument, MemRefType(f32, shape_of(argument)))
        for number, step in enumerate(steps):
            shape = shape_of(step.results[0])
            if isinstance(step, arith.ConstantOp):
                name = f"weights{number}"
                insert_before(function, GlobalOp.of_constant(name, cast(Any, step.value)))
                out = emit(step, memref.GetGlobalOp(name, MemRefType(f32, shape)))
                out.name_hint = name
            else:
                is_scratch = step.results[0] not in end.operands
                out = emit(step, allocate(f"layer{number}", shape, f32, on_stack=is_scratch))
            if isinstance(step, ConvolutionOp):
                lower_convolution(step, geometries[step], out)
            elif isinstance(step, ElementwiseOp):
                lower_elementwise(step, out)
            elif isinstance(step, ReduceOp):
                lower_pool(step, out)
            replace(step, [out])
        function.update_function_type()


@dataclass(frozen=True)
class MyNetwork(ModulePass):
    """The whole compiler: fold, lower, and vectorize each innermost loop."""

    name = "my-network"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        MyFold().apply(ctx, op)
        MyLower().apply(ctx, op)
        for loop in [loop for loop in loops_in(op) if loops_in(loop) == [loop]]:
            vectorize(loop, LANES)
