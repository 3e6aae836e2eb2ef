"""`conv-expand-gradients`: gradient ops become convolutions and stages.

No later pass knows of gradients. They get the algorithms and schedules of any layer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.dialects import conv
from convopt.dialects.names import walk
from convopt.frontend.signless import make_signless
from convopt.ir.editing import block_of, replace
from convopt.lowering.fold import fold_constants
from convopt.lowering.gradients.epilogue import activation_gradient, bias_gradient
from convopt.lowering.gradients.expansion import Expansion
from convopt.lowering.gradients.filter import filter_gradient
from convopt.lowering.gradients.input import input_gradient

_RULES: dict[type, Callable[[Any, Expansion], SSAValue]] = {
    conv.InputGradientOp: input_gradient,
    conv.FilterGradientOp: filter_gradient,
    conv.BiasGradientOp: bias_gradient,
    conv.ActivationGradientOp: activation_gradient,
}


@dataclass(frozen=True)
class ConvExpandGradients(ModulePass):
    """Rewrite the gradient ops into conv.convolution and stage ops."""

    name = "conv-expand-gradients"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        make_signless(op)  # Each pass that lowers conv ops starts with this one.
        gradients = [inner for inner in walk(op) if type(inner) in _RULES]
        blocks = dict.fromkeys(map(block_of, gradients))
        for gradient in gradients:
            result = _RULES[type(gradient)](gradient, Expansion(gradient))
            result.name_hint = gradient.results[0].name_hint
            replace(gradient, [result])
        for block in blocks:
            fold_constants(block)  # A constant filter is still one after it has been turned round.
