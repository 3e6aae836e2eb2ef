"""Computing at compile time the stages that read only constants. That is what packs weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from math import prod
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType
from xdsl.ir import Block, Operation, SSAValue

from convopt.dialects.constants import constant_elements, pending_elements, settled, to_array
from convopt.dialects.conv import ElementwiseOp, ReduceOp, TransformOp, WindowOp
from convopt.dialects.conv.stages import has_sizes
from convopt.dialects.types import is_float, shape_of
from convopt.runtime.interpreter import evaluate
from convopt.sizes import is_symbolic

Array = NDArray[Any]

# A result this much larger than its operands is cheaper to compute than to load.
_MAX_GROWTH = 256
# A product with so few columns stays in cache, and BLAS wakes no threads for it.
_COLUMNS_AT_A_TIME = 1024

_is_postponed = ContextVar("is_postponed", default=False)


@contextmanager
def postponing_folds() -> Iterator[None]:
    """Folded constants get `PendingBytes`, which are computed when they are first read."""
    token = _is_postponed.set(True)
    try:
        yield
    finally:
        _is_postponed.reset(token)


@dataclass(frozen=True)
class _Chain:
    """A stage on constants, and the transforms that follow it.

    Transforms run in float64, and a chain of them is rounded once, at its end.
    """

    operands: list[DenseIntOrFPElementsAttr[Any]]
    stages: tuple[Operation, ...] = ()

    def then(self, op: Operation) -> "_Chain":
        """The chain keeps a copy of `op`, with stand-ins for its operands."""
        stand_ins = Block(arg_types=op.operand_types).args
        return replace(self, stages=(*self.stages, op.clone(dict(zip(op.operands, stand_ins)))))

    def compute(self, result: Array) -> None:
        operands = list(map(to_array, self.operands))
        for op in self.stages:
            place = result if op is self.stages[-1] else None
            if isinstance(op, TransformOp) and is_float(op.result):
                operands = [_transformed(op, operands[0], place)]
            elif isinstance(op, TransformOp) or place is None:
                operands = [evaluate(op, operands, wide=isinstance(op, TransformOp))]
            else:
                operands = [evaluate(op, operands, out=place)]
        if operands[0] is not result:
            result[...] = operands[0]


def _transformed(op: TransformOp, source: Array, result: Array | None) -> Array:
    """As the interpreter computes it in float64, but with no large temporary arrays."""
    matrix, axis = np.array(op.matrix, np.float64), op.axis
    result = np.empty(shape_of(op.result)) if result is None else result
    given, wanted = (
        a.reshape(prod(a.shape[:axis]), a.shape[axis], prod(a.shape[axis + 1 :]))
        for a in (source, result)
    )
    with np.errstate(all="ignore"):
        for first in range(0, given.shape[-1], _COLUMNS_AT_A_TIME):
            columns = np.s_[..., first : first + _COLUMNS_AT_A_TIME]
            wanted[columns] = matrix @ given[columns].astype(np.float64, copy=False)
    return result


def fold_constants(block: Block) -> None:
    unrounded: dict[SSAValue, _Chain] = {}
    for op in list(block.ops):
        if not _is_foldable(op, unrounded):
            continue
        start = unrounded.get(op.operands[0]) or _Chain(list(map(_elements, op.operands)))
        chain, result = start.then(op), op.results[0]
        if result.first_use and all(isinstance(use.operation, TransformOp) for use in result.uses):
            unrounded[result] = chain
            continue
        elements = pending_elements(cast(TensorType[Any], result.type), chain.compute)
        folded = arith.ConstantOp(elements if _is_postponed.get() else settled(elements))
        block.insert_op_before(folded, op)
        folded.result.name_hint, folded.location = result.name_hint, op.location
        result.replace_all_uses_with(folded.result)
        _erase_with_operands(op, unrounded)


def _elements(value: SSAValue) -> DenseIntOrFPElementsAttr[Any]:
    assert (elements := constant_elements(value)) is not None
    return elements


def _is_foldable(op: Operation, unrounded: dict[SSAValue, _Chain]) -> bool:
    if not isinstance(op, WindowOp | TransformOp | ElementwiseOp | ReduceOp) or not op.operands:
        return False
    if not all(v in unrounded or constant_elements(v) is not None for v in op.operands):
        return False
    maps = (index for read in op.reads for index in read.subscripts)
    if has_sizes(maps, op.loops) or is_symbolic(*shape_of(op.result)):
        return False
    read = sum(prod(shape_of(value)) for value in op.operands)
    return isinstance(op, TransformOp) or prod(shape_of(op.result)) <= _MAX_GROWTH * max(read, 256)


def _erase_with_operands(op: Operation, unrounded: dict[SSAValue, _Chain]) -> None:
    operands = set(op.operands)
    assert op.parent is not None
    op.parent.erase_op(op)
    for value in operands:
        if value.first_use is None and isinstance(value.owner, Operation):
            unrounded.pop(value, None)
            _erase_with_operands(value.owner, unrounded)
