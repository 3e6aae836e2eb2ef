"""Which convolutions must add their products as the definition does.

Winograd's transforms mix a tile's inputs and separate them again. So where the definition gives
exactly zero, or exactly an integer, Winograd leaves a little noise. Most layers can bear that.
These cannot:

- A filter of one sign makes masks, averages and energies, which must not come out negative.
- A comparison, a logarithm, a root or a division turns the noise into a large error.
- A NaN or a no-data value that the model itself makes would spread over its whole tile.

The second kind is found in two sweeps. The first computes what each value is where all sums are
zero, which tells `1 / x` from the harmless `1 / (1 + exp(x))`. The second goes back from each steep
op to the sums that it would magnify.
"""

from collections import defaultdict
from enum import Flag, auto

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.calls import EXACT_OUTPUTS, port_names
from convopt.dialects.constants import constant_elements, constant_number, to_array
from convopt.dialects.conv import ContractOp, ConvolutionOp, RecurrenceOp, ReduceOp
from convopt.dialects.types import is_float
from convopt.lowering.accuracy.extremes import layers_with_extreme_inputs
from convopt.lowering.accuracy.jumps import makes_a_jump
from convopt.lowering.accuracy.scalar_code import (
    LOGARITHMS,
    has_scalar_code,
    scalar_arguments,
    values_at_zero,
)

_SMALL = 0.01  # From here on, a logarithm or a root magnifies an error at most a hundredfold.
_ROOTS = ("math.sqrt", "math.rsqrt", "math.cbrt", "math.powf")
_JUMPS = (
    *("math.floor", "math.ceil", "math.trunc", "math.copysign"),
    *("arith.fptosi", "arith.fptoui", "arith.remf"),
)
_ROUNDINGS = ("math.round", "math.roundeven")
_FIRST_ADDEND = {"arith.addf": 0, "arith.subf": 0, "math.fma": 2}


class Need(Flag):
    NOTHING = 0
    NO_NOISE = auto()
    """Passes back through element-wise code and copies."""
    ZEROS = auto()
    """Passes back through sums as well, for as long as a zero stays a zero."""


def layers_needing_plain_sums(block: Block) -> dict[ConvolutionOp, str]:
    """Each with the reason. Sums of integers are exact under every algorithm."""
    at_zero, reasons = values_at_zero(block), {}
    needs, exposed = _needs(block, at_zero), layers_with_extreme_inputs(block, at_zero)
    for op in block.ops:
        if isinstance(op, ConvolutionOp) and is_float(op.accumulator):
            if reason := _reason_in_filter(op):
                reasons[op] = reason
            elif needs[op.epilogue.block.args[0]]:
                reasons[op] = "a later op would magnify the noise that it leaves in zeros"
            elif op in exposed:
                reasons[op] = "it would spread a NaN or a no-data value that an earlier op may make"
    return reasons


def _reason_in_filter(op: ConvolutionOp) -> str:
    if (elements := constant_elements(op.filter)) is None:
        return ""
    weights = to_array(elements)
    least, greatest = weights.min(), weights.max()
    if not np.isfinite([least, greatest]).all():
        return "it would turn the filter's infinities into NaN"
    return "" if least < 0 < greatest else "the filter has one sign, which the results would lose"


def _needs(block: Block, at_zero: dict[SSAValue, float]) -> dict[SSAValue, Need]:
    needs: dict[SSAValue, Need] = defaultdict(lambda: Need.NOTHING)
    needs |= dict.fromkeys(_exact_results(block), Need.NO_NOISE | Need.ZEROS)
    for op in reversed(block.ops):
        # An argmax jumps only between results that are equal but for the noise.
        is_argmax = isinstance(op, RecurrenceOp) and not is_float(op.result)
        if op.dialect_name() != "conv" or is_argmax:
            continue
        need = needs[op.results[0]]
        if has_scalar_code(op):
            tensors = dict(scalar_arguments(op))
            *statements, end = op.regions[0].block.ops
            needs[end.operands[0]] |= need
            for statement in reversed(statements):
                passed = needs[statement.results[0]]
                if abs(at_zero[statement.results[0]]) >= _SMALL or _adds_bias(statement, tensors):
                    passed &= ~Need.ZEROS
                for position, operand in enumerate(statement.operands):
                    needs[operand] |= passed | _own_need(statement, position, at_zero[operand])
            for argument, tensor in tensors.items():
                needs[tensor] |= needs[argument]
            if isinstance(op, ConvolutionOp):
                needs[op.image] |= needs[op.epilogue.block.args[0]] & Need.ZEROS
        else:
            is_sum = isinstance(op, ReduceOp | ContractOp)
            for operand in op.operands:
                needs[operand] |= need & Need.ZEROS if is_sum else need
    return needs


def _exact_results(block: Block) -> list[SSAValue]:
    """A model that is cut into pieces may have its steep op in the next piece."""
    function, end = block.parent_op(), block.last_op
    if not isinstance(function, FuncOp) or not isinstance(end, ReturnOp):
        return []
    if not isinstance(listed := function.attributes.get(EXACT_OUTPUTS), ArrayAttr):
        return []
    results = zip(port_names(function)[1], end.operands)
    return [value for name, value in results if StringAttr(name) in listed]


def _adds_bias(op: Operation, tensors: dict[SSAValue, SSAValue]) -> bool:
    addends = op.operands[_FIRST_ADDEND[op.name] :] if op.name in _FIRST_ADDEND else ()
    constants = (constant_elements(tensors[value]) for value in addends if value in tensors)
    return any(elements is not None and to_array(elements).any() for elements in constants)


def _own_need(op: Operation, position: int, at_zero: float) -> Need:
    """What `op` itself asks of one operand."""
    everything, is_near_zero = Need.NO_NOISE | Need.ZEROS, abs(at_zero) < _SMALL
    if isinstance(op, arith.CmpfOp):
        return everything if makes_a_jump(op) else Need.NOTHING
    if op.name in _JUMPS:
        return Need.NOTHING if _is_rounded(op.operands[position]) else everything
    if op.name in LOGARITHMS and is_near_zero:
        return everything
    is_root = op.name in _ROOTS and position == 0 and not _is_polynomial(op)
    if (is_root or (op.name == "arith.divf" and position == 1)) and is_near_zero:
        # A norm adds an epsilon to its sum, and must not keep the layer before it from Winograd.
        return Need.NO_NOISE if at_zero else everything
    return Need.NOTHING


def _is_polynomial(op: Operation) -> bool:
    exponent = constant_number(op.operands[1]) if op.name == "math.powf" else None
    return exponent is not None and exponent >= 1 and exponent % 1 == 0


def _is_rounded(value: SSAValue) -> bool:
    """Quantisation rounds to the nearest integer, and may then shift and clamp."""
    while isinstance(op := value.owner, Operation) and op.operands:
        if op.name in _ROUNDINGS:
            return True
        if op.name not in ("arith.addf", "arith.maxnumf", "arith.minnumf"):
            break
        value = op.operands[0]
    return False
