"""Handles on a contraction's loops and buffers, in the roles that a plan gives them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.analysis.accesses import LoadOrStore, allocation_of, buffers_of, loads_and_stores_in
from convopt.analysis.directions import axis_along, is_adjacent
from convopt.analysis.links import (
    Link,
    chain_after,
    chain_before,
    epilogue_loops,
    loops_by_axis,
    scaling_before,
)
from convopt.analysis.nesting import loops_in
from convopt.analysis.products import Product, SumOfProducts
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.conv.plans import NO_ROWS, GemmPlan, Plan
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import element_bytes
from convopt.errors import Error
from convopt.lowering.recipes.transposing import is_wide_transposition
from convopt.schedule import Buffer, Loop, Schedule


@dataclass(frozen=True)
class Producer:
    """A nest that fills a scratch buffer."""

    buffer: Buffer
    loops: Sequence[Loop]
    axes: Sequence[Loop | None]
    """The loop along each axis of the buffer. A transform has none along the axis that it mixes."""


def mixed_axes(chain: Sequence[Producer]) -> set[int]:
    return {axis for link in chain for axis, loop in enumerate(link.axes) if loop is None}


def _first_load(nest: ForOp) -> LoadOrStore:
    return next(access for access in loads_and_stores_in(nest) if not access.is_write)


@dataclass(frozen=True)
class Contraction:
    """`accumulators[rows, columns] += lhs[rows, reductions] * rhs[reductions, columns]`"""

    product: Product
    """Its ops, which are of use only until the first step."""
    parallel: Sequence[Loop]
    rows: Loop
    columns: Loop
    reductions: Sequence[Loop]
    rhs: Buffer
    rhs_axis: int | None
    """The axis of `rhs` along which the columns run. None if it is stored in panels."""
    lanes: int
    lhs_packing: Sequence[Producer]
    """The nests that make the left operand: a gather, and then any transforms."""
    scaling: Sequence[Producer]
    """The nests that then take a norm of each row, and scale it."""
    rhs_packing: Sequence[Producer]
    accumulators: Sequence[Producer]
    """The contraction's own buffer, and then those of the stages up to the epilogue."""
    epilogue: Mapping[Loop, Loop]
    """For each parallel loop, the loop along the same axis in the last nest. Empty with none."""
    has_vector_epilogue: bool
    """Whether all that the epilogue reads and writes lies along its innermost loop."""
    has_guards: bool
    tensors: Sequence[Buffer]
    """The layer's input and the tensors of its epilogue, unless they are scratch."""
    result: Buffer

    @staticmethod
    def of(s: Schedule, found: SumOfProducts, plan: Plan) -> Contraction:
        by_name = {name_of(loop): loop for loop in found.parallel}
        columns, rows = by_name.get(plan.columns), by_name.get(plan.rows)
        product = Product.along(found, columns, rows) if columns else None
        if not product or (not rows and plan.rows != NO_ROWS):
            raise Error(f"the plan {plan} does not fit these loops", found.parallel[0])

        def producers(links: Sequence[Link]) -> list[Producer]:
            return [
                Producer(
                    s.buffer(link.buffer),
                    list(map(s.loop, loops_in(link.producer))),
                    [loop and s.loop(loop) for loop in loops_by_axis(link.producer, link.buffer)],
                )
                for link in links
            ]

        own: dict[ForOp | None, Loop] = {loop: s.loop(loop) for loop in found.parallel}
        is_scaled = isinstance(plan, GemmPlan) and plan.scaled
        scaling = scaling_before(found, product.lhs.view) if is_scaled else []
        lhs = _first_load(scaling[0].producer) if scaling else product.lhs
        before, after = chain_before(lhs.view, is_scaled), chain_after(found.nest, is_scaled)
        if len(before) == 1 and is_wide_transposition(before[0].producer, s.target):
            before = []  # It is faster in square tiles of its own than row by row.
        last = after[-1].consumer if after else found.nest
        source = _first_load(before[0].producer) if before else lhs
        accesses, lane = loads_and_stores_in(last), loops_in(last)[-1]
        moving = (access for access in accesses if any(i.uses(lane.iv) for i in access.subscripts))
        views = dict.fromkeys(access.view for access in (source, *accesses))
        written = buffers_of(next(access.view for access in accesses if access.is_write))
        return Contraction(
            product,
            list(own.values()),
            own.get(rows) or s.loop(),
            own[columns],
            list(map(s.loop, found.reductions)),
            s.buffer(product.rhs.view),
            axis_along(product.rhs, product.columns),
            s.target.lanes(element_bytes((found.total or product.rhs).value)),
            producers(before),
            producers(scaling),
            producers(chain_before(product.rhs.view)),
            producers(after),
            {own[loop]: s.loop(other) for loop, other in epilogue_loops(found, after).items()},
            all(is_adjacent(access, lane) for access in moving),
            any(isinstance(op, IfOp) for op in walk(last)),
            [s.buffer(view) for view in views if allocation_of(view) is None],
            s.buffer(*(b for b in written if isinstance(b, SSAValue))),
        )

    def named(self, name: str) -> Loop:
        """The parallel loop that a plan names."""
        if not (found := [loop for loop in self.parallel if loop.names == [name]]):
            raise Error(f"the plan names '{name}', which is no loop of the result", self.columns.op)
        return found[0]

    @property
    def positions(self) -> list[Loop]:
        """The loops within a tile of Winograd's, along which the accumulators are transformed."""
        return [self.parallel[axis] for axis in sorted(mixed_axes(self.accumulators[1:]))]

    @property
    def images(self) -> list[Loop]:
        """The loops outside the rows: over the batch, and over the lines of each image."""
        outside = self.parallel[: self.parallel.index(self.rows)]
        return [loop for loop in outside if loop not in self.positions]

    @property
    def groups(self) -> Sequence[Loop]:
        return self.parallel[self.parallel.index(self.rows) + 1 : -1]

    def in_epilogue(self, *loops: Loop) -> list[Loop]:
        if self.rows not in self.epilogue:
            raise Error("the plan needs rows, and an epilogue with the same loops", self.columns.op)
        return [self.epilogue[loop] for loop in loops]
