"""Following one element through the scalar code of `conv` ops, and computing what it becomes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConcatOp, ConvolutionOp, ReduceOp, WindowOp
from convopt.dialects.types import dtype_of
from convopt.errors import Error
from convopt.runtime.interpreter.scalars import semantics

LOGARITHMS = ("math.log", "math.log2", "math.log10")


def has_scalar_code(op: Operation) -> bool:
    return op.dialect_name() == "conv" and bool(op.regions)


def scalar_arguments(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """Each argument of the op's scalar code, with the tensor that it is an element of."""
    arguments = op.regions[0].block.args
    if isinstance(op, ConvolutionOp):
        return zip(arguments[1:], op.extras)
    return zip(arguments, op.operands)


def evaluate(op: Operation, numbers: Sequence[float]) -> float:
    """The result of a scalar op on those operands. It is NaN if the op has none."""
    try:
        with np.errstate(all="ignore"):
            typed = zip(numbers, map(dtype_of, op.operands))
            operands: list[Any] = [np.array(number).astype(dtype)[()] for number, dtype in typed]
            return float(semantics(op)(*operands))
    except Error:
        return np.nan


def values_at_zero(block: Block) -> dict[SSAValue, float]:
    """What each value is where all sums, arguments and constant tensors are zero.

    An op with no finite result there, such as 1 / 0, counts as giving zero. A constant that is a
    factor has the value of its element nearest to zero.
    """
    values: dict[SSAValue, float] = defaultdict(float)
    for op in block.ops:
        if has_scalar_code(op):
            for argument, tensor in scalar_arguments(op):
                is_factor = all(use.operation.name == "arith.mulf" for use in argument.uses)
                values[argument] = values[tensor] or (_least_element(tensor) if is_factor else 0)
            *statements, end = op.regions[0].block.ops
            for statement in statements:
                result = evaluate(statement, [values[operand] for operand in statement.operands])
                values[statement.results[0]] = result if np.isfinite(result) else 0
            values[op.results[0]] = values[end.operands[0]]
        elif isinstance(op, WindowOp | ReduceOp | ConcatOp):
            values[op.results[0]] = min((values[operand] for operand in op.operands), key=abs)
    return values


def _least_element(tensor: SSAValue) -> float:
    if (elements := constant_elements(tensor)) is None:
        return 0
    array = to_array(elements)
    return float(array.flat[np.abs(array).argmin()])


def statement_of(value: SSAValue) -> Operation | None:
    """The scalar op that computes `value`, if one does."""
    if isinstance(op := value.owner, Operation) and (parent := op.parent_op()):
        return op if has_scalar_code(parent) else None
    return None


def origin(value: SSAValue) -> SSAValue:
    """Where an element comes from: a statement, a layer's sum, or a tensor with no scalar code."""
    owner = value.owner
    if isinstance(owner, Operation) and has_scalar_code(owner):
        *_, end = owner.regions[0].block.ops
        return origin(end.operands[0])
    if isinstance(owner, Block) and (op := owner.parent_op()) and has_scalar_code(op):
        tensors = dict(scalar_arguments(op))
        return origin(tensors[value]) if value in tensors else value
    return value


def readers(value: SSAValue) -> Iterator[Operation]:
    """The ops that use an element. One that is stored in a tensor is followed out of it again."""
    for op in (use.operation for use in value.uses):
        if op.name == "conv.yield" and (parent := op.parent_op()):
            yield from readers(parent.results[0])
        elif has_scalar_code(op) and (
            elements := [argument for argument, tensor in scalar_arguments(op) if tensor is value]
        ):
            yield from (reader for element in elements for reader in readers(element))
        else:
            yield op
