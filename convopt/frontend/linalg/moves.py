"""Emitting windows. One that follows another merges with it, and one that moves nothing goes."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.ir import Attribute, Block, Region, SSAValue

from convopt.dialects.constants import number_op
from convopt.dialects.conv import ConcatOp, ElementwiseOp, WindowOp, YieldOp
from convopt.dialects.conv.scalar import append
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.linalg import numbered_loops
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.frontend.linalg.producers import (
    count_divisions,
    is_inside,
    span_of,
    substituted,
    through,
    uniform_value,
)
from convopt.frontend.reshaping import reshaping_subscripts
from convopt.sizes import highest, lowest


def loops_over(shape: Sequence[int]) -> dict[str, int]:
    return dict(zip(numbered_loops(len(shape)), shape))


def whole(tensor: SSAValue, loops: Loops) -> Read:
    """Reads `tensor` at the element that the loops name."""
    return Read(tensor, [Index.of(name) for name in loops])


def is_identity(read: Read, loops: Loops) -> bool:
    return shape_of(read.tensor) == tuple(loops.values()) and all(
        index == Index.of(name) or loops[name] == 1 and span_of(index, loops) == (0, 0)
        for index, name in zip(read.subscripts, loops)
    )


def filled(builder: Builder, loops: Loops, number: float, element: Attribute) -> SSAValue:
    block = Block()
    block.add_op(YieldOp(append(block, number_op(number, element))))
    result = tensor_of(element, loops.values())
    return builder.insert(ElementwiseOp.get([], loops, Region(block), result)).result


def window(builder: Builder, read: Read, loops: Loops, fill: float = 0) -> SSAValue:
    """What `conv.window` gives, by as few ops as possible."""
    read = _tidied(read, loops)
    while isinstance(op := read.tensor.owner, WindowOp) and op.only_moves:
        merged = _tidied(through(op, read, loops), loops)
        most = max(count_divisions(read.subscripts), count_divisions(op.reads[0].subscripts))
        if count_divisions(merged.subscripts) > most:
            break
        if is_inside(read, loops):
            fill = op.fill_value
        elif not _drops_units(op):
            break
        read = merged
    if is_identity(read, loops):
        return read.tensor
    element, spans = element_of(read.tensor), [span_of(i, loops) for i in read.subscripts]
    ends = zip(spans, shape_of(read.tensor))
    if any(highest(span.high) < 0 or lowest(span.low - n) >= 0 for span, n in ends):
        return filled(builder, loops, fill, element)
    if is_inside(read, loops):
        if (number := uniform_value(read.tensor)) is not None:
            return filled(builder, loops, number, element)
        fill = 0
    return builder.insert(WindowOp.get(read, loops, fill)).result


def _drops_units(op: WindowOp) -> bool:
    """Whether `op` only drops dimensions of one element, so that its bounds are its source's."""
    (read,) = op.reads
    kept = [(i, n) for i, n in zip(read.subscripts, shape_of(read.tensor)) if i != 0 or n != 1]
    return kept == [(Index.of(name), extent) for name, extent in op.loops.items()]


def _tidied(read: Read, loops: Loops) -> Read:
    """A loop of one iteration subscripts only a dimension of one element, in its own place."""
    units = {name: Index() for name, extent in loops.items() if extent == 1}
    subscripts = list(substituted(read, units, loops).subscripts)
    for axis, (name, size) in enumerate(zip(loops, shape_of(read.tensor))):
        if name in units and size == 1 and subscripts[axis] == 0:
            subscripts[axis] = Index.of(name)
    return Read(read.tensor, subscripts)


def reshaped(builder: Builder, tensor: SSAValue, shape: Sequence[int]) -> SSAValue:
    loops = loops_over(shape)
    subscripts = reshaping_subscripts(shape_of(tensor), shape, list(map(Index.of, loops)))
    return window(builder, Read(tensor, subscripts), loops)


def taken(builder: Builder, tensor: SSAValue, axis: int, index: Index, count: int) -> SSAValue:
    """`count` slices along `axis`. `index` picks each, in terms of the loop `d{axis}`."""
    loops = loops_over([count if a == axis else n for a, n in enumerate(shape_of(tensor))])
    subscripts = [index if a == axis else Index.of(name) for a, name in enumerate(loops)]
    return window(builder, Read(tensor, subscripts), loops)


def pieces_of(
    builder: Builder, tensor: SSAValue, axis: int, first: int, end: int
) -> list[SSAValue]:
    """Tensors that, joined along `axis`, are those cells of `tensor`."""
    if end <= first:
        return []
    if not isinstance(op := tensor.owner, ConcatOp) or op.axis != axis:
        return [taken(builder, tensor, axis, Index.of(f"d{axis}") + first, end - first)]
    found: list[SSAValue] = []
    for piece, start in zip(op.pieces, op.starts):
        own = max(first - start, 0), min(end - start, shape_of(piece)[axis])
        found += pieces_of(builder, piece, axis, *own)
    return found


def joined(builder: Builder, pieces: Sequence[SSAValue], axis: int) -> SSAValue:
    return pieces[0] if len(pieces) == 1 else builder.insert(ConcatOp.get(pieces, axis)).result
