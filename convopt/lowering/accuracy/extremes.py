"""Which values may be extreme although the model's inputs are not.

`model/scan.py` looks at the inputs. But a model can make a NaN or a no-data value of its own:

    where(is_cloudy, -9999, image)        log(power)        image / weight        sqrt(image)
"""

from collections import defaultdict
from enum import Flag, auto
from math import isnan, prod

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements, constant_number, to_array
from convopt.dialects.conv import ContractOp, ConvolutionOp, ReduceOp, WindowOp
from convopt.dialects.types import is_float, shape_of
from convopt.lowering.accuracy.scalar_code import LOGARITHMS, has_scalar_code, scalar_arguments

_LEAST_NO_DATA = 999
_NAN_BELOW_ZERO = (*LOGARITHMS, "math.log1p", "math.sqrt", "math.rsqrt")
_KEEPING_SIGNS = ("addf", "subf", "mulf", "divf", "negf", "fma", "extf", "truncf", "sitofp")


class Holds(Flag):
    CONSTANTS = 0
    DATA = auto()
    """It differs from cell to cell, in a way that is not known until the call."""
    HUGE = auto()
    """`exp` makes this harmless, as it does the -1e9 that masks a softmax."""
    NAN = auto()
    SIGNS = auto()
    """It is an input, at most scaled and shifted. A no-data value of -1 is still negative there."""


def layers_with_extreme_inputs(block: Block, at_zero: dict[SSAValue, float]) -> set[Operation]:
    holds: dict[SSAValue, Holds] = defaultdict(lambda: Holds.CONSTANTS)
    for argument in block.args:  # A scalar or a vector is a parameter, such as a scale.
        if len(shape := shape_of(argument)) > 1 and prod(shape) > 1:
            holds[argument] = Holds.DATA | Holds.SIGNS
    layers: set[Operation] = set()

    def of_tensor(tensor: SSAValue) -> Holds:
        elements = constant_elements(tensor)
        if elements is None or not is_float(tensor) or np.isfinite(to_array(elements)).all():
            return holds[tensor]
        return Holds.NAN if np.isnan(to_array(elements)).any() else Holds.HUGE

    for op in (op for op in block.ops if op.dialect_name() == "conv"):
        result = Holds.CONSTANTS
        if isinstance(op, ConvolutionOp):
            total = of_tensor(op.image) & ~Holds.SIGNS | _as_filling(op.settings.pad_value)
            holds[op.epilogue.block.args[0]] = total
            layers.update([op] if total & ~Holds.DATA else [])
        if has_scalar_code(op):
            holds.update({element: of_tensor(tensor) for element, tensor in scalar_arguments(op)})
            *statements, end = op.regions[0].block.ops
            for statement in statements:
                holds[statement.results[0]] = _of_statement(statement, holds, at_zero)
            result = holds[end.operands[0]]
        else:
            for operand in op.operands:
                result |= holds[operand] if isinstance(op, ContractOp) else of_tensor(operand)
            if isinstance(op, WindowOp) and not _pads_a_max_pool(op):
                result |= _as_filling(op.fill_value)
        holds[op.results[0]] = result
    return layers


def _as_filling(number: float | None) -> Holds:
    if number is None or abs(number) < _LEAST_NO_DATA:
        return Holds.CONSTANTS
    return Holds.NAN if isnan(number) else Holds.HUGE


def _pads_a_max_pool(op: WindowOp) -> bool:
    return all(isinstance(user, ReduceOp) and user.kind.data != "add" for user in users(op.result))


def _needs_no_negatives(op: Operation) -> bool:
    if op.name == "math.powf":
        return (constant_number(op.operands[1]) or 0) % 1 != 0
    return op.name in _NAN_BELOW_ZERO


def _of_statement(
    op: Operation, holds: dict[SSAValue, Holds], at_zero: dict[SSAValue, float]
) -> Holds:
    result = Holds.CONSTANTS
    for operand in op.operands:
        result |= holds[operand]
        if isinstance(op, arith.SelectOp) and is_float(operand):
            result |= _as_filling(constant_number(operand))
    has_pole = op.name in (*LOGARITHMS, "arith.divf", "math.rsqrt")
    if has_pole and Holds.DATA in holds[op.operands[-1]] and at_zero[op.operands[-1]] == 0:
        result |= Holds.HUGE if op.name in LOGARITHMS else Holds.NAN
    if _needs_no_negatives(op) and Holds.SIGNS in holds[op.operands[0]]:
        result |= Holds.NAN
    varying = sum(Holds.DATA in holds[operand] for operand in op.operands)
    if varying > 1 or op.name.partition(".")[2] not in _KEEPING_SIGNS:
        result &= ~Holds.SIGNS
    if not is_float(op.results[0]):
        return result & Holds.DATA
    return result & ~Holds.HUGE if op.name == "math.exp" else result
