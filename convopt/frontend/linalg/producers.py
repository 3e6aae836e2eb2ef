"""Seeing through the fills, broadcasts and pads that linalg code spells out as separate ops."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.dialects.constants import constant_elements, constant_number, splat_number
from convopt.dialects.conv import ElementwiseOp, WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import shape_of


def uniform_value(value: SSAValue) -> float | None:
    """The number that every element is, if it is known."""
    if isinstance(op := value.owner, ElementwiseOp) and op.is_plain:
        *_, end = op.body.block.ops
        return constant_number(end.operands[0])
    if (elements := constant_elements(value)) is not None:
        return splat_number(elements)
    return constant_number(value)


def through_broadcasts(read: Read) -> Read:
    """The same element, read from before any broadcasts and transposes."""
    while isinstance(window := read.tensor.owner, WindowOp):
        source, loops = window.reads[0], window.loops
        for index, extent in zip(source.subscripts, shape_of(source.tensor)):
            if extent != (1 if index == 0 else loops.get(index.single_term)):
                return read
        given = dict(zip(loops, read.subscripts))
        read = Read(source.tensor, [index.substitute(given) for index in source.subscripts])
    return read


@dataclass(frozen=True)
class Padding:
    """`source`, with cells that hold `value` before and after each dimension."""

    source: SSAValue
    before: tuple[int, ...]
    after: tuple[int, ...]
    value: float = 0

    @staticmethod
    def none(tensor: SSAValue) -> "Padding":
        zeros = (0,) * len(shape_of(tensor))
        return Padding(tensor, zeros, zeros)


def padding_of(tensor: SSAValue) -> Padding:
    if not isinstance(window := tensor.owner, WindowOp):
        return Padding.none(tensor)
    source, loops = window.reads[0], window.loops
    shifts = [Index.of(name) - index for name, index in zip(loops, source.subscripts)]
    if len(loops) != len(source.subscripts) or not all(shift.is_constant for shift in shifts):
        return Padding.none(tensor)
    before = tuple(shift.constant for shift in shifts)
    sizes = zip(loops.values(), before, shape_of(source.tensor))
    after = tuple(padded - start - size for padded, start, size in sizes)
    if min(before + after, default=0) < 0:
        return Padding.none(tensor)
    return Padding(source.tensor, before, after, window.fill_value)
