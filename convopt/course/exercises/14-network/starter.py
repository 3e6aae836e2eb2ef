"""A compiler for small networks, in three passes. See network.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("lower_elementwise is not written yet; see network.md")


def lower_pool(op: ReduceOp, out: SSAValue) -> None:
    # Your code goes here.
    raise NotImplementedError("lower_pool is not written yet; see network.md")


def lower_convolution(op: ConvolutionOp, geometry: Geometry, out: SSAValue) -> None:
    # Your code goes here.
    raise NotImplementedError("lower_convolution is not written yet; see network.md")


# Step 2: folding, which runs before lowering.


class FoldIntoConvolution(RewritePattern):
    """Make a norm or a ReLU a part of the convolution before it."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ElementwiseOp, rewriter: PatternRewriter) -> None:
        # Your code goes here. Until then, this changes nothing.
        return


# Step 3: vectorizing, which runs after lowering.


def vectorize(loop: ForOp, width: int) -> None:
    """`loop` is an innermost loop of your own lowering."""
    # Your code goes here. Until then, this changes nothing.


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
