"""Recognising a layer in plain loops: a contraction, what feeds it and what finishes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.analysis.accesses import LoadOrStore
from convopt.analysis.directions import axis_along, is_adjacent
from convopt.analysis.nesting import loops_in
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import lanes_of
from convopt.lowering import cost
from convopt.lowering.recipes.patterns import (
    Contraction,
    Link,
    chain_after,
    chain_before,
    find_contraction,
    loads_and_stores_in,
    loops_by_axis,
    mixed_axes,
    plain_loop,
)
from convopt.lowering.recipes.register_tile import Product
from convopt.target import Target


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
    is_packed: bool
    """Whether the right operand is stored in panels. If not, each is copied when its turn comes."""

    @property
    def rows(self) -> ForOp:
        assert self.product.rows is not None
        return self.product.rows

    @property
    def positions(self) -> list[ForOp]:
        """The contraction's loops within a tile, along which the sums are transformed."""
        parallel = self.product.contraction.parallel
        return [parallel[axis] for axis in sorted(mixed_axes(self.finishing[1:]))]

    @property
    def leading(self) -> list[ForOp]:
        """Its loops over images and their lines, if the rows are those of one line."""
        parallel, positions = list(self.product.contraction.parallel), self.positions
        return [loop for loop in parallel[: parallel.index(self.rows)] if loop not in positions]

    @property
    def groups(self) -> list[ForOp]:
        parallel = list(self.product.contraction.parallel)
        return parallel[parallel.index(self.rows) + 1 : -1]

    @property
    def cut(self) -> ForOp:
        """The loop to cut into blocks: an image into bands of lines, a list of rows anywhere."""
        return self.leading[-1] if len(self.leading) > 1 and self.is_packed else self.rows

    @property
    def source(self) -> LoadOrStore:
        """The read of the layer's input."""
        return (
            loads_and_stores_in(self.feeding[-1].producer)[0] if self.feeding else self.product.lhs
        )


def _is_in_panels(product: Product) -> bool:
    within = Index.of(product.columns.iv) % product.stored_columns
    return product.rhs.subscripts[-1] == within * lanes_of(product.rhs.value)


def final_loops(contraction: Contraction, last: Link) -> dict[ForOp, str] | None:
    """For each parallel loop, the last nest's loop along the same axis, if they pair off."""
    if contraction.total is None:
        return None
    own = [plain_loop(index) for index in contraction.total.subscripts]
    final = loops_by_axis(last.consumer, last.buffer)
    if own != list(contraction.parallel) or len(final) != len(own):
        return None
    if set(final) != set(loops_in(last.consumer)):
        return None
    return {loop: name_of(other) for loop, other in zip(contraction.parallel, final) if other}


def find_layer(nest: ForOp, target: Target) -> LayerNests | None:
    contraction, finishing = find_contraction(nest), chain_after(nest)
    if not contraction or not finishing:
        return None
    product = Product.along(contraction, contraction.parallel[-1])
    names = final_loops(contraction, finishing[-1])
    if not product or not product.rows or not names:
        return None
    if axis_along(product.rhs, product.columns) is None and not _is_in_panels(product):
        return None
    tile = cost.register_tile(product.gemm, target)
    as_stored = cost.register_tile(product.gemm, target, product.stored_columns)
    # A narrow operand is one panel as it is, if that is a fair width for a register tile.
    is_one_panel = (
        as_stored.columns == product.gemm.columns and as_stored.cycles < 1.3 * tile.cycles
    )
    group = lanes_of(product.rhs.value)
    is_one_panel &= product.rhs.subscripts[-1] == Index.of(product.columns.iv) * group
    is_one_panel |= group > 1 and is_adjacent(product.rhs, product.columns)
    if is_packed := _is_in_panels(product) or is_one_panel:
        tile = as_stored
    return LayerNests(product, tile, chain_before(product.lhs.view), finishing, names, is_packed)
