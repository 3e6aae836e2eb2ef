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
    code = ScalarCode()
    value = append(code.block, make(*map(code.element, reads)))
    return code.finish(builder, loops, value)


def convert_elementwise(builder: Builder, nest: Nest) -> SSAValue:
    read = nest.reads.get(nest.yielded)
    is_move = read and len(nest.body.ops) == 1 and shape_of(read.tensor)
    if read and is_move and uniform_value(read.tensor) is None:
        if list(read.subscripts) == whole(read.tensor, nest.loops).subscripts:
            return read.tensor
        return builder.insert(WindowOp.get(through_broadcasts(read), nest.loops)).result
    code = ScalarCode()
    return code.finish(builder, nest.loops, *code.copy(builder, nest, [nest.yielded], {}))


def _count_to(builder: Builder, extent: int) -> SSAValue:
    numbers = DenseIntOrFPElementsAttr.from_list(TensorType(INDEX, [extent]), range(extent))
    return builder.insert(arith.ConstantOp(numbers)).result


class ScalarCode:
    """The body of a stage, with the operands that it has asked for so far."""

    def __init__(self) -> None:
        self.block = Block()
        self.reads: list[Read] = []

    def element(self, read: Read) -> SSAValue:
        read = through_broadcasts(read)
        if (number := uniform_value(read.tensor)) is not None:
            return append(self.block, number_op(number, element_of(read.tensor)))
        return self.argument(read)

    def argument(self, read: Read) -> SSAValue:
        self.reads.append(read)
        return self.block.insert_arg(element_of(read.tensor), len(self.block.args))

    def copy(
        self,
        builder: Builder,
        nest: Nest,
        wanted: Sequence[SSAValue],
        copies: dict[SSAValue, SSAValue],
    ) -> list[SSAValue]:
        """Compute the `wanted` values of the nest's body. `copies` has those that exist already."""

        def copy_of(value: SSAValue) -> SSAValue:
            if value not in copies:  # An argument of the body, or a scalar from outside it.
                copies[value] = self.element(nest.reads.get(value, Read(value, [])))
                copies[value].name_hint = copies[value].name_hint or value.name_hint
            return copies[value]

        for op in nest.needed_ops(wanted):
            if isinstance(op, linalg.IndexOp):
                loop, extent = list(nest.declared.items())[op.dim.value.data]
                copies[op.result] = self.element(Read(_count_to(builder, extent), [Index.of(loop)]))
            elif op.dialect_name() in ("arith", "math") and not any(map(shape_of, op.results)):
                for operand in op.operands:
                    copy_of(operand)
                self.block.add_op(op.clone(copies))
            else:
                raise Error(
                    f"its body holds '{op.name}', which is not scalar arith or math code", op
                )
        return list(map(copy_of, wanted))

    def finish(self, builder: Builder, loops: Loops, value: SSAValue) -> SSAValue:
        self.block.add_op(YieldOp(value))
        result = TensorType(value.type, loops.values())
        stage = ElementwiseOp.get(self.reads, loops, Region(self.block), result)
        return builder.insert(stage).result
