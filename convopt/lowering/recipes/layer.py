"""The schedule of a layer: a contraction with packed weights, what feeds it and what finishes it.

for each block of rows:
    prepare the block's left operand, so that it stays in the cache
    for each panel of columns:
        for each register tile: contract
        finish the sums while they are still in the cache
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.analysis.nesting import loops_in
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Division
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, shape_of
from convopt.lowering import cost
from convopt.lowering.recipes.elementwise import vectorize_nest
from convopt.lowering.recipes.patterns import (
    Link,
    chain_after,
    chain_before,
    find_contraction,
    loops_by_axis,
    plain_loop,
)
from convopt.lowering.recipes.register_tile import Product, extent_of, hold_in_registers
from convopt.lowering.recipes.schedule import Schedule
from convopt.passes.loops.pad_buffer import PadBuffer
from convopt.target import Target


@dataclass(frozen=True)
class Transformed:
    """Scratch that is computed a small tile at a time, in one lane of a vector."""

    buffers: Sequence[str]
    """Last first."""
    outside: Sequence[str]
    """The loops of the nest that reads them, down to the one that becomes the lanes."""
    inside: Sequence[str]
    """Its loops within a tile."""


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
    panel = product.rhs.subscripts[-1].single_term
    width = panel.divisor if isinstance(panel, Division) and panel.remainder else None
    tile = cost.register_tile(product.gemm, target, width)
    if tile.columns != shape_of(product.rhs.view)[-1]:
        return None
    names = {loop: name_of(other) for loop, other in zip(contraction.parallel, final) if other}
    return LayerNests(product, tile, chain_before(product.lhs.view), finishing, names)


def _mixed_axes(links: Sequence[Link]) -> set[int]:
    """The axes along which the producers combine elements, and so have no loop."""
    by_axis = (loops_by_axis(link.producer, link.buffer) for link in links)
    return {axis for loops in by_axis for axis, loop in enumerate(loops) if loop is None}


def schedule_layer(s: Schedule, layer: LayerNests) -> None:
    product, tile, final = layer.product, layer.tile, layer.final_loops
    assert product.rows is not None
    parallel = list(product.contraction.parallel)
    positions = [parallel[axis] for axis in sorted(_mixed_axes(layer.finishing[1:]))]
    leading = [loop for loop in parallel[: parallel.index(product.rows)] if loop not in positions]
    groups = [final[loop] for loop in parallel[parallel.index(product.rows) + 1 : -1]]
    within = [final[loop] for loop in positions]
    own_rows, own_columns = name_of(product.rows), name_of(product.columns)
    reductions = [name_of(loop) for loop in product.contraction.reductions]
    sums, *transformed = (name_of(link.buffer) for link in layer.finishing)
    feeding = _describe_feeding(layer.feeding)
    lanes = s.target.lanes(product.gemm.element_bytes)
    weights = [name_of(link.producer) for link in chain_before(product.rhs.view)]

    # An image is cut into bands of whole lines; a flat list of rows anywhere.
    cut = leading[-1] if len(leading) > 1 else product.rows
    block = s.split(final[cut], _block_size(layer, cut, s.target))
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
        _feed(s, feeding, block.outer, lanes)
    if positions:
        _spread(s, sums, len(positions))
    for nest in weights:
        vectorize_nest(s, nest)

    for version in s.versions([panel.inner, own_columns]):
        s.vectorize(version(panel.inner), lanes)
        sizes = {version(own_rows): tile.rows, version(own_columns): tile.columns}
        split = {name: s.split(name, sizes[name]) for name in s.existing(*sizes)}
        if not split:
            continue
        outer, inner = [h.outer for h in split.values()], [h.inner for h in split.values()]
        s.reorder(*outer, *inner)
        columns = split[version(own_columns)].inner if version(own_columns) in split else None
        hold_in_registers(s, outer[-1], inner, columns, list(map(version, reductions)))


def _block_size(layer: LayerNests, cut: ForOp, target: Target) -> int:
    product = layer.product
    source = layer.feeding[0].buffer if layer.feeding else product.lhs.view
    parallel = product.contraction.parallel
    if cut is product.rows and layer.feeding:
        row_bytes = prod(shape_of(source)) * element_bytes(source) // extent_of(cut)
    elif cut is product.rows:
        row_bytes = shape_of(source)[-1] * element_bytes(source)
    else:
        lines = prod(extent_of(loop) for loop in parallel[: parallel.index(cut) + 1])
        row_bytes = prod(shape_of(source)) * element_bytes(source) // lines
    weight_bytes = prod(shape_of(product.rhs.view)) * element_bytes(product.rhs.view)
    unit = layer.tile.rows if cut is product.rows else 1
    return cost.rows_per_block(extent_of(cut), max(row_bytes, 1), weight_bytes, unit, target)


def _describe_feeding(links: Sequence[Link]) -> Transformed | None:
    if not links:
        return None
    mixed = _mixed_axes(links)
    loops = [
        (axis, name_of(loop))
        for axis, loop in enumerate(loops_by_axis(links[0].producer, links[0].buffer))
        if loop
    ]
    return Transformed(
        buffers=[name_of(link.buffer) for link in links],
        outside=[name for axis, name in loops if axis not in mixed],
        inside=[name for axis, name in loops if axis in mixed],
    )


def _feed(s: Schedule, feeding: Transformed, block: str, lanes: int) -> None:
    operand, *earlier = feeding.buffers
    is_transformed = len(shape_of(s.buffer(operand))) > len(feeding.outside)
    lane = feeding.outside[-1]
    if is_transformed:
        s.reorder(*feeding.outside, *feeding.inside)
        for buffer in earlier:
            s.fuse_at(buffer, lane)
    s.fuse_at(operand, block)
    if is_transformed:
        _spread(s, operand, len(shape_of(s.buffer(operand))) - len(feeding.outside))
    for loop in s.existing(lane):
        s.vectorize(loop, lanes)


def _spread(s: Schedule, buffer: str, axis: int) -> None:
    """A transform visits every position at once. They must not all map to one set of the cache."""
    shape, size = shape_of(s.buffer(buffer)), element_bytes(s.buffer(buffer))
    if prod(shape[axis:]) * size % 1024 == 0:
        s.apply(
            PadBuffer(buffer, len(shape) - 1, 64 // size)
            if prod(shape[axis:-1]) % 16
            else PadBuffer(buffer, axis, 1)
        )
