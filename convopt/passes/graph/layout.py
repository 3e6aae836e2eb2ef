"""`conv-propagate-layout`: keep activations with their channels side by side.

Vectors run across channels, so those should be adjacent: last, or in blocks. A convolution's result
takes that layout, and so does whatever is computed from it channel by channel. Every op reads
through affine subscripts, so at the edge of the region an op just reads one layout and writes
another; nothing is converted on its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import functions_of
from convopt.analysis.nesting import users
from convopt.dialects.conv import (
    ConcatOp,
    ContractOp,
    ConvolutionOp,
    ElementwiseOp,
    ReduceOp,
    StageOp,
    WindowOp,
)
from convopt.dialects.conv.geometry import SPATIAL_LETTERS, Layout
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, Interval
from convopt.dialects.names import fresh_name
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.ir.editing import emit, erase, insert_before
from convopt.multiples import ceil_div


@dataclass(frozen=True)
class Stored:
    """The tensor that holds a channels-first value in another layout."""

    tensor: SSAValue
    layout: Layout


def _is_channels_first(layout: Layout) -> bool:
    return layout.order.startswith("nc") and layout.is_plain


def _subscripts(layout: Layout, logical: Sequence[Index]) -> list[Index]:
    return layout.subscripts(logical[0], logical[1], logical[2:])


def _can_read(op: Operation, value: SSAValue) -> bool:
    """Whether `op` can read `value` in any layout."""
    if isinstance(op, ConvolutionOp):
        is_plain = value is not op.image or _is_channels_first(op.settings.input_layout)
        return is_plain and value is not op.filter
    if isinstance(op, ContractOp):
        return not op.is_indirect and not op.guards
    return isinstance(op, WindowOp | ReduceOp | ElementwiseOp | ConcatOp)


class _Propagator:
    def __init__(self, block_size: int | None) -> None:
        self._block_size = block_size
        self._stored: dict[SSAValue, Stored] = {}

    def run(self, block: Block) -> None:
        rewritten: list[Operation] = []
        for op in list(block.ops):
            if op.dialect_name() != "conv":
                continue
            layout = self._choose(op)
            if layout is None and not any(value in self._stored for value in op.operands):
                continue
            insert_before(op, new := self._rebuild(op, layout))
            new.attributes.update(op.attributes)
            new.results[0].name_hint = op.results[0].name_hint
            if layout:
                self._stored[op.results[0]] = Stored(new.results[0], layout)
            else:
                op.results[0].replace_all_uses_with(new.results[0])
            rewritten.append(op)
        for op in reversed(rewritten):
            erase(op)

    def _choose(self, op: Operation) -> Layout | None:
        """The layout for the result, or None to leave it as it is."""
        result = op.results[0]
        spatial = SPATIAL_LETTERS.get(len(shape_of(result)) - 2)
        if not spatial or not self._follows_channels(op):
            return None
        if not all(user.parent is op.parent and _can_read(user, result) for user in users(result)):
            return None
        size = self._block_size
        # Only convolutions and element-wise ops can leave the rest of a last block alone.
        parties = [op, *users(result)]
        if size and (
            all(isinstance(party, ConvolutionOp | ElementwiseOp) for party in parties)
            or all(shape_of(value)[1] % size == 0 for value in _concatenated_with(result))
        ):
            return Layout(f"nc{spatial}", size)
        return Layout(f"n{spatial}c")

    def _follows_channels(self, op: Operation) -> bool:
        if isinstance(op, ConvolutionOp):
            return _is_channels_first(op.settings.output_layout)
        if isinstance(op, ConcatOp):
            return any(piece in self._stored for piece in op.pieces)
        if not isinstance(op, WindowOp | ReduceOp | ElementwiseOp) or "into" in op.properties:
            return False
        channel = list(op.loops)[1]
        return any(r.tensor in self._stored and r.subscripts[1].uses(channel) for r in op.reads)

    def _read(self, read: Read) -> Read:
        if (stored := self._stored.get(read.tensor)) is None:
            return read
        return Read(stored.tensor, _subscripts(stored.layout, read.subscripts))

    def _rebuild(self, op: Operation, layout: Layout | None) -> Operation:
        if isinstance(op, ConvolutionOp):
            return self._convolution(op, layout)
        if isinstance(op, ConcatOp):
            pieces = [self._in_layout(piece, layout, op) for piece in op.pieces]
            letter = ("nc" + layout.spatial)[op.axis] if layout else ""
            return ConcatOp.get(pieces, layout.order.index(letter) if layout else op.axis)
        assert isinstance(op, StageOp)
        return self._stage(op, layout)

    def _convolution(self, op: ConvolutionOp, layout: Layout | None) -> Operation:
        layouts, image = list(op.settings.layouts), op.image
        if stored := self._stored.get(image):
            layouts[0], image = str(stored.layout), stored.tensor
        layouts[2] = str(layout or layouts[2])
        extras = list(map(self._read, op.extra_reads))
        settings = replace(op.settings, layouts=layouts)
        return ConvolutionOp.get(image, op.filter, settings, extras, op.epilogue.clone())

    def _in_layout(self, value: SSAValue, layout: Layout | None, before: Operation) -> SSAValue:
        stored = self._stored.get(value)
        if (stored and stored.layout) == layout:
            return stored.tensor if stored else value
        loops = dict(zip("nc" + SPATIAL_LETTERS[len(shape_of(value)) - 2], shape_of(value)))
        copy = WindowOp.get(Read(value, [Index.of(name) for name in loops]), loops)
        new = self._stage(copy, layout)
        copy.drop_all_references()
        return emit(before, new)

    def _stage(self, op: StageOp, layout: Layout | None) -> Operation:
        reads, loops = list(map(self._read, op.reads)), op.result_loops
        if isinstance(op, ElementwiseOp):
            result, into = op.result.type, op.destination
            if layout:
                batch, channels, *spatial = shape_of(result)
                result = TensorType(element_of(result), layout.shape(batch, channels, spatial))
                names = list(loops)
                loops = {name: loops[name] for name in (names[0], *names[2:], names[1])}
                into = _subscripts(layout, into)
            return ElementwiseOp.get(reads, loops, op.body.clone(), result, into, op.guards)
        if layout:
            loops, reads = _arranged(op, reads, layout)
        element = element_of(op.result)
        if isinstance(op, WindowOp):
            return WindowOp.get(reads[0], loops, op.fill_value, element, op.offset_value)
        if isinstance(op, ContractOp):
            is_unsigned = op.unsigned is not None
            return ContractOp.get(reads, loops, op.reduced_loops, element, unsigned=is_unsigned)
        assert isinstance(op, ReduceOp)
        return ReduceOp.get(reads[0], loops, op.reduced_loops, op.kind.data, element)


def _concatenated_with(value: SSAValue) -> list[SSAValue]:
    """The values that share a concatenation with `value`, directly or through others.

    They all need the same layout, or their pieces would have to be copied.
    """
    found = [value]
    for member in found:
        for op in (member.owner, *users(member)):
            if isinstance(op, ConcatOp):
                found += [other for other in (*op.pieces, op.result) if other not in found]
    return found


def _arranged(op: StageOp, reads: Sequence[Read], layout: Layout) -> tuple[Loops, list[Read]]:
    """The loops in the order in which `layout` stores the result, and the reads in those loops."""
    loops = op.result_loops
    batch, channel, *spatial = loops
    if not (size := layout.block):
        return {name: loops[name] for name in (batch, *spatial, channel)}, list(reads)
    lane = fresh_name(f"{channel}i", op.loops)
    loops = loops | {channel: ceil_div(loops[channel], size), lane: size}
    extents, whole = op.loops | loops, {channel: Index.of(channel) * size + Index.of(lane)}

    def split(index: Index) -> Index:
        return index.substitute(whole).simplify(lambda name: Interval(0, extents[name] - 1))

    return loops, [Read(read.tensor, list(map(split, read.subscripts))) for read in reads]


@dataclass(frozen=True)
class ConvPropagateLayout(ModulePass):
    """Store channels-first activations with channels last, or in blocks of `block` channels."""

    name = "conv-propagate-layout"

    block: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.block is not None and self.block < 1:
            raise Error(f"a block must have at least 1 channel, not {self.block}")
        for function in functions_of(op).values():
            _Propagator(self.block).run(function.body.blocks[0])
