"""The recipe for a `#conv.gemm` plan. Its loops are those of BLIS.

for each block of rows:
    pack the block of the left operand, which then stays in the cache
    for each panel of columns:
        for each register tile: contract, and run the epilogue on the accumulators

It is the epilogue's nest that is tiled. The other nests are then computed inside its loops.
"""

from dataclasses import dataclass, replace
from math import prod

from convopt.dialects.conv.plans import GemmPlan
from convopt.dialects.index import variables_of
from convopt.dialects.types import is_float
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.packing import (
    pack_by_copying,
    pack_in_loop,
    scale_in_loop,
    spread_over_cache,
)
from convopt.lowering.recipes.prefetching import (
    prefetch_activations,
    prefetch_planes,
    prefetch_weights,
)
from convopt.lowering.recipes.register_tile import accumulate_in_registers
from convopt.lowering.recipes.vectors import vectorize
from convopt.passes.loops.start_sum import find_addend
from convopt.schedule import Loop, Schedule, Split

# Below this depth, passing the accumulators through memory to the epilogue would show.
_SHALLOW = 128


@dataclass(frozen=True)
class Tiling:
    """The epilogue's loops after tiling."""

    block: Loop
    panel: Split
    rows: Loop
    """Over the rows of one register tile, or of the block."""


def schedule_gemm(s: Schedule, gemm: Contraction, plan: GemmPlan) -> None:
    tiling = tile_epilogue(s, gemm, plan)
    if gemm.scaling:
        scale_in_loop(s, gemm, tiling.block)
    else:
        pack_in_loop(s, gemm.lhs_packing, tiling.block)
    copying = pack_panel(s, gemm, tiling.panel.outer) if plan.pack else s.loop()
    s.peel_partial_tiles(tiling.panel.inner, gemm.columns)
    vectorize(s, copying, gemm.lanes)
    write_micro_kernel(s, gemm, plan, tiling)
    if copying:
        prefetch_planes(s, tiling.panel.outer)


def start_from_bias(s: Schedule, gemm: Contraction) -> None:
    """That spares requantisation one op of five. Floats would lose digits, and gain no time."""
    for sums in (link.buffer for link in gemm.accumulators[:1] if not is_float(link.buffer.value)):
        found = find_addend(sums.value, s.function)
        if not isinstance(found, str) and len(set(variables_of(found.subscripts))) == 1:
            s.start_sum(sums)


def tile_epilogue(s: Schedule, gemm: Contraction, plan: GemmPlan) -> Tiling:
    """Cut it into blocks, panels and register tiles, and compute the accumulators of each there."""
    rows, columns, *images = gemm.in_epilogue(gemm.rows, gemm.columns, *gemm.images)
    blocks = s.split(gemm.epilogue[gemm.named(plan.lines)] if plan.lines else rows, plan.block)
    block, outside = blocks.outer, list(dict.fromkeys([*images, blocks.outer]))
    inside, rows = ([blocks.inner], rows) if plan.lines else ([], blocks.inner)
    if plan.shares > 1:
        shares = s.split(columns, max(columns.extent // plan.shares, 1))
        outside, columns = [shares.outer, *outside], shares.inner
    panel = s.split(columns, plan.panel)
    # An output of Winograd needs the accumulators at all positions, so a block of them is kept.
    # The same goes for tiles that take turns at the sum.
    keeps_block = gemm.positions or plan.steps
    tile = Split(panel.outer, rows) if keeps_block else s.split(rows, plan.tile[0])
    inside = inside if keeps_block else [*inside, tile.outer]
    groups, positions = gemm.in_epilogue(*gemm.groups), gemm.in_epilogue(*gemm.positions)
    s.reorder(*outside, *groups, panel.outer, *inside, tile.inner, panel.inner, *positions)

    accumulators, *transformed = (link.buffer for link in gemm.accumulators)
    for buffer in reversed(transformed[bool(gemm.scaling) :]):
        s.fuse_at(buffer, panel.inner)
    if gemm.scaling:
        _scale_back_in_registers(s, gemm, panel.inner)
    s.fuse_at(accumulators, tile.outer, plan.panel)
    if positions:
        spread_over_cache(s, accumulators, len(positions))
    return Tiling(block, panel, tile.inner)


def _scale_back_in_registers(s: Schedule, gemm: Contraction, lane: Loop) -> None:
    """Each sum is scaled back as the epilogue, or a line of the first transform, reads it."""
    _, sums, *transformed = gemm.accumulators
    s.fuse_at(sums.buffer, [lane, *(x for t in transformed[:1] for x in t.loops if x)][-1])
    s.unroll(s.loop(*sums.loops), late=True)


def pack_panel(s: Schedule, gemm: Contraction, panel: Loop) -> Loop:
    """Make each panel of the right operand at its turn. Returns a loop left to vectorize."""
    if gemm.rhs_axis is None:
        pack_in_loop(s, gemm.rhs_packing, panel)
        return s.loop()
    return pack_by_copying(s, gemm, panel)[-1]


def write_micro_kernel(s: Schedule, gemm: Contraction, plan: GemmPlan, tiling: Tiling) -> None:
    """Vectorize the epilogue, and keep each tile of accumulators in registers for its sum."""
    s.unroll(s.loop(*gemm.in_epilogue(*gemm.positions[-1:])), late=True)
    vectorize(s, tiling.panel.inner, gemm.lanes)
    m, n = s.split(gemm.rows, plan.tile[0]), s.split(gemm.columns, plan.panel)
    if not m.outer and not n.outer:
        return
    s.reorder(m.outer, n.outer, m.inner, n.inner)
    window = gemm.reductions[-1:] if plan.slides else []
    s.reorder(*(loop for loop in gemm.reductions if loop not in window), m.inner, n.inner, *window)
    weights_loop = [tiling.panel.outer, *gemm.positions][-1]
    if plan.steps:  # All tiles use a stretch of the panel while it is in L1.
        *taps, k = gemm.reductions
        k = s.split(k, plan.steps)
        s.reorder(*taps, k.outer, m.outer, n.outer, k.inner, m.inner, n.inner)
        gemm, weights_loop = replace(gemm, reductions=[k.inner]), k.outer
    if gemm.rhs_axis is None or not plan.pack:  # The right operand is stored in panels.
        prefetch_weights(s, gemm, weights_loop, plan.streamed)
        prefetch_activations(s, gemm, tiling.block)
    is_shallow = not plan.steps and prod(loop.extent for loop in gemm.reductions) < _SHALLOW
    is_plain = gemm.has_vector_epilogue and not gemm.has_guards and not gemm.positions
    epilogue = [tiling.panel.inner, tiling.rows] if is_shallow and is_plain else []
    at, is_partial = n.outer or m.outer, bool(plan.steps)
    accumulate_in_registers(s, gemm, at, [m.inner], n.inner, epilogue, is_partial, plan.slides)
