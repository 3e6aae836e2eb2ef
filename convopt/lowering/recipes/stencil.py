"""The recipe for a `#conv.stencil` plan: vectors run along lines, and slide along them to sum.

for each band of lines:
    copy the band, so that it stays in the cache
    for each register tile of some filters, lines and columns: contract, and run the epilogue

The image is the right operand here, since it is the one that varies along the lanes.
"""

from convopt.analysis.accesses import loads_and_stores_in
from convopt.dialects.conv.plans import StencilPlan
from convopt.errors import Error
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.packing import pack_in_loop
from convopt.lowering.recipes.prefetching import prefetch_bands, prefetch_planes
from convopt.lowering.recipes.register_tile import accumulate_in_registers
from convopt.lowering.recipes.vectors import vectorize
from convopt.schedule import Schedule


def schedule_stencil(s: Schedule, stencil: Contraction, plan: StencilPlan) -> None:
    own_lines = stencil.named(plan.lines) if plan.lines else s.loop()
    filters, columns = stencil.in_epilogue(stencil.rows, stencil.columns)
    # These run over the batch, the groups, and the slices of a volume.
    planes = stencil.in_epilogue(*(loop for loop in stencil.images if loop is not own_lines))
    if len(planes) < 2 or len(stencil.rhs_packing) != 1 or len(stencil.accumulators) != 1:
        raise Error("a stencil needs a batch, groups, and a copy of its image", columns.op)
    (copy,) = stencil.rhs_packing
    image = s.buffer(loads_and_stores_in(copy.loops[0].op)[0].view)

    f, x = s.split(filters, plan.tile[0]), s.split(columns, plan.panel)
    band = s.split(stencil.epilogue.get(own_lines, own_lines), plan.block or 1)
    y = s.split(band.inner, plan.tile[1])
    tiles = [f.outer, y.outer, x.outer] if own_lines else [x.outer, f.outer]
    s.reorder(*planes, band.outer, *tiles, y.inner, f.inner, x.inner)
    s.fuse_at(stencil.accumulators[0].buffer, tiles[-1], plan.panel)
    pack_in_loop(s, [copy], planes[1] if plan.whole else band.outer or planes[-1])
    for channels in filter(None, copy.axes[2:3]):
        prefetch_bands(s, image, channels)

    if inner := list(filter(None, (own_lines, stencil.rows, stencil.columns))):
        # A loop of one iteration keeps the epilogue, whose tiles may be partial, out of registers.
        once = s.split(inner[0], inner[0].extent)
        rows, lanes = [once.inner, *inner[1:]], s.loop()
        lanes = rows.pop() if stencil.columns else lanes
        accumulate_in_registers(s, stencil, once.outer, rows, lanes)
    s.peel_partial_tiles(x.inner)
    vectorize(s, x.inner, stencil.lanes)
    prefetch_planes(s, x.outer)
