"""Nests with no reduction: `conv.window` if they only move elements, else `conv.elementwise`."""

from collections.abc import Callable, Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, Region, SSAValue

from convopt.dialects.affine import INDEX
from convopt.dialects.constants import number_op
from convopt.dialects.conv import ElementwiseOp, WindowOp, YieldOp
from convopt.dialects.conv.scalar import append
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.nest import Nest
from convopt.frontend.linalg.producers import through_broadcasts, uniform_value


def whole(tensor: SSAValue, loops: Loops) -> Read:
    """Reads `tensor` at the element that the loops name."""
    return Read(tensor, [Index.of(name) for name in loops])


def compute(
    builder: Builder, reads: Sequence[Read], loops: Loops, make: Callable[..., Operation]
) -> SSAValue:
    """An element-wise stage of one scalar op, which `make` builds from the elements read."""
    code = _ScalarCode()
    value = append(code.block, make(*map(code.element, reads)))
    return code.finish(builder, loops, value)


def convert_elementwise(builder: Builder, nest: Nest) -> SSAValue:
    read = nest.reads.get(nest.yielded)
    is_move = read and len(nest.body.ops) == 1 and shape_of(read.tensor)
    if read and is_move and uniform_value(read.tensor) is None:
        if list(read.subscripts) == whole(read.tensor, nest.loops).subscripts:
            return read.tensor
        return builder.insert(WindowOp.get(through_broadcasts(read), nest.loops)).result
    code = _ScalarCode()
    copies: dict[SSAValue, SSAValue] = {}

    def copy_of(value: SSAValue) -> SSAValue:
        if value not in copies:  # An argument of the body, or a scalar from outside it.
            copies[value] = code.element(nest.reads.get(value, Read(value, [])))
            copies[value].name_hint = copies[value].name_hint or value.name_hint
        return copies[value]

    for op in _needed_ops(nest):
        if isinstance(op, linalg.IndexOp):
            loop = nest.declared[op.dim.value.data]
            positions = _count_to(builder, nest.loops[loop])
            copies[op.result] = code.element(Read(positions, [Index.of(loop)]))
        elif op.dialect_name() in ("arith", "math") and not any(map(shape_of, op.results)):
            for operand in op.operands:
                copy_of(operand)
            code.block.add_op(op.clone(copies))
        else:
            raise Error(f"its body holds '{op.name}', which is not scalar arith or math code", op)
    return code.finish(builder, nest.loops, copy_of(nest.yielded))


def _needed_ops(nest: Nest) -> list[Operation]:
    """The body, less the arithmetic that only its other results need."""
    wanted, needed = {nest.yielded}, list[Operation]()
    for op in list(nest.body.ops)[-2::-1]:
        if op.dialect_name() not in ("arith", "math") or not wanted.isdisjoint(op.results):
            needed.append(op)
            wanted.update(op.operands)
    return needed[::-1]


def _count_to(builder: Builder, extent: int) -> SSAValue:
    numbers = DenseIntOrFPElementsAttr.from_list(TensorType(INDEX, [extent]), range(extent))
    return builder.insert(arith.ConstantOp(numbers)).result


class _ScalarCode:
    """The body of a `conv.elementwise`, with the operands that it has asked for so far."""

    def __init__(self) -> None:
        self.block = Block()
        self._reads: list[Read] = []

    def element(self, read: Read) -> SSAValue:
        read = through_broadcasts(read)
        if (number := uniform_value(read.tensor)) is not None:
            return append(self.block, number_op(number, element_of(read.tensor)))
        self._reads.append(read)
        return self.block.insert_arg(element_of(read.tensor), len(self.block.args))

    def finish(self, builder: Builder, loops: Loops, value: SSAValue) -> SSAValue:
        self.block.add_op(YieldOp(value))
        result = TensorType(value.type, loops.values())
        stage = ElementwiseOp.get(self._reads, loops, Region(self.block), result)
        return builder.insert(stage).result
