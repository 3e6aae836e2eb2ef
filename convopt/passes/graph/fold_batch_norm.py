"""`conv-fold-batch-norm`: move a constant scale and shift per channel into the filter and bias.

    %a = conv.convolution %x, %w bias(%b)             %y = conv.convolution %x, (%w * %s)
    %y = conv.elementwise %a[..], %s[c], %t[c]   ->        bias(%b * %s + %t)
         { a * s + t }

A convolution is linear in its filter, so only the rounding changes. The new constants are computed
in float64, and the old ones are left to whatever else reads them.

For the same reason, a sum of branches is one convolution. In a block of RepVGG or FastViT, a 1x1
layer and a batch norm of the same input go into the centre of the 3x3 filter. In ResNet, the last
1x1 layer of a block and its projection shortcut become one layer on both inputs side by side.

The scalar code is evaluated symbolically, so `x * s + t` and `(x - mean) / sqrt(variance)` both
fold, and an activation after them stays. A convolution is left alone if its result has another use,
if its filter is narrower than the accumulator, or if a new constant is not finite.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.nesting import users
from convopt.dialects.constants import from_array
from convopt.dialects.conv import ConvolutionOp, ElementwiseOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.ir.editing import emit, erase, erase_if_unused, replace
from convopt.passes.graph.branches import Branches, has_foldable_filter
from convopt.passes.graph.linear import Array, Linear, is_only_yielded


def fold_batch_norm(op: ConvolutionOp) -> ConvolutionOp | None:
    """The convolution that replaces `op`; None if no scale or shift can be folded into it."""
    reader, *others = users(op.result) or [None]
    if others or not isinstance(reader, ElementwiseOp) or not has_foldable_filter(op):
        return None
    for branches in (Branches(op), Branches(op, most=1)):
        found = branches.linear_start(reader)
        if found is None or found[0] in reader.body.block.args:
            continue
        value, linear = found
        filter_ = branches.filter(linear)
        shift = np.broadcast_to(linear.shift, op.geometry.filters).astype(filter_.dtype)
        # An infinite scale gives infinities, but in the filter it would give NaN.
        if np.isfinite(filter_).all() and np.isfinite(shift).all():
            folded = _with_constants(branches, linear, filter_, shift, reader)
            _skip_to(reader, value, op.result, folded.result)
            return folded
    return None


def _with_constants(
    branches: Branches, linear: Linear, filter_: Array, bias: Array, before: Operation
) -> ConvolutionOp:
    op = branches.main

    def constant(array: Array, name: str | None) -> SSAValue:
        value = emit(before, arith.ConstantOp(from_array(array, op.accumulator)))
        value.name_hint = name
        return value

    image = branches.input(linear, before)
    weights = constant(filter_, op.filter.name_hint)
    extras = [Read(constant(bias, "bias"), [Index.of("c")])]
    folded = ConvolutionOp.get(image, weights, op.settings, extras, result=op.result.type)
    folded.attributes.update(op.attributes)
    emit(before, folded).name_hint, folded.location = op.result.name_hint, op.location
    return folded


def _skip_to(reader: ElementwiseOp, value: SSAValue, old: SSAValue, new: SSAValue) -> None:
    """Drop the code that leads from the tensor `old` to `value`, which `new` holds."""
    if is_only_yielded(value):
        return _replace(reader, new)
    code, position = reader.body.block, list(reader.operands).index(old)
    value.replace_all_uses_with(code.args[position])
    reader.operands[position] = new
    erase_if_unused(old)
    for op in reversed(list(code.ops)):
        if op.results and op.results[0].first_use is None:
            erase(op)
    reads = [read for read, argument in zip(reader.reads, code.args) if argument.first_use]
    for argument in [argument for argument in code.args if argument.first_use is None]:
        code.erase_arg(argument)
    rest = ElementwiseOp.get(reads, reader.loops, reader.detach_region(0), reader.result.type)
    rest.attributes.update(reader.attributes)
    rest.result.name_hint = reader.result.name_hint
    _replace(reader, emit(reader, rest))


def _replace(op: Operation, value: SSAValue) -> None:
    operands = list(op.operands)
    replace(op, [value])
    for operand in operands:
        erase_if_unused(operand)


@dataclass(frozen=True)
class ConvFoldBatchNorm(ModulePass):
    """Fold constant scales and shifts per channel, and parallel branches, into a convolution."""

    name = "conv-fold-batch-norm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pending = [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]
        with np.errstate(all="ignore"):
            while pending:
                if (last := pending.pop()).parent and (folded := fold_batch_norm(last)):
                    pending.append(folded)
