"""Plans for a contraction that came with none, such as one that a user wrote as loops."""

from math import prod

from xdsl.dialects.func import FuncOp

from convopt.analysis.accesses import loads_and_stores_in
from convopt.analysis.directions import axis_along, is_adjacent
from convopt.analysis.links import chain_after, epilogue_loops
from convopt.analysis.products import Product, SumOfProducts, find_sum_of_products, scalar_nests
from convopt.analysis.ranges import (
    extent_of,
    has_symbolic_length,
    likely_bytes,
    likely_shape,
    simplified,
)
from convopt.analysis.variance import loops_behind
from convopt.dialects.conv.plans import NO_ROWS, GemmPlan, Plan, ProductPlan, plans_of
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, is_vector, lanes_of
from convopt.dialects.views import offset_of, stated_strides
from convopt.lowering import cost
from convopt.multiples import ceil_div
from convopt.target import Target


def plan_for(found: SumOfProducts, kind: type[Plan], target: Target) -> Plan | None:
    """None if no plan of that kind fits."""
    return _gemm_plan(found, target) if kind is GemmPlan else _product_plan(found, target)


def plans_for(function: FuncOp, target: Target) -> list[Plan]:
    """One for each contraction, if the function has been given none."""
    sums = () if plans_of(function) else map(find_sum_of_products, scalar_nests(function))
    found = (_gemm_plan(s, target) or _product_plan(s, target) for s in sums if s)
    return list(filter(None, found))


def _product_plan(found: SumOfProducts, target: Target) -> ProductPlan | None:
    products = [
        product
        for loop in found.parallel
        if loop not in found.guarded and (product := Product.along(found, loop))
        if all(axis_along(a, loop) is not None for a in (product.rhs, found.total) if a)
    ]
    if not products:
        return None
    product = min(products, key=lambda product: _cycles(product, target))
    tile = cost.register_tile(gemm := _sizes(product, target), target)
    rows = name_of(product.rows) if product.rows else NO_ROWS
    return ProductPlan(rows, name_of(product.columns), tile.shape, cost.parts(gemm, tile, target))


def _gemm_plan(found: SumOfProducts, target: Target) -> GemmPlan | None:
    has_epilogue = epilogue_loops(found, chain_after(found.nest))
    product = Product.along(found, found.parallel[-1]) if has_epilogue else None
    if not product or not product.rows:
        return None
    gemm, rhs, group = _sizes(product, target), product.rhs, lanes_of(product.rhs.value)
    stored, column = likely_shape(rhs.view)[-1] // group, Index.of(product.columns.iv)
    if axis_along(rhs, product.columns) is None and rhs.subscripts[-1] != column % stored * group:
        return None
    if axis_along(rhs, product.columns) is None or group > 1:  # It is stored in panels.
        tile, pack = cost.register_tile(gemm, target, stored), False
    else:
        tile, pack = cost.tile_for_unpacked(gemm, target)
        pack |= rhs.subscripts[-1] != column or stored != gemm.columns
    if pack and any(map(has_symbolic_length, found.reductions)):
        return None  # A whole panel would have no fixed size.
    rows = extent_of(product.rows)
    if not pack:
        row_bytes, panels = gemm.depth * gemm.element_bytes, ceil_div(gemm.columns, tile.columns)
        operands = cost.Operands(rows, row_bytes, likely_bytes(rhs.view), panels)
        rows = cost.block_rows(operands, tile.rows, target)
    return GemmPlan(name_of(product.rows), name_of(product.columns), tile.shape, rows, pack=pack)


def _sizes(product: Product, target: Target) -> cost.Gemm:
    lhs, rhs, rows = product.lhs, product.rhs, product.rows
    size, step = element_bytes((product.found.total or rhs).value), None
    if rows and rows not in loops_behind(lhs.view) and None not in stated_strides(lhs.view):
        step = simplified(offset_of(lhs.view, lhs.subscripts)).slope(rows.iv)
    return cost.Gemm(
        rows=extent_of(rows) if rows else 1,
        columns=extent_of(product.columns),
        depth=prod(map(extent_of, product.found.reductions)),
        element_bytes=size,
        shares_rows=product.shares_rows,
        max_rows=cost.max_rows(None if step is None else step * element_bytes(lhs.view), target),
        dot_bytes=element_bytes(rhs.value) * is_vector(rhs.value),
    )


def _cycles(product: Product, target: Target) -> float:
    gemm, columns = _sizes(product, target), product.columns
    cycles, lanes = cost.register_tile(gemm, target).cycles, target.lanes(gemm.element_bytes)
    if not all(is_adjacent(a, columns) for a in loads_and_stores_in(columns) if a.is_write):
        cycles += 2 * gemm.rows * gemm.columns  # Transposed in, and out again.
    if not gemm.shares_rows and not is_adjacent(product.lhs, columns):
        cycles *= lanes
    packing = 2 * gemm.depth * gemm.columns / (lanes if is_adjacent(product.rhs, columns) else 1)
    batches, repeats = (prod(map(extent_of, loops)) for loops in (product.batches, product.repeats))
    return (cycles * repeats + packing) * batches
