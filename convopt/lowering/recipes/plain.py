"""The schedule of a contraction as someone wrote it, with its operands in any layout.

for each panel of columns:
    copy the panel of the right operand, so that it is read in order
    for each register tile: contract
"""

from math import prod

from convopt.analysis.directions import axis_along, is_adjacent
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.lowering import cost
from convopt.lowering.recipes.feeding import Feeding, feed
from convopt.lowering.recipes.patterns import (
    Contraction,
    chain_before,
    loads_and_stores_in,
    loops_behind,
    loops_by_axis,
    plain_loop,
)
from convopt.lowering.recipes.register_tile import Product, hold_in_registers
from convopt.lowering.recipes.schedule import Schedule, extent_of
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.multiples import ceil_div
from convopt.target import Target


def _others(product: Product) -> list[ForOp]:
    return [p for p in product.contraction.parallel if p not in (product.rows, product.columns)]


def _cycles(product: Product, target: Target) -> float:
    gemm, columns = product.gemm, product.columns
    cycles = cost.register_tile(gemm, target).cycles
    written = [transfer for transfer in loads_and_stores_in(columns) if transfer.is_write]
    if not all(is_adjacent(transfer, columns) for transfer in written):
        cycles += 2 * gemm.rows * gemm.columns  # Transposed in, and out again.
    if not gemm.shares_rows and not is_adjacent(product.lhs, columns):
        cycles *= target.lanes(gemm.element_bytes)
    moving = loops_behind(product.rhs.value)
    panels = prod(extent_of(loop) for loop in _others(product) if loop in moving)
    lanes = target.lanes(gemm.element_bytes) if is_adjacent(product.rhs, columns) else 1
    packing = 2 * panels * gemm.depth * gemm.columns / lanes
    return cycles * prod(map(extent_of, _others(product))) + packing


def best_product(contraction: Contraction, target: Target) -> Product | None:
    """The way to see a contraction as a matrix product that is estimated to be fastest."""
    products = [
        product
        for loop in contraction.parallel
        if loop not in contraction.guarded
        and (product := Product.along(contraction, loop))
        and axis_along(product.rhs, loop) is not None
        and (contraction.total is None or axis_along(contraction.total, loop) is not None)
    ]
    return min(products, key=lambda product: _cycles(product, target), default=None)


def _feeding(product: Product) -> Feeding | None:
    """The copy that makes the left operand, if each product of a batch has a slice of its own."""
    batches = [loop for loop in _others(product) if loop in loops_behind(product.rhs.value)]
    leading = [plain_loop(index) for index in product.lhs.subscripts[: len(batches)]]
    if not batches or leading != batches or len(links := chain_before(product.lhs.view)) != 1:
        return None
    is_whole = None not in loops_by_axis(links[0].producer, links[0].buffer)
    return Feeding.of(links) if is_whole and product.rhs.view is not product.lhs.view else None


def schedule_product(s: Schedule, product: Product) -> None:
    gemm, moving = product.gemm, loops_behind(product.rhs.value)
    tile = cost.register_tile(gemm, s.target)
    batches = [name_of(loop) for loop in _others(product) if loop in moving]
    repeats = [name_of(loop) for loop in _others(product) if loop not in moving]
    reductions = [name_of(loop) for loop in product.contraction.reductions]
    rhs, axis = name_of(product.rhs.view), axis_along(product.rhs, product.columns)
    is_along_columns, feeding = is_adjacent(product.rhs, product.columns), _feeding(product)
    is_in_order = is_along_columns and (
        tile.columns == shape_of(product.rhs.view)[-1] or (gemm.rows == tile.rows and not repeats)
    )
    is_shared = product.rhs.view is product.lhs.view

    rows = s.split(name_of(product.rows), tile.rows) if product.rows else None
    columns = s.split(name_of(product.columns), tile.columns)
    panel = [*batches, columns.outer]
    # A panel that would fall out of L2 is summed in several parts.
    parts = gemm.depth * tile.columns * gemm.element_bytes // (s.target.l2_bytes // 2) + 1
    is_in_parts = parts > 1 and not is_in_order and s.extent(reductions[0]) >= parts
    if is_in_parts:
        depth = s.split(reductions[0], ceil_div(s.extent(reductions[0]), parts))
        panel, reductions = [*panel, depth.outer], [depth.inner, *reductions[1:]]
    outer = [*panel, *repeats, *([rows.outer] if rows else [])]
    inner = [*([rows.inner] if rows else []), columns.inner]
    s.reorder(*outer, *inner, *reductions)
    lanes = s.target.lanes(gemm.element_bytes)
    if feeding:
        feed(s, feeding, batches[-1])
    if not is_in_order and not is_shared:
        copying = s.pack(rhs, panel[-1], axis)
        if not is_along_columns:
            transpose_in_tiles(s, copying[0])
        for loop in s.existing(copying[-1]):
            s.vectorize(loop, lanes)
    hold_in_registers(s, outer[-1], inner, columns.inner, reductions, is_partial=is_in_parts)
