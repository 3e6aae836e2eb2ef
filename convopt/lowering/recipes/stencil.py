"""The schedule of a contraction whose vectors run along lines, and slide along them as it sums.

for each band of lines:
    copy the band, so that it stays in the cache
    for each register tile of some filters, lines and columns: contract, and finish the sums
"""

from collections.abc import Sequence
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
    loads_and_stores_in,
    loops_behind,
)
from convopt.lowering.recipes.register_tile import Product, hold_in_registers
from convopt.lowering.recipes.schedule import Schedule, extent_of
from convopt.lowering.recipes.streaming import stream_bands, stream_planes
from convopt.multiples import round_up
from convopt.target import Target


@dataclass(frozen=True)
class StencilNests:
    product: Product
    """Its rows are the filters, and its right operand is the image."""
    planes: Sequence[ForOp]
    """The contraction's loops over the batch and the groups."""
    slices: Sequence[ForOp]
    """Its loop over the depth of a volume, if there is one."""
    lines: ForOp | None
    filters: ForOp
    gathered: Link
    sums: Link
    final_loops: dict[ForOp, str]

    @property
    def height(self) -> int:
        return extent_of(self.lines) if self.lines else 1

    @property
    def plane_bytes(self) -> int:
        """Of the copy of one group's channels in one image."""
        return bytes_of(self.gathered.buffer) // prod(map(extent_of, self.planes))

    def tile(self, target: Target) -> cost.StencilTile:
        """The algorithm has rounded the loops up to its best tile, which therefore divides them."""
        gemm = self.product.gemm
        sizes = cost.Stencil(gemm.rows, self.height, gemm.columns, gemm.depth, gemm.element_bytes)
        return cost.stencil_tile(sizes, target, must_divide=True)

    def band(self, target: Target) -> int:
        """How many lines of the result to compute from one copy."""
        _, *taps = self.product.contraction.reductions
        line_bytes = self.plane_bytes // (prod(map(extent_of, self.slices)) * self.height)
        line_bytes *= prod(map(extent_of, taps[:-2]))  # Each tap in depth has its own slice.
        return cost.tall_band(self.height, line_bytes, prod(map(extent_of, self.planes)), target)


def find_stencil(nest: ForOp) -> StencilNests | None:
    contraction, finishing = find_contraction(nest), chain_after(nest)
    if not contraction or len(finishing) != 1 or len(contraction.parallel) < 4:
        return None
    batch, groups, *axes, filters, columns = contraction.parallel
    product, final = Product.along(contraction, columns), final_loops(contraction, finishing[0])
    if not product or not final or product.rows is not filters or not product.gemm.shares_rows:
        return None
    feeding = chain_before(product.rhs.view)
    # Each image has a right operand of its own, so that is no packed filter.
    is_image = batch in loops_behind(product.rhs.value)
    if not is_image or not is_adjacent(product.rhs, columns) or len(feeding) != 1:
        return None
    slices, lines = axes[:-1], axes[-1] if axes else None
    return StencilNests(
        product, (batch, groups), slices, lines, filters, feeding[0], finishing[0], final
    )


def schedule_stencil(s: Schedule, nests: StencilNests) -> None:
    lines, filters, columns = nests.lines, nests.filters, nests.product.columns
    tile, final = nests.tile(s.target), nests.final_loops
    size = round_up(nests.band(s.target), tile.lines)
    planes = [final[loop] for loop in nests.planes]
    outside = [*planes, *(final[loop] for loop in nests.slices)]
    own = [name_of(loop) for loop in (lines, filters, columns) if loop]
    reductions = list(map(name_of, nests.product.contraction.reductions))
    feeding, sums = Feeding.of([nests.gathered]), name_of(nests.sums.buffer)
    source = name_of(loads_and_stores_in(nests.gathered.producer)[0].view)
    is_copied_whole = nests.slices and cost.stays_in_l2(nests.plane_bytes, s.target)
    lanes = s.target.lanes(element_bytes(nests.sums.buffer))

    down, across = s.split(final[filters], tile.filters), s.split(final[columns], tile.columns)
    if lines:
        band = s.split(final[lines], size)
        rows = s.split(band.inner, tile.lines)
        outside, tiles = [*outside, band.outer], [down.outer, rows.outer, across.outer]
        s.reorder(*outside, *tiles, rows.inner, down.inner, across.inner)
    else:
        s.reorder(*outside, *(tiles := [across.outer, down.outer]), down.inner, across.inner)
    s.fuse_at(sums, tiles[-1], tile.columns)
    feed(s, feeding, planes[-1] if is_copied_whole else outside[-1])
    for channels in s.existing(*feeding.outside[len(planes) :][:1]):
        stream_bands(s, source, channels)
    if inner := s.existing(*own):
        # A loop of one iteration keeps the last nest, whose tiles may be partial, out of registers.
        whole, has_lanes = s.split(inner[0], s.extent(inner[0])), own[-1] in inner
        inner[0] = whole.inner
        hold_in_registers(s, whole.outer, inner, inner[-1] if has_lanes else None, reductions)
    for version in s.versions([across.inner]):
        s.vectorize(version(across.inner), lanes)
    stream_planes(s, across.outer)
