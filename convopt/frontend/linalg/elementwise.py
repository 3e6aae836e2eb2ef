"""Nests with no reduction: `conv.window` if they only move elements, else `conv.elementwise`.

Front ends transpose, reshape and broadcast whole tensors around each element-wise op. Such an op is
computed where its operand was before it moved, and the result is moved instead:

    relu(transpose(x))   ->   transpose(relu(x))

The op can then fuse with what computes `x`, and the move often cancels against the next one.
"""

from collections.abc import Callable, Sequence
from math import isnan

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from convopt.dialects.constants import constant_number, number_op
from convopt.dialects.conv import ElementwiseOp, IotaOp, WindowOp, YieldOp
from convopt.dialects.conv.scalar import append, convert
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import element_of, is_float, shape_of, tensor_of
from convopt.frontend.linalg.folding import folded_scalar, insert_folded, is_constant
from convopt.frontend.linalg.moves import is_identity, loops_over, whole, window
from convopt.frontend.linalg.nest import Body
from convopt.frontend.linalg.producers import (
    count_divisions,
    is_inside,
    substituted,
    through_moves,
    uniform_value,
)
from convopt.frontend.linalg.shape_arithmetic import reads_sizes, size_of
from convopt.ir.editing import insert_before
from convopt.sizes import nominal


def compute(
    builder: Builder, reads: Sequence[Read], loops: Loops, make: Callable[..., Operation]
) -> SSAValue:
    """An element-wise stage of one scalar op, which `make` builds from the elements read."""
    code = ScalarCode(loops)
    return code.finish(builder, append(code.block, make(*map(code.element, reads))))


def compute_value(builder: Builder, body: Body, value: SSAValue, loops: Loops) -> SSAValue:
    """The tensor of what `value` of the body is, in each iteration of `loops`."""
    if (read := body.reads.get(value)) and isinstance(read.tensor.type, TensorType):
        return window(builder, read, loops)
    code = ScalarCode(loops)
    return code.finish(builder, *code.copy(body, [value], {}))


class ScalarCode:
    """The body of a stage, with the operands that it has asked for so far."""

    def __init__(self, loops: Loops) -> None:
        self.loops, self.block = loops, Block()
        self.reads: list[Read] = []
        self._moved: list[Read] = []
        """The reads that were traced back through windows."""

    def element(self, read: Read) -> SSAValue:
        if (number := uniform_value(read.tensor)) is not None:
            return append(self.block, number_op(number, element_of(read.tensor)))
        if read.tensor.type == element_of(read.tensor) and reads_sizes(read.tensor):
            return self._from_sizes(read.tensor)
        if (earlier := through_moves(read, self.loops)).tensor is not read.tensor:
            self._moved.append(earlier)
        return self.argument(earlier)

    def _from_sizes(self, scalar: SSAValue) -> SSAValue:
        """A size that is used as data comes from a `conv.iota`. Other scalar code moves in here."""
        assert isinstance(op := scalar.owner, Operation)
        if is_float(scalar) or (size := size_of(scalar)) is None:
            operands = [self.element(Read(operand, [])) for operand in op.operands]
            return append(self.block, op.clone(dict(zip(op.operands, operands))))
        insert_before(op, iota := IotaOp.get(Index(size), {"d0": 1}))
        return convert(self.block, self.argument(Read(iota.result, [Index()])), scalar.type)

    def argument(self, read: Read) -> SSAValue:
        self.reads.append(read)
        return self.block.insert_arg(element_of(read.tensor), len(self.block.args))

    def copy(
        self, body: Body, wanted: Sequence[SSAValue], copies: dict[SSAValue, SSAValue]
    ) -> list[SSAValue]:
        """Compute the `wanted` values of the body. `copies` has those that exist already."""

        def copy_of(value: SSAValue) -> SSAValue:
            if value not in copies:  # A read, or a scalar from outside the body.
                copies[value] = self.element(body.reads.get(value, Read(value, [])))
                copies[value].name_hint = copies[value].name_hint or value.name_hint
            return copies[value]

        for op in body.needed_ops(wanted):
            simpler = folded_scalar(op, operands := list(map(copy_of, op.operands)))
            simpler = simpler or _as_clamp(op, operands)
            copies[op.results[0]] = append(self.block, simpler or op.clone(copies))
        return list(map(copy_of, wanted))

    def end(self, *values: SSAValue) -> Region:
        self.block.add_op(YieldOp(*values))
        for op in list(self.block.ops)[-2::-1]:
            if op.results[0].first_use is None:
                self.block.erase_op(op)
        return Region(self.block)

    def finish(self, builder: Builder, value: SSAValue) -> SSAValue:
        loops, reads, subscripts = self._space()
        stage = ElementwiseOp.get(
            reads, loops, self.end(value), tensor_of(value.type, loops.values())
        )
        return window(builder, Read(insert_folded(builder, stage), subscripts), self.loops)

    def _space(self) -> tuple[Loops, Sequence[Read], Sequence[Index]]:
        """The loops to compute in, the reads in those, and where each wanted element then is."""
        loops, reads = self.loops, self.reads
        variable = [read for read in reads if not is_constant(read.tensor)]
        is_in_place = any(is_identity(read, loops) for read in variable)
        for moved in [] if is_in_place else self._moved:
            own = loops_over(shape_of(moved.tensor))
            if moved in variable and (inverse := _inverse(moved, loops, list(own))):
                others = [substituted(read, inverse, own) for read in reads]
                others = [whole(r.tensor, own) if is_identity(r, own) else r for r in others]
                if all(is_inside(r, own) and not count_divisions(r.subscripts) for r in others):
                    return own, others, moved.subscripts
        if used := variables_of(index for read in reads for index in read.subscripts):
            loops = {x: extent for x, extent in loops.items() if x in used or extent == 1}
        return loops, reads, list(map(Index.of, loops))


def _inverse(read: Read, loops: Loops, names: Sequence[str]) -> dict[str, Index] | None:
    """The iteration that reads the element `names`, if each is read exactly once."""
    inverse = {name: Index() for name, extent in loops.items() if extent == 1}
    for index, size, name in zip(read.subscripts, shape_of(read.tensor), names):
        digits = [(x, factor) for x, factor in index.terms.items() if loops.get(x) != 1]
        weight = 1
        for loop, factor in sorted(digits, key=lambda digit: nominal(digit[1])):
            if factor != weight or loop in inverse or loop not in loops:
                return None
            inverse[loop] = Index.of(name) // weight % loops[loop]
            weight *= loops[loop]
        if index.constant or weight != size:
            return None
    return inverse if len(inverse) == len(loops) else None


# For `select(x PREDICATE limit, ...)`: the op if it then gives x, and if it then gives the limit.
_CLAMPS = {
    "ugt": (arith.MaximumfOp, None),
    "ult": (arith.MinimumfOp, None),
    "ogt": (None, arith.MinimumfOp),
    "olt": (None, arith.MaximumfOp),
}


def _as_clamp(op: Operation, operands: Sequence[SSAValue]) -> Operation | None:
    """torch-mlir writes ReLU as a comparison and a select. Like `maximumf`, these pass NaN on."""
    if not isinstance(op, arith.SelectOp) or not isinstance(
        test := operands[0].owner, arith.CmpfOp
    ):
        return None
    x, limit = test.operands
    if (number := constant_number(limit)) is None or isnan(number):
        return None
    kinds = _CLAMPS.get(arith.CMPF_COMPARISON_OPERATIONS[test.predicate.value.data], ())
    for kind, arms in zip(kinds, ([x, limit], [limit, x])):
        if kind and list(operands[1:]) == arms:
            return kind(x, limit)
    return None


def merge_with_source(move: WindowOp) -> None:
    """Let an element-wise op write its result in the order into which only `move` would copy it."""
    (read,), loops = move.reads, move.loops
    source = read.tensor.owner
    if not isinstance(source, ElementwiseOp) or not source.is_plain or source.attributes:
        return
    is_permutation = len(loops) == len(read.subscripts) and _inverse(
        read, loops, list(source.loops)
    )
    if is_permutation and move.only_moves and read.tensor.has_one_use():
        places = dict(zip(source.loops, read.subscripts))
        reads = [substituted(other, places, loops) for other in source.reads]
        if all(is_inside(other, loops) for other in reads):
            merged = ElementwiseOp.get(reads, loops, source.detach_region(0), move.result.type)
            merged.location = source.location
            Rewriter.replace_op(move, merged)
            Rewriter.erase_op(source)
