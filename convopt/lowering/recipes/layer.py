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
from convopt.analysis.directions import axis_along, is_adjacent
from convopt.analysis.nesting import is_defined_in, loops_in
from convopt.dialects.affine import IfOp
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import bytes_of, element_bytes, shape_of
from convopt.dialects.views import strides_of
from convopt.lowering import cost
from convopt.lowering.recipes.feeding import Feeding, feed
from convopt.lowering.recipes.layer_nests import LayerNests
from convopt.lowering.recipes.patterns import chain_before, loads_and_stores_in
from convopt.lowering.recipes.register_tile import hold_in_registers
from convopt.lowering.recipes.schedule import Halves, Schedule, Version, extent_of
from convopt.lowering.recipes.streaming import (
    Stream,
    spread_over_cache,
    stream_activations,
    stream_planes,
    stream_weights,
)
from convopt.multiples import ceil_div, round_up

# Below this depth, passing the sums through memory on their way to the epilogue would show.
_SHALLOW = 128
_MAX_SLIDING_TAPS = 7
# With more threads, preparing all rows would be too large a part of what each does.
_MAX_SHARES = 4


@dataclass(frozen=True)
class Tiling:
    block: str
    panel: Halves
    rows: str
    """The last nest's loop over the rows of one register tile, or of the block."""
    packing: Sequence[str]
    """The loop that copies a panel, if there is one."""


class LayerRecipe:
    """Steps replace ops, so everything is put into names first."""

    def __init__(self, layer: LayerNests) -> None:
        product, final = layer.product, layer.final_loops
        self.tile, self.gemm, self.is_packed = layer.tile, product.gemm, layer.is_packed
        self.leading = [final[loop] for loop in layer.leading]
        self.cut, self.rows = final[layer.cut], final[layer.rows]
        self.groups = [final[loop] for loop in layer.groups]
        self.columns = final[product.columns]
        self.within = [final[loop] for loop in layer.positions]
        self.own_positions = list(map(name_of, layer.positions))
        self.own_rows, self.own_columns = name_of(layer.rows), name_of(product.columns)
        self.reductions = list(map(name_of, product.contraction.reductions))
        self.sums, *self.transformed = (name_of(link.buffer) for link in layer.finishing)
        self.feeding = Feeding.of(layer.feeding) if layer.feeding else None
        self.weights, self.streams = name_of(product.rhs.view), _streams(layer)
        self.packing_axis = axis_along(product.rhs, product.columns)
        has_guards = any(isinstance(op, IfOp) for op in walk(layer.finishing[-1].consumer))
        self.is_shallow = self.gemm.depth < _SHALLOW and _finishes_along_lanes(layer)
        self.is_shallow &= not self.within and not has_guards

    def arrange(self, s: Schedule, block_size: int, shares: int = 1) -> Tiling:
        """Cut the last nest into blocks and panels, and compute the sums inside it.

        The panels are dealt into `shares`, each of which prepares the blocks for itself.
        """
        block = s.split(self.cut, block_size)
        outside = [*(name for name in self.leading if name != self.cut), block.outer]
        columns = self.columns
        if shares > 1:
            share = s.split(columns, s.extent(columns) // shares)
            outside, columns = [share.outer, *outside], share.inner
        lines, rows = ([], block.inner) if self.cut == self.rows else ([block.inner], self.rows)
        return self._tile(s, block.outer, outside, lines, rows, columns)

    def arrange_within(self, s: Schedule, block: str) -> Tiling:
        """The same for a layer that is computed in the loop over another layer's blocks."""
        return self._tile(s, block, [], s.existing(*self.leading), self.rows, self.columns)

    def _tile(
        self,
        s: Schedule,
        block: str,
        outside: Sequence[str],
        lines: Sequence[str],
        rows: str,
        columns: str,
    ) -> Tiling:
        """The loops `outside` go around those over the panels, and `lines` and `rows` inside."""
        panel = s.split(columns, self.tile.columns)
        if self.within:
            # A tile's outputs need its sums at every position, so a whole block of them is kept.
            finished_at = panel.outer
        else:
            halves = s.split(rows, self.tile.rows)
            lines, finished_at, rows = [*lines, halves.outer], halves.outer, halves.inner
        s.reorder(*outside, *self.groups, panel.outer, *lines, rows, panel.inner, *self.within)
        for buffer in reversed(self.transformed):
            s.fuse_at(buffer, panel.inner)
        s.fuse_at(self.sums, finished_at, self.tile.columns)
        if self.feeding:
            feed(s, self.feeding, block)
        if self.within:
            spread_over_cache(s, self.sums, len(self.within))
        packing = [] if self.is_packed else s.pack(self.weights, panel.outer, self.packing_axis)
        return Tiling(block, panel, rows, packing[-1:])

    def write_kernel(self, s: Schedule, tiling: Tiling, version: Version, is_first: bool) -> None:
        """Vectorize one version of the panel loop, and contract in register tiles."""
        panel, lanes = tiling.panel, s.target.lanes(self.gemm.element_bytes)
        s.vectorize(version(panel.inner), lanes, unrolling=list(map(version, self.within[-1:])))
        for loop in s.existing(*map(version, tiling.packing)):
            s.vectorize(loop, lanes)
        own_rows, own_columns = version(self.own_rows), version(self.own_columns)
        sizes = {own_rows: self.tile.rows, own_columns: self.tile.columns}
        if not (split := {name: s.split(name, sizes[name]) for name in s.existing(*sizes)}):
            return
        outer, inner = [h.outer for h in split.values()], [h.inner for h in split.values()]
        summing = list(map(version, self.reductions))
        s.reorder(*outer, *inner)
        s.reorder(*summing, *inner)
        if self.gemm.shares_rows and self.is_packed:
            per_part = version([panel.outer, *self.own_positions][-1])
            if not is_defined_in(s.buffer(version(self.weights)), s.loop(per_part)):
                stream_weights(s, version(self.weights), per_part, summing[-1])
        if is_first and self.is_packed:
            stream_activations(s, self.streams, tiling.block, summing[-1])
        columns = split[own_columns].inner if own_columns in split else None
        epilogue = [version(panel.inner), version(tiling.rows)] if self.is_shallow else []
        slides = self.gemm.widens and s.extent(summing[-1]) <= _MAX_SLIDING_TAPS
        hold_in_registers(s, outer[-1], inner, columns, summing, epilogue, slides)


def schedule_layer(s: Schedule, layer: LayerNests) -> None:
    recipe, weights = LayerRecipe(layer), _weights_by_panel(layer, s)
    size = _block_size(layer, s) if layer.is_packed and not weights else extent_of(layer.cut)
    tiling = recipe.arrange(s, size, _shares(layer, size, s))
    if weights:
        feed(s, weights, tiling.panel.outer)
    for number, version in enumerate(s.versions([tiling.panel.inner, recipe.own_columns])):
        recipe.write_kernel(s, tiling, version, is_first=number == 0)
    if not recipe.is_packed:
        stream_planes(s, tiling.panel.outer)


def _shares(layer: LayerNests, block_size: int, s: Schedule) -> int:
    """Where threads divide the panels, preparing a block twice beats passing it between cores."""
    threads, columns = s.target.threads, s.extent(layer.final_loops[layer.product.columns])
    blocks = ceil_div(extent_of(layer.cut), block_size) * prod(map(extent_of, layer.leading[:1]))
    is_even = columns % (threads * layer.tile.columns) == 0 and not layer.groups
    is_wanted = layer.feeding and blocks % threads and threads <= _MAX_SHARES
    return threads if is_even and is_wanted else 1


def _weights_by_panel(layer: LayerNests, s: Schedule) -> Feeding | None:
    """What packs and transforms run-time weights, if they had better not be held all at once.

    All rows are then one block, so that each panel is made only once.
    """
    links, product = chain_before(layer.product.rhs.view), layer.product
    if not links or not layer.is_packed or layer.leading or not product.gemm.shares_rows:
        return None
    packing = links[-1].producer
    is_along_lanes = is_adjacent(loads_and_stores_in(packing)[0], loops_in(packing)[-1])
    is_large = bytes_of(product.rhs.view) > max(s.target.l2_bytes, bytes_of(product.lhs.view))
    has_panels = extent_of(product.columns) > layer.tile.columns
    return Feeding.of(links) if is_along_lanes and is_large and has_panels else None


def _finishes_along_lanes(layer: LayerNests) -> bool:
    """Whether the epilogue reads and writes whole vectors."""
    nest = layer.finishing[-1].consumer
    lane = loops_in(nest)[-1]
    moving = [t for t in loads_and_stores_in(nest) if any(i.uses(lane.iv) for i in t.subscripts)]
    return all(is_adjacent(t, lane) for t in moving)


def _streams(layer: LayerNests) -> list[Stream]:
    """The input and the epilogue's tensors, if their channels are last."""
    has_tiles = bool(layer.positions)
    if not _finishes_along_lanes(layer) and not has_tiles:
        return []
    final = [t.view for t in loads_and_stores_in(layer.finishing[-1].consumer)]
    # A tile reaches several lines down. No tile or kernel is much over this.
    lines = 8 if has_tiles else 2 if layer.feeding else 0
    return [
        Stream(name_of(view), lines * strides_of(view)[-3] if len(shape_of(view)) > 3 else 0)
        for view in dict.fromkeys([layer.source.view, *final])
        if allocation_of(view) is None and strides_of(view)[-1:] == (1,)
    ]


def _block_size(layer: LayerNests, s: Schedule) -> int:
    product, cut, target = layer.product, layer.cut, s.target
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
        rows = max(rows, cost.tall_band(extent_of(cut), row_bytes, extent_of(parallel[0]), target))
    if isinstance(percent := s.function.attributes.get(BLOCK_PERCENT), IntegerAttr):
        return round_up(min(max(rows * percent.value.data // 100, 1), extent_of(cut)), unit)
    return rows
