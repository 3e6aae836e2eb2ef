"""The gradients of what follows a convolution: the bias and the activation."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Block, Region, SSAValue

from convopt.dialects.constants import number_op
from convopt.dialects.conv import (
    ActivationGradientOp,
    BiasGradientOp,
    ElementwiseOp,
    ReduceOp,
    YieldOp,
)
from convopt.dialects.conv.scalar import ACTIVATIONS, append
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.lowering.gradients.expansion import Expansion


def bias_gradient(op: BiasGradientOp, expansion: Expansion) -> SSAValue:
    """One axis at a time, the outermost first: sums stay short, and vectors run along memory."""
    layout, sums = op.layout, op.gradient
    loops = dict(zip([*layout.order, "lane"], shape_of(sums)))
    total = f64 if f64 in (element_of(sums), element_of(op.result)) else f32
    for letter in layout.order.replace("c", ""):
        read, reduced = Read(sums, list(map(Index.of, loops))), {letter: loops.pop(letter)}
        reduction = ReduceOp.get(read, loops, reduced, "add")
        reduction.result._type = tensor_of(total, loops.values())
        sums = expansion.emit(letter, reduction)
    if layout.block:
        c, (channels,) = Index.of("c"), shape_of(op.result)
        read = Read(sums, [c // layout.block, c % layout.block])
        sums = expansion.window("unblocked", read, {"c": channels})
    return expansion.rounded(sums)


def activation_gradient(op: ActivationGradientOp, expansion: Expansion) -> SSAValue:
    """Zero where the output is at a limit, and NaN where the output is."""
    element = element_of(op.result)
    block = Block(arg_types=[element, element])
    gradient, output = block.args
    gradient.name_hint, output.name_hint = "gradient", "output"
    is_nan = append(block, arith.CmpfOp(output, output, "uno"))
    value = append(block, arith.SelectOp(is_nan, output, gradient))
    zero = append(block, number_op(0, element))
    for kind, number in ACTIVATIONS[op.activation.data]:
        limit = append(block, number_op(number, element)) if number else zero
        is_clamped = append(block, arith.CmpfOp(output, limit, "ole" if kind == "max" else "oge"))
        value = append(block, arith.SelectOp(is_clamped, zero, value))
    block.add_op(YieldOp(value))
    loops = {f"d{axis}": extent for axis, extent in enumerate(shape_of(op.result))}
    reads = [Read(operand, list(map(Index.of, loops))) for operand in op.operands]
    return expansion.emit("masked", ElementwiseOp.get(reads, loops, Region(block), op.result.type))
