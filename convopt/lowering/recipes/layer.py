"""The schedule of a layer: a contraction, what feeds it and what finishes it.

for each block of rows:
    prepare the block's left operand, so that it stays in the cache
    for each panel of columns:
        for each register tile: contract
        finish the sums while they are still in the cache
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import IntegerAttr

from convopt.analysis.accesses import allocation_of
from convopt.analysis.calls import BLOCK_PERCENT
from convopt.analysis.nesting import loops_in
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.conv.geometry import ceil_div, round_up
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import bytes_of, element_bytes, lanes_of, shape_of
from convopt.dialects.views import strides_of
from convopt.lowering import cost
from convopt.lowering.recipes.feeding import Feeding, feed
from convopt.lowering.recipes.patterns import (
    Link,
    axis_along,
    chain_after,
    chain_before,
    find_contraction,
    is_adjacent,
    loops_by_axis,
    mixed_axes,
    plain_loop,
    transfers_in,
)
from convopt.lowering.recipes.register_tile import Product, extent_of, hold_in_registers
from convopt.lowering.recipes.schedule import Schedule
from convopt.lowering.recipes.streaming import (
    Stream,
    spread_over_cache,
    stream_activations,
    stream_weights,
)
from convopt.target import Target

# Below this depth, passing the sums through memory on their way to the epilogue would show.
_SHALLOW = 128


@dataclass(frozen=True)
class LayerNests:
    product: Product
    tile: cost.RegisterTile
    feeding: Sequence[Link]
    """Last first: the first buffer is the left operand."""
    finishing: Sequence[Link]
    """First first: the first buffer holds the sums."""
    final_loops: dict[ForOp, str]
    """For each parallel loop of the contraction, the last nest's loop along the same axis."""
    is_packed: bool
    """Whether the right operand is stored in panels. If not, each is copied when its turn comes."""


def _is_in_panels(product: Product) -> bool:
    within = Index.of(product.columns.iv) % product.stored_columns
    return product.rhs.subscripts[-1] == within * lanes_of(product.rhs.value)


def find_layer(nest: ForOp, target: Target) -> LayerNests | None:
    contraction, finishing = find_contraction(nest), chain_after(nest)
    if not contraction or not contraction.total or not finishing:
        return None
    product = Product.along(contraction, contraction.parallel[-1])
    own = [plain_loop(index) for index in contraction.total.subscripts]
    final = loops_by_axis(finishing[-1].consumer, finishing[-1].buffer)
    if not product or not product.rows or own != list(contraction.parallel):
        return None
    if len(final) != len(own) or set(final) != set(loops_in(finishing[-1].consumer)):
        return None
    if axis_along(product.rhs, product.columns) is None and not _is_in_panels(product):
        return None
    tile = cost.register_tile(product.gemm, target)
    as_stored = cost.register_tile(product.gemm, target, product.stored_columns)
    # A narrow operand is one panel as it is, if that is a fair width for a register tile.
    is_one_panel = (
        as_stored.columns == product.gemm.columns and as_stored.cycles < 1.3 * tile.cycles
    )
    group = lanes_of(product.rhs.value)
    is_one_panel &= product.rhs.subscripts[-1] == Index.of(product.columns.iv) * group
    is_one_panel |= group > 1 and is_adjacent(product.rhs, product.columns)
    if is_packed := _is_in_panels(product) or is_one_panel:
        tile = as_stored
    names = {loop: name_of(other) for loop, other in zip(contraction.parallel, final) if other}
    return LayerNests(product, tile, chain_before(product.lhs.view), finishing, names, is_packed)


def schedule_layer(s: Schedule, layer: LayerNests) -> None:
    # Steps replace ops, so everything is put into names first.
    product, tile, final = layer.product, layer.tile, layer.final_loops
    assert product.rows is not None
    parallel, gemm = list(product.contraction.parallel), product.gemm
    positions = [parallel[axis] for axis in sorted(mixed_axes(layer.finishing[1:]))]
    leading = [loop for loop in parallel[: parallel.index(product.rows)] if loop not in positions]
    groups = [final[loop] for loop in parallel[parallel.index(product.rows) + 1 : -1]]
    within, own_positions = [final[loop] for loop in positions], list(map(name_of, positions))
    own_rows, own_columns = name_of(product.rows), name_of(product.columns)
    reductions = [name_of(loop) for loop in product.contraction.reductions]
    sums, *transformed = (name_of(link.buffer) for link in layer.finishing)
    feeding = Feeding.of(layer.feeding) if layer.feeding else None
    weights, streams = name_of(product.rhs.view), _streams(layer, bool(positions))
    lanes = s.target.lanes(gemm.element_bytes)
    has_guards = any(isinstance(op, IfOp) for op in walk(layer.finishing[-1].consumer))
    is_shallow = gemm.depth < _SHALLOW and _finishes_along_lanes(layer)
    is_shallow &= not positions and not has_guards

    # An image is cut into bands of whole lines; a flat list of rows anywhere.
    cut = leading[-1] if len(leading) > 1 and layer.is_packed else product.rows
    block = s.split(final[cut], _block_size(layer, cut, s) if layer.is_packed else extent_of(cut))
    packing_axis = axis_along(product.rhs, product.columns)
    outside = [final[loop] for loop in leading if loop is not cut]
    between = [] if cut is product.rows else [block.inner]
    rows = block.inner if cut is product.rows else final[product.rows]
    panel = s.split(final[product.columns], tile.columns)
    if positions:
        # A tile's outputs need its sums at every position, so a whole block of them is kept.
        finished_at = panel.outer
    else:
        halves = s.split(rows, tile.rows)
        between, finished_at, rows = [*between, halves.outer], halves.outer, halves.inner
    s.reorder(*outside, block.outer, *groups, panel.outer, *between, rows, panel.inner, *within)
    for buffer in reversed(transformed):
        s.fuse_at(buffer, panel.inner)
    s.fuse_at(sums, finished_at)
    if feeding:
        feed(s, feeding, block.outer)
    if positions:
        spread_over_cache(s, sums, len(positions))
    packing = [] if layer.is_packed else s.pack(weights, panel.outer, packing_axis)[-1:]

    for number, version in enumerate(s.versions([panel.inner, own_columns])):
        unrolled = [version(name) for name in within[-1:]]
        s.vectorize(version(panel.inner), lanes, unrolling=unrolled)
        for loop in s.existing(*map(version, packing)):
            s.vectorize(loop, lanes)
        sizes = {version(own_rows): tile.rows, version(own_columns): tile.columns}
        if not (split := {name: s.split(name, sizes[name]) for name in s.existing(*sizes)}):
            continue
        outer, inner = [h.outer for h in split.values()], [h.inner for h in split.values()]
        summing = list(map(version, reductions))
        s.reorder(*outer, *inner)
        s.reorder(*summing, *inner)
        if gemm.shares_rows and layer.is_packed:
            stream_weights(s, weights, version([panel.outer, *own_positions][-1]), summing[-1])
        if number == 0 and layer.is_packed:
            stream_activations(s, streams, block.outer, summing[-1])
        columns = split[version(own_columns)].inner if version(own_columns) in split else None
        epilogue = [version(panel.inner), version(rows)] if is_shallow else []
        hold_in_registers(s, outer[-1], inner, columns, summing, epilogue)


def _finishes_along_lanes(layer: LayerNests) -> bool:
    """Whether the epilogue reads and writes whole vectors."""
    nest = layer.finishing[-1].consumer
    lane = loops_in(nest)[-1]
    moving = [t for t in transfers_in(nest) if any(i.uses(lane.iv) for i in t.subscripts)]
    return all(is_adjacent(t, lane) for t in moving)


def _streams(layer: LayerNests, has_tiles: bool) -> list[Stream]:
    """The input and the epilogue's tensors, if their channels are last."""
    first = transfers_in(layer.feeding[-1].producer)[0] if layer.feeding else layer.product.lhs
    if not _finishes_along_lanes(layer) and not has_tiles:
        return []
    final = [t.view for t in transfers_in(layer.finishing[-1].consumer)]
    # A tile reaches several lines down. No tile or kernel is much over this.
    lines = 8 if has_tiles else 2 if layer.feeding else 0
    return [
        Stream(name_of(view), lines * strides_of(view)[-3] if len(shape_of(view)) > 3 else 0)
        for view in dict.fromkeys([first.view, *final])
        if allocation_of(view) is None and strides_of(view)[-1:] == (1,)
    ]


def _block_size(layer: LayerNests, cut: ForOp, s: Schedule) -> int:
    product, target = layer.product, s.target
    source = layer.feeding[0].buffer if layer.feeding else product.lhs.view
    parallel = product.contraction.parallel
    if cut is not product.rows:
        row_bytes = bytes_of(source) // prod(map(extent_of, parallel[: parallel.index(cut) + 1]))
    elif layer.feeding:
        row_bytes = bytes_of(source) // extent_of(cut)
    else:
        row_bytes = shape_of(source)[-1] * element_bytes(source)
    unit, weight_bytes = layer.tile.rows if cut is product.rows else 1, bytes_of(product.rhs.view)
    panels = ceil_div(extent_of(product.columns), layer.tile.columns)
    rows = cost.blocking(extent_of(cut), max(row_bytes, 1), weight_bytes, panels, unit, target).rows
    is_light = not product.gemm.shares_rows or product.gemm.columns <= 2 * layer.tile.columns
    if cut is not product.rows and layer.feeding and is_light:
        # Each band copies its halo again, which shows where little is done with each input.
        bands = ceil_div(extent_of(cut) * row_bytes, target.l2_bytes // 4)
        bands = bands if extent_of(parallel[0]) > 1 else round_up(bands, target.cores)
        rows = max(rows, ceil_div(extent_of(cut), max(bands, 1)))
    if isinstance(percent := s.function.attributes.get(BLOCK_PERCENT), IntegerAttr):
        return round_up(min(max(rows * percent.value.data // 100, 1), extent_of(cut)), unit)
    return rows
