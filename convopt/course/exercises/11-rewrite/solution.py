"""A new op, `course.scale`, and three patterns that rewrite it. See rewrite.md."""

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

    image = operand_def(TensorType)
    factors = operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        image, factors = shape_of(self.image), shape_of(self.factors)
        if len(image) != 4:
            raise Error(f"the image needs 4 axes, but has {len(image)}", self)
        if factors != image[-1:]:
            raise Error(f"{image[-1]} channels cannot be scaled by a {self.factors.type}", self)
        if self.result.type != self.image.type:
            raise Error(f"the result should be a {self.image.type}", self)


def has_epilogue(op: ConvolutionOp) -> bool:
    """Whether the convolution goes on to do something with its sums, such as a ReLU."""
    return len(op.epilogue.block.ops) > 1


class MergeScales(RewritePattern):
    """scale(scale(x, a), b) -> scale(x, a * b)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        if not isinstance(inner := op.image.owner, ScaleOp):
            return
        first, second = constant_array(inner.factors), constant_array(op.factors)
        if first is None or second is None:
            return
        both = rewriter.insert(array_op(first * second, f32)).result
        rewriter.replace(op, ScaleOp(operands=[inner.image, both], result_types=[op.result.type]))


class FoldIntoFilter(RewritePattern):
    """scale(convolution(x, w), a) -> convolution(x, w * a)"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        if not isinstance(layer := op.image.owner, ConvolutionOp) or has_epilogue(layer):
            return
        # Another reader would keep the old convolution alive, and the work would double.
        if not layer.result.has_one_use():
            return
        weights, factors = constant_array(layer.filter), constant_array(op.factors)
        if weights is None or factors is None:
            return
        scaled = rewriter.insert(array_op(weights * factors, f32)).result
        rewriter.replace(op, ConvolutionOp.get(layer.image, scaled, layer.settings))


class LowerScale(RewritePattern):
    """scale(x, a) -> a stage op that multiplies"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScaleOp, rewriter: PatternRewriter) -> None:
        n, h, w, c = map(Index.of, "nhwc")
        reads = [Read(op.image, [n, h, w, c]), Read(op.factors, [c])]
        rewriter.replace(op, ContractOp.get(reads, dict(zip("nhwc", shape_of(op.image))), {}, f32))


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
