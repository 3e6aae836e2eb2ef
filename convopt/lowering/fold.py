"""Computing at compile time the stages that read only constants. That is what packs weights."""

from math import prod
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from convopt.dialects.constants import constant_elements, from_array, to_array
from convopt.dialects.conv import ElementwiseOp, TransformOp, WindowOp
from convopt.dialects.types import element_of, shape_of
from convopt.runtime.interpreter import evaluate

# A result this much larger than its operands is cheaper to compute than to load.
_MAX_GROWTH = 256


def fold_constants(block: Block) -> None:
    """Transforms run in float64, and a chain of them is rounded once, at its end."""
    unrounded: dict[SSAValue, Any] = {}
    for op in list(block.ops):
        if not _is_foldable(op, unrounded):
            continue
        arrays = [
            unrounded[value] if value in unrounded else to_array(_elements(value))
            for value in op.operands
        ]
        result = op.results[0]
        array = evaluate(op, arrays, wide=isinstance(op, TransformOp))
        if result.first_use and all(isinstance(use.operation, TransformOp) for use in result.uses):
            unrounded[result] = array
            continue
        block.insert_op_before(
            folded := arith.ConstantOp(from_array(array, element_of(result))), op
        )
        folded.result.name_hint, folded.location = result.name_hint, op.location
        result.replace_all_uses_with(folded.result)
        _erase_with_operands(op, unrounded)


def _elements(value: SSAValue) -> Any:
    return constant_elements(value)


def _is_foldable(op: Operation, unrounded: dict[SSAValue, Any]) -> bool:
    if not isinstance(op, WindowOp | TransformOp | ElementwiseOp) or not op.operands:
        return False
    if not all(value in unrounded or _elements(value) is not None for value in op.operands):
        return False
    read = sum(prod(shape_of(value)) for value in op.operands)
    return isinstance(op, TransformOp) or prod(shape_of(op.result)) <= _MAX_GROWTH * max(read, 256)


def _erase_with_operands(op: Operation, unrounded: dict[SSAValue, Any]) -> None:
    operands = set(op.operands)
    assert op.parent is not None
    op.parent.erase_op(op)
    for value in operands:
        if value.first_use is None and isinstance(value.owner, Operation):
            unrounded.pop(value, None)
            _erase_with_operands(value.owner, unrounded)
