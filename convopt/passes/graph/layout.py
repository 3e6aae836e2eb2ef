"""`conv-propagate-layout`: keep channels side by side, and turn copies into subscripts.

Vectors run across channels, so those should be adjacent: last, or in blocks. A convolution's result
takes that layout. A transpose, a reshape or a slice then moves nothing: its readers look up each
element where it is, and their own results take the same order.

    %a = conv.convolution %x, %w layout(nchw, fchw)         %a = ... layout(nchw, fchw, nhwc)
    %t = conv.window %a[n, c, h, w] over (n, h, w, c)   ->  %y = conv.elementwise %a[n, h, w, c]
    %y = conv.elementwise %t[n, h, w, c]

A pointwise convolution takes its pixels in any order too. A copy is left only where a convolution,
a concatenation or the caller needs an order that the elements are not in. Always legal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import functions_of
from convopt.analysis.digits import BROADCAST, digits_of
from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements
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
from convopt.dialects.conv.stages import Read, substituted
from convopt.dialects.index import Index, delinearize, linearize, variables_of
from convopt.dialects.types import nominal_shape_of, shape_of
from convopt.errors import Error
from convopt.ir.editing import erase, insert_before
from convopt.passes.graph import stage_layout
from convopt.passes.graph.storage import Order, Storage, View, gathered

_THIN_COLUMNS = 8


def _is_channels_first(layout: Layout) -> bool:
    return layout.order.startswith("nc") and layout.is_plain


def _can_read(op: Operation, value: SSAValue) -> bool:
    """Whether `op` can read `value` in any layout."""
    if isinstance(op, ConvolutionOp):
        return value is not op.filter and (
            value is not op.image or op.settings.input_layout.is_plain
        )
    if isinstance(op, ContractOp):
        return not op.is_indirect and not op.guards and op.paired is None
    if isinstance(op, ReduceOp):
        return op.body is None
    return isinstance(op, WindowOp | ElementwiseOp | ConcatOp)


def _may_move(value: SSAValue) -> bool:
    block = value.owner.parent
    return all(user.parent is block and _can_read(user, value) for user in users(value))


def _grows_until_plain(value: SSAValue) -> bool:
    """Whether `value` is only enlarged, as by a Resize, for readers that need the plain order.

    It is cheaper to change the order while the tensor is small.
    """
    reached = [value]
    for moving in filter(_may_move, reached):
        for reader in users(moving):
            if not _follows(reader, moving):
                return False
            if reader.results[0] not in reached:
                reached.append(reader.results[0])
    return sum(prod(nominal_shape_of(v)) for v in reached if not _may_move(v)) > prod(
        nominal_shape_of(value)
    )


def _follows(reader: Operation, value: SSAValue) -> bool:
    """Whether the result takes its order from `value`, axis by axis."""
    if not isinstance(reader, WindowOp | ElementwiseOp):
        return isinstance(reader, ConcatOp)
    lead = max(reader.reads, key=lambda read: prod(nominal_shape_of(read.tensor)))
    return lead.tensor is value and stage_layout.is_aligned(reader, lead)


def _order_of(stored: str, given: Layout) -> Order:
    """That of a tensor in the layout `stored`, for a value in the layout `given`."""
    return Order(tuple(map(given.order.index, stored)))


class _Propagator:
    def __init__(self, block_size: int | None) -> None:
        self._block_size, self._storage = block_size, Storage()
        self._layers: dict[SSAValue, int] = {}
        """For each value, the place in the block of the last convolution that it comes from."""

    def run(self, block: Block) -> None:
        rewritten: list[Operation] = []
        for place, op in enumerate(list(block.ops), 1):
            if op.dialect_name() != "conv":
                continue
            result, earlier = op.results[0], (self._layers.get(v, 0) for v in op.operands)
            layer = place if isinstance(op, ConvolutionOp) else max(earlier, default=0)
            self._layers[result] = layer
            if (view := self._rewrite(op)) is None:
                continue
            self._storage.views[result], plain = view, Order.plain(len(view.axes))
            if view.is_stored_in(plain) or not _may_move(result):
                result.replace_all_uses_with(tensor := self._storage.tensor_of(result, plain, op))
                self._layers[tensor] = layer
            rewritten.append(op)
        for op in reversed(rewritten):
            erase(op)

    def _rewrite(self, op: Operation) -> View | None:
        """Puts what replaces `op` in front of it. None if it stays as it is."""
        has_moved = any(value in self._storage.views for value in op.operands)
        may_vanish = has_moved or _may_move(op.results[0])
        if isinstance(op, WindowOp) and may_vanish and (view := self._without_copying(op)):
            return view
        if isinstance(op, ConvolutionOp):
            return self._convolution(op, has_moved)
        if not has_moved:
            return None
        if isinstance(op, ConcatOp):
            return self._concat(op)
        assert isinstance(op, StageOp)
        return self._stage(op)

    def _put(self, new: Operation, op: Operation, order: Order | None = None) -> View:
        insert_before(op, new)
        new.attributes.update(op.attributes)
        new.results[0].name_hint, shape = op.results[0].name_hint, shape_of(op.results[0])
        return (order or Order.plain(len(shape))).view(new.results[0], shape)

    def _for_result(self, op: Operation, wanted: Order) -> Order:
        """The order that the result gets, if it would like to have the one `wanted`."""
        result, size = op.results[0], self._block_size
        rank = len(shape_of(result))
        if not _may_move(result) or _grows_until_plain(result):
            return Order.plain(rank)
        is_image = rank - 2 in SPATIAL_LETTERS and wanted == Order.channels_last(rank)
        if not size or not (is_image or wanted.block):
            return wanted
        # Only convolutions and element-wise ops can leave the rest of a last block alone.
        parties = [op, *users(result)]
        fits = all(isinstance(party, ConvolutionOp | ElementwiseOp) for party in parties) or all(
            shape_of(value)[1] % size == 0 for value in _concatenated_with(result)
        )
        readers = [p for p in parties[1:] if isinstance(p, ConvolutionOp) and p.image is result]
        fits = fits and all(_is_channels_first(p.settings.input_layout) for p in readers)
        return Order.plain(rank, size) if fits else Order.channels_last(rank)

    def _without_copying(self, op: WindowOp) -> View | None:
        (given,), loops = op.reads, op.loops
        source = self._storage.view_of(given.tensor)
        is_constant = constant_elements(given.tensor) is not None  # It is copied at compile time.
        if is_constant or source.block or op.attributes or not op.only_moves:
            return None
        read = source.at(given.subscripts, loops)
        if not given.stays_in_bounds(loops) or not read.stays_in_bounds(loops):
            return None
        digits = digits_of(read.subscripts, loops)
        if digits is None or any(d.axis == BROADCAST and d.extent != loops[d.loop] for d in digits):
            return None
        return View(read, loops)

    def _stage(self, op: StageOp) -> View:
        storage = self._storage
        if (lead := stage_layout.leading_read(op, storage, self._layers)) is None:
            return self._put(stage_layout.as_it_is(op, storage), op)
        view, is_aligned = storage.view_of(lead.tensor), stage_layout.is_aligned(op, lead)
        is_transposed = is_aligned and view.is_stored_in(view.order)
        is_reshaped = not is_transposed and not view.block
        if is_reshaped and (walks := stage_layout.walks_along(op, lead, storage)):
            new, view = stage_layout.along(op, *walks, storage)
            self._put(new, op)
            return view
        if not is_aligned:
            return self._put(stage_layout.as_it_is(op, storage), op)
        order = self._for_result(op, view.order)
        return self._put(stage_layout.in_order(op, order, storage), op, order)

    def _concat(self, op: ConcatOp) -> View:
        storage = self._storage
        moved = (piece for piece in op.pieces if piece in storage.views)
        lead = max(moved, key=lambda piece: prod(nominal_shape_of(piece)))
        stored, shapes = storage.view_of(lead).order, map(nominal_shape_of, op.pieces)
        # Pieces that are a few columns wide, as those of a padding, would transpose badly alone.
        is_thin = op.axis == len(stored.axes) - 1 and min(s[-1] for s in shapes) < _THIN_COLUMNS
        order = stored if is_thin and not stored.block else self._for_result(op, stored)
        runs: list[tuple[View, SSAValue | None]] = []
        for piece in op.pieces:
            view = storage.view_of(piece)
            if runs and (joined := runs[-1][0].joined_with(view, op.axis)):
                runs[-1] = joined, None
            else:
                runs.append((view, piece))
        if len(runs) == 1 and not runs[0][0].block:
            return runs[0][0]
        pieces = [
            storage.tensor_of(piece, order, op) if piece else gathered(*view.in_order(order), op)
            for view, piece in runs
        ]
        return self._put(ConcatOp.get(pieces, order.axes.index(op.axis)), op, order)

    def _convolution(self, op: ConvolutionOp, has_moved: bool) -> View | None:
        settings, storage = op.settings, self._storage
        if has_moved and (view := self._pointwise(op)):
            return view
        given, written, rank = settings.input_layout, settings.output_layout, len(settings.strides)
        layouts, image, order = list(settings.layouts), op.image, None
        if _is_channels_first(written) and _may_move(op.result):
            order = self._for_result(op, Order.channels_last(rank + 2))
            layouts[2] = _layout_in(order, written)
        elif not has_moved:
            return None
        if view := storage.views.get(image):
            stored = view.order if view.block else _order_to_read(view, given)
            layouts[0], image = _layout_in(stored, given), storage.tensor_of(image, stored, op)
        geometry = op.geometry
        extents = dict(
            zip(f"nc{given.spatial}", (geometry.batch, geometry.filters, *geometry.outputs))
        )
        extras = [
            storage.whole_view_of(read.tensor, op).at(read.subscripts, extents)
            if read.tensor in storage.views
            else read
            for read in op.extra_reads
        ]
        settings = replace(settings, layouts=layouts)
        new = ConvolutionOp.get(image, op.filter, settings, extras, op.detach_region(0))
        return self._put(new, op, order)

    def _pointwise(self, op: ConvolutionOp) -> View | None:
        """It runs on the pixels as they are stored, and its result is in the same order."""
        settings, geometry, view = op.settings, op.geometry, self._storage.views.get(op.image)
        given, written = settings.input_layout, settings.output_layout
        if not view or view.block or not geometry.is_pointwise or not written.is_plain:
            return None
        if any(value in self._storage.views for value in op.extras):
            return None
        if set(variables_of(i for read in op.extra_reads for i in read.subscripts)) - {"c"}:
            return None
        last = given.channels_last
        sizes = dict(zip(given.order, shape_of(op.image)))
        read = view.at(list(map(Index.of, given.order)), sizes)
        *pixels, channels = shape_of(read.tensor) or (1,)
        order = _order_of(last.order, given)
        if channels != sizes["c"] or read.subscripts[-1:] != [Index.of("c")]:
            return None
        if prod(pixels) != geometry.pixels or Read.is_view(*view.in_order(order)):
            return None
        digits = digits_of(read.subscripts, sizes)
        if digits is None or any(digit.axis == BROADCAST for digit in digits):
            return None
        loops = {letter: sizes[letter] for letter in last.order}
        *outer, extent = loops.values()
        flat = linearize(list(map(Index.of, last.order[:-1])), outer)
        image = gathered(Read(read.tensor, [*delinearize(flat, pixels), Index.of("c")]), loops, op)
        settings = replace(settings, layouts=[str(last), settings.layouts[1]])
        new = ConvolutionOp.get(image, op.filter, settings, op.extra_reads, op.detach_region(0))
        self._put(new, op)
        place = delinearize(linearize(read.subscripts[:-1], pixels), outer)
        axes = dict(zip(written.order, shape_of(op.result)))
        return View(substituted(Read(new.result, [*place, Index.of("c")]), {}, axes), axes)


def _order_to_read(view: View, given: Layout) -> Order:
    """Channels last, unless that takes a copy and channels first does not."""
    last, first = (_order_of(o, given) for o in (f"n{given.spatial}c", f"nc{given.spatial}"))
    free = (order for order in (last, first) if Read.is_view(*view.in_order(order)))
    return next(free, last)


def _layout_in(order: Order, given: Layout) -> str:
    return str(Layout("".join(given.order[axis] for axis in order.axes), order.block))


def _concatenated_with(value: SSAValue) -> Sequence[SSAValue]:
    """The values that share a concatenation with `value`, directly or through others.

    They all need the same layout, or their pieces would have to be copied.
    """
    found = [value]
    for member in found:
        for op in (member.owner, *users(member)):
            if isinstance(op, ConcatOp):
                found += [other for other in (*op.pieces, op.result) if other not in found]
    return found


def _nest_concatenations(block: Block) -> None:
    """concat(a, b, c) becomes concat(concat(a, b), c) if the inner one exists, as in a DenseNet.

    A piece can be computed in its place in only one concatenation, and would be copied to the rest.
    """
    flat: dict[tuple[int, Sequence[SSAValue]], SSAValue] = {}
    for op in [op for op in block.ops if isinstance(op, ConcatOp)]:
        pieces = tuple(op.pieces)
        for count in range(len(pieces) - 1, 1, -1):
            if earlier := flat.get((op.axis, pieces[:count])):
                op.operands = [earlier, *pieces[count:]]
                break
        flat[op.axis, pieces] = op.result


@dataclass(frozen=True)
class ConvPropagateLayout(ModulePass):
    """Store activations with channels last, or in blocks of `block`, and read through reshapes."""

    name = "conv-propagate-layout"

    block: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.block is not None and self.block < 1:
            raise Error(f"a block must have at least 1 channel, not {self.block}")
        for function in functions_of(op).values():
            _nest_concatenations(function.body.blocks[0])
            _Propagator(self.block).run(function.body.blocks[0])
