"""The schedule of a contraction whose vectors run along lines, and slide along them as it sums.

for each band of lines:
    copy the band, so that it stays in the cache
    for each register tile of some filters, lines and columns: contract, and finish the sums
"""

from dataclasses import dataclass
from math import prod

from convopt.analysis.directions import is_adjacent
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, element_bytes
from convopt.lowering import cost
from convopt.lowering.recipes.feeding import Feeding, feed
from convopt.lowering.recipes.layer_nests import final_loops
from convopt.lowering.recipes.patterns import (
    Link,
    chain_after,
    chain_before,
    find_contraction,
    loops_behind,
)
from convopt.lowering.recipes.register_tile import Product, hold_in_registers
from convopt.lowering.recipes.schedule import Schedule, extent_of
from convopt.lowering.recipes.streaming import stream_planes
from convopt.multiples import round_up


@dataclass(frozen=True)
class StencilNests:
    product: Product
    """Its rows are the filters, and its right operand is the image."""
    gathered: Link
    sums: Link
    final_loops: dict[ForOp, str]


def find_stencil(nest: ForOp) -> StencilNests | None:
    contraction, finishing = find_contraction(nest), chain_after(nest)
    if not contraction or len(finishing) != 1 or len(contraction.parallel) < 4:
        return None
    *_, filters, columns = contraction.parallel
    product, final = Product.along(contraction, columns), final_loops(contraction, finishing[0])
    if not product or not final or product.rows is not filters or not product.gemm.shares_rows:
        return None
    feeding = chain_before(product.rhs.view)
    # Each image has a right operand of its own, so that is no packed filter.
    is_image = contraction.parallel[0] in loops_behind(product.rhs.value)
    if not is_image or not is_adjacent(product.rhs, columns) or len(feeding) != 1:
        return None
    return StencilNests(product, feeding[0], finishing[0], final)


def schedule_stencil(s: Schedule, nests: StencilNests) -> None:
    contraction, final = nests.product.contraction, nests.final_loops
    *leading, filters, columns = contraction.parallel
    lines = leading[2:][-1:]  # The first two are the batch and the groups.
    gemm, height = nests.product.gemm, prod(map(extent_of, lines))
    stencil = cost.Stencil(gemm.rows, height, gemm.columns, gemm.depth, gemm.element_bytes)
    tile = cost.stencil_tile(stencil, s.target, must_divide=True)
    outside = [final[loop] for loop in leading if loop not in lines]
    own = [name_of(loop) for loop in (*lines, filters, columns)]
    reductions, sums = list(map(name_of, contraction.reductions)), name_of(nests.sums.buffer)
    feeding, gathered = Feeding.of([nests.gathered]), nests.gathered.buffer
    planes = prod(map(extent_of, leading[:2]))
    line_bytes = bytes_of(gathered) // planes // prod(map(extent_of, leading[2:]))
    line_bytes *= prod(map(extent_of, contraction.reductions[1:-2]))
    is_copied_whole = len(leading) > 3 and cost.stays_in_l2(bytes_of(gathered) // planes, s.target)
    lanes = s.target.lanes(element_bytes(nests.sums.buffer))

    down, across = s.split(final[filters], tile.filters), s.split(final[columns], tile.columns)
    if lines:
        size = round_up(cost.tall_band(height, line_bytes, planes, s.target), tile.lines)
        band = s.split(final[lines[0]], size)
        rows = s.split(band.inner, tile.lines)
        outside, tiles = [*outside, band.outer], [down.outer, rows.outer, across.outer]
        s.reorder(*outside, *tiles, rows.inner, down.inner, across.inner)
    else:
        s.reorder(*outside, *(tiles := [across.outer, down.outer]), down.inner, across.inner)
    s.fuse_at(sums, tiles[-1], tile.columns)
    feed(s, feeding, outside[1] if is_copied_whole else outside[-1])
    if inner := s.existing(*own):
        # A loop of one iteration keeps the last nest, whose tiles may be partial, out of registers.
        whole, has_lanes = s.split(inner[0], s.extent(inner[0])), own[-1] in inner
        inner[0] = whole.inner
        hold_in_registers(s, whole.outer, inner, inner[-1] if has_lanes else None, reductions)
    for version in s.versions([across.inner]):
        s.vectorize(version(across.inner), lanes)
    stream_planes(s, across.outer)
