"""Computing at compile time what depends only on constants."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import is_division
from convopt.dialects import affine
from convopt.dialects.constants import constant_elements, from_array, number_op, to_array
from convopt.dialects.conv import ConcatOp, ElementwiseOp, WindowOp
from convopt.dialects.conv.stages import StageOp, has_sizes
from convopt.dialects.types import element_of, is_float, is_vector, shape_of
from convopt.errors import Error
from convopt.runtime.interpreter import evaluate
from convopt.runtime.interpreter.scalars import constant_value, semantics
from convopt.sizes import is_symbolic

Array = NDArray[Any]

_SMALL_TABLE = 1 << 16  # Integers this few are mostly subscripts, which are worth knowing.


def compute_scalar(op: Operation, operands: Sequence[Any]) -> Any:
    """The result of arithmetic on NumPy values; None for any other op, or if it fails."""
    if isinstance(op, affine.ComputeIndexOp):
        known = dict(zip(op.operands, operands))
        values = [np.int64(0) + index.evaluate(known.__getitem__) for index in op.get_indices()]
        return reduce(np.maximum if isinstance(op, affine.MaxOp) else np.minimum, values)
    if not is_arithmetic(op) or (is_division(op) and not np.all(operands[1])):
        return None
    try:
        with np.errstate(all="ignore"):
            return semantics(op)(*operands)
    except Error:
        return None  # The back end will say that it cannot run this op.


def is_arithmetic(op: Operation) -> bool:
    is_scalar = len(op.results) == 1 and not any(map(is_vector, (*op.operands, *op.results)))
    return is_scalar and op.dialect_name() in ("arith", "math")


def folded_scalar(op: Operation, operands: Sequence[SSAValue]) -> arith.ConstantOp | None:
    """The constant that `op` gives for `operands`, if those are constants."""
    constants = [v.owner for v in operands if isinstance(v.owner, arith.ConstantOp)]
    if not operands or len(constants) != len(operands) or shape_of(op.operands[0]):
        return None
    if not all(value.type == element_of(value) for value in (*operands, *op.results)):
        return None
    number = compute_scalar(op, list(map(constant_value, constants)))
    return None if number is None else number_op(number.item(), op.results[0].type)


def constant_array(value: SSAValue) -> Array | None:
    """The elements of a constant, or of one that has only been moved and has not grown by that."""
    if isinstance(op := value.owner, arith.ConstantOp):
        elements = constant_elements(value)
        return np.asarray(constant_value(op)) if elements is None else to_array(elements)
    return _evaluated(op) if is_constant(value) and isinstance(op, Operation) else None


def is_constant(value: SSAValue) -> bool:
    op = value.owner
    if isinstance(op, WindowOp | ConcatOp):
        return _is_worth_folding(op) and all(map(is_constant, op.operands))
    return isinstance(op, arith.ConstantOp)


def _is_worth_folding(op: Operation) -> bool:
    """A broadcast bias must stay a broadcast, so that a convolution can take it in."""
    size = prod(shape_of(result := op.results[0]))
    if is_symbolic(size) or (isinstance(op, StageOp) and _reads_by_sizes(op)):
        return False
    is_table = not is_float(result) and size <= _SMALL_TABLE
    return is_table or size <= sum(prod(shape_of(value)) for value in op.operands)


def _reads_by_sizes(op: StageOp) -> bool:
    shapes = (extent for value in op.operands for extent in shape_of(value))
    return is_symbolic(*shapes) or has_sizes((i for r in op.reads for i in r.subscripts), {})


def _evaluated(op: Operation) -> Array:
    arrays: list[Any] = list(map(constant_array, op.operands))
    return evaluate(op, arrays)


def as_constant(builder: Builder, value: SSAValue) -> SSAValue:
    """`value`, as an `arith.constant` if it is a constant that has only been moved."""
    if isinstance(value.owner, arith.ConstantOp) or (array := constant_array(value)) is None:
        return value
    return builder.insert(arith.ConstantOp(from_array(array, element_of(value)))).result


def insert_folded(builder: Builder, op: ElementwiseOp) -> SSAValue:
    """Insert `op`. If it reads only constants, return the constant that it computes."""
    builder.insert(op)
    may_fail = any(is_division(inner) and not _has_safe_divisor(op, inner) for inner in op.body.ops)
    if may_fail or not (op.operands and all(map(is_constant, op.operands))):
        return op.result
    if not _is_worth_folding(op):
        return op.result
    op.verify_()
    return builder.insert(
        arith.ConstantOp(from_array(_evaluated(op), element_of(op.result)))
    ).result


def _has_safe_divisor(op: ElementwiseOp, division: Operation) -> bool:
    divisor = division.operands[1]
    source = dict[SSAValue, SSAValue](zip(op.body.block.args, op.operands)).get(divisor, divisor)
    return (array := constant_array(source)) is not None and bool(array.all())
