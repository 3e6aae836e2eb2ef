"""The recipe for a `#conv.product` plan: a contraction on its own, with operands in any layout.

for each panel of columns:
    copy the panel of the right operand, so that it is read in order
    for each register tile: contract
"""

from collections.abc import Sequence
from dataclasses import replace

from convopt.analysis.directions import is_adjacent
from convopt.analysis.ranges import has_symbolic_length, plain_loop
from convopt.dialects.conv.plans import ProductPlan
from convopt.dialects.types import shape_of
from convopt.lowering.recipes.contraction import Contraction, Producer
from convopt.lowering.recipes.packing import pack_by_copying, pack_in_loop
from convopt.lowering.recipes.register_tile import accumulate_in_registers
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.lowering.recipes.vectors import vectorize
from convopt.multiples import ceil_div
from convopt.schedule import Schedule

_SHORTEST_OPEN_PART = 512  # A sum of a million products then has no more than 2,048 parts.


def schedule_product(s: Schedule, gemm: Contraction, plan: ProductPlan) -> None:
    product, packing = gemm.product, _packing_for_each_batch(gemm)
    batches, repeats = list(map(s.loop, product.batches)), list(map(s.loop, product.repeats))
    is_along_columns = is_adjacent(product.rhs, product.columns)
    is_read_once = gemm.rows.extent == plan.tile[0] and not repeats
    is_in_order = is_along_columns and (is_read_once or plan.panel == shape_of(gemm.rhs.value)[-1])

    m, n = s.split(gemm.rows, plan.tile[0]), s.split(gemm.columns, plan.panel)
    panel, depth = [*batches, n.outer], gemm.reductions[0].extent
    # A copied panel needs a fixed size, so a sum of symbolic length is always cut into parts.
    is_open = has_symbolic_length(gemm.reductions[0].op)
    if is_in_parts := (is_open or 1 < plan.parts <= depth) and not is_in_order:
        part = max(ceil_div(depth, max(plan.parts, 1)), _SHORTEST_OPEN_PART * is_open)
        k = s.split(gemm.reductions[0], part)
        panel, gemm = [*panel, k.outer], replace(gemm, reductions=[k.inner, *gemm.reductions[1:]])
    outer = [*panel, *repeats, *filter(None, [m.outer])]
    s.reorder(*outer, m.inner, n.inner, *gemm.reductions)
    if packing:
        pack_in_loop(s, packing, batches[-1])
    if not is_in_order and product.rhs.view is not product.lhs.view:
        copying = pack_by_copying(s, gemm, panel[-1])
        if is_along_columns or not transpose_in_tiles(s, copying[0]):
            vectorize(s, copying[-1], gemm.lanes)
    accumulate_in_registers(s, gemm, outer[-1], [m.inner], n.inner, partial=is_in_parts)


def _packing_for_each_batch(gemm: Contraction) -> Sequence[Producer]:
    """The copy that makes the left operand, if each product of a batch has a slice of its own."""
    product, chain = gemm.product, gemm.lhs_packing
    leading = [plain_loop(index) for index in product.lhs.subscripts[: len(product.batches)]]
    is_sliced = bool(leading) and leading == product.batches and len(chain) == 1
    is_own = is_sliced and None not in chain[0].axes and product.rhs.view is not product.lhs.view
    return chain if is_own else ()
