"""A new op, `course.scale`, and three patterns that rewrite it. See rewrite.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ModuleOp,
    TensorType,
    UnregisteredOp,
    f32,
)
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure

from convopt.ir import (
    ContractOp,
    ConvolutionOp,
    Error,
    Index,
    Read,
    array_op,
    constant_array,
    shape_of,
)


@irdl_op_definition
class ScaleOp(IRDLOperation):
    """`result[n, h, w, c] = image[n, h, w, c] * factors[c]`"""

    name = "course.scale"

    # Your code goes here: two operands, a result and a trait.

    def verify_(self) -> None:
        # Your code goes here.
        raise NotImplementedError("ScaleOp.verify_ is not written yet; see rewrite.md")


def has_epilogue(op: ConvolutionOp) -> bool:
    """Whether the convolution goes on to do something with its sums, such as a ReLU."""
    return len(op.epilogue.block.ops) > 1


class MergeScales(RewritePattern):
    """scale(scale(x, a), b) -> scale(x, a * b)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        # Your code goes here. Until then, this changes nothing.
        return


class FoldIntoFilter(RewritePattern):
    """scale(convolution(x, w), a) -> convolution(x, w * a)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        # Your code goes here. Until then, this changes nothing.
        return


class LowerScale(RewritePattern):
    """scale(x, a) -> a stage op that multiplies"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        # Your code goes here.
        raise NotImplementedError("LowerScale is not written yet; see rewrite.md")


def adopt_scales(module: ModuleOp) -> None:
    """The parser ran before this file could tell it of `ScaleOp`, and left stand-ins."""
    if not ScaleOp.get_irdl_definition().operands:
        raise NotImplementedError("ScaleOp is not written yet; see rewrite.md")
    for old in [op for op in module.walk() if isinstance(op, UnregisteredOp)]:
        new = ScaleOp.create(operands=old.operands, result_types=old.result_types)
        new.location = old.location
        Rewriter.replace_op(old, new)
        new.verify_()


@dataclass(frozen=True)
class MyRewrite(ModulePass):
    """Verify each `course.scale`, get rid of as many as possible, and lower the rest."""

    name = "my-rewrite"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        adopt_scales(op)
        savings = GreedyRewritePatternApplier([MergeScales(), FoldIntoFilter()])
        PatternRewriteWalker(savings).rewrite_module(op)
        PatternRewriteWalker(LowerScale()).rewrite_module(op)
