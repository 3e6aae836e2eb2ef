"""`conv-half-weights`: store the constant f32 filters of a model as f16.

    %w = arith.constant ... : tensor<64x3x7x7xf32>   ->   ... : tensor<64x3x7x7xf16>

The activations and the sums stay f32. This loses digits, so it is in no pipeline unless asked for.
It goes just before `conv-select-algorithm`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, UnitAttr, f16, f32
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import HALF_WEIGHTS
from convopt.dialects.constants import constant_elements, from_array, to_array
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import element_of
from convopt.errors import Error
from convopt.ir.editing import emit, erase
from convopt.lowering.planning.selection import given_name, layer_names

_LIMITS = np.finfo(np.float16)


def _can_halve(op: ConvolutionOp) -> bool:
    return constant_elements(op.filter) is not None and element_of(op.filter) in (f16, f32)


def _halved(op: ConvolutionOp, name: str) -> SSAValue:
    elements, constant = constant_elements(op.filter), op.filter.owner
    assert elements is not None and isinstance(constant, Operation)
    weights = to_array(elements)
    largest = np.abs(weights).max(where=np.isfinite(weights), initial=0)
    if largest > _LIMITS.max or 0 < largest < _LIMITS.smallest_normal:
        raise Error(
            f"the weights of '{name}' do not fit f16: the largest is {largest:g}, and f16 holds "
            f"{_LIMITS.smallest_normal:g} to {_LIMITS.max:g} with all its digits",
            op,
            ["name the other layers to leave this one in f32"],
        )
    value = emit(constant, arith.ConstantOp(from_array(weights.astype(np.float16), f16)))
    value.name_hint = op.filter.name_hint
    return value


def _named(names: dict[ConvolutionOp, str], wanted: Sequence[str]) -> list[ConvolutionOp]:
    chosen: list[ConvolutionOp] = []
    # Two layers that share a kernel go by both names.
    pairs = {
        f"{names[first]}+{own}": [first, op]
        for op, own in names.items()
        if isinstance(first := op.image.owner, ConvolutionOp)
    }
    for name in wanted:
        # The convolutions that one op was split into all go by its name.
        found = [op for op, own in names.items() if name in (own, given_name(op))]
        if not (found := found or pairs.get(name)):
            known = ", ".join(names.values()) or "none"
            raise Error(f"'{name}' is no layer with weights; those are {known}")
        if not all(map(_can_halve, found)):
            raise Error(f"the filter of '{name}' is no f32 constant, so it cannot be f16", found[0])
        chosen += found
    return chosen


@dataclass(frozen=True)
class ConvHalfWeights(ModulePass):
    """Round the constant f32 filters of all layers, or of the named `layers`, to f16."""

    name = "conv-half-weights"

    layers: tuple[str, ...] | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names = layer_names(op)
        if self.layers is not None:
            chosen = _named(names, self.layers)
        elif not (chosen := list(filter(_can_halve, names))):
            raise Error("no layer has a constant f32 filter to store as f16", op)
        halves: dict[SSAValue, SSAValue] = {}
        for layer in chosen:
            layer.attributes[HALF_WEIGHTS] = UnitAttr()
            if element_of(old := layer.filter) == f16:
                continue
            if old not in halves:
                halves[old] = _halved(layer, names[layer])
            layer.operands[1] = halves[old]
            if old.first_use is None and isinstance(old.owner, Operation):
                erase(old.owner)
