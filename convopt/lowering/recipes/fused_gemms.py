"""The recipe for two `#conv.gemm` plans in one kernel. The second layer keeps the channels apart.

for each band of lines:
    for each panel of channels:
        the first layer, for just that band and panel, into scratch that stays in the cache
        the second layer
"""

from dataclasses import replace

from convopt.analysis.links import result_of
from convopt.analysis.products import scalar_nests
from convopt.dialects.conv.plans import GemmPlan
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.elementwise import vectorize_nest
from convopt.lowering.recipes.gemm import tile_epilogue, write_micro_kernel
from convopt.lowering.recipes.packing import pack_in_loop
from convopt.schedule import Schedule


def schedule_fused_gemms(
    s: Schedule, first: Contraction, first_plan: GemmPlan, second: Contraction, plan: GemmPlan
) -> None:
    between = s.buffer(result_of(first.product.found))
    gathers = [link.buffer for link in second.lhs_packing if link.buffer.names != between.names]
    second = replace(second, lhs_packing=())

    outer = tile_epilogue(s, second, plan)
    for buffer in (*gathers, between):
        s.fuse_at(buffer, outer.panel.outer)
    inner = tile_epilogue(s, first, first_plan, outer.block)
    pack_in_loop(s, first.lhs_packing, outer.block)
    s.peel_partial_tiles(outer.panel.inner, second.columns, inner.panel.inner, first.columns)
    write_micro_kernel(s, first, first_plan, inner)
    write_micro_kernel(s, second, plan, outer)
    for nest in s.loop(*(nest for op in outer.panel.outer.ops for nest in scalar_nests(op))):
        vectorize_nest(s, nest)
