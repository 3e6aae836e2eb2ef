"""Recognising contractions, and the nests that feed them and finish them, in plain loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import (
    LoadOrStore,
    allocation_of,
    as_load_or_store,
    buffers_of,
    direct_users,
)
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.nesting import ancestor_in, ancestors, enclosing_loops, free_values, users
from convopt.analysis.ranges import loop_of, resolve
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.conv import DotOp
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import is_vector

_FUSED = ("math.fma", "conv.dot")
_CONVERSIONS = arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp | arith.SIToFPOp | arith.TruncFOp


def loops_behind(*values: SSAValue) -> set[ForOp]:
    """The loops whose induction variables the values are computed from."""
    seen, pending = set(values), list(values)
    while pending:
        owner = pending.pop().owner
        sources = () if isinstance(owner, Block) else free_values(owner)
        pending += [value for value in sources if value not in seen]
        seen.update(sources)
    return {loop for value in seen if (loop := loop_of(value))}


def plain_loop(index: Index) -> ForOp | None:
    """The loop whose induction variable is the whole subscript."""
    return loop_of(resolve(index).single_term)


@dataclass(frozen=True)
class Contraction:
    """`total += factors[0] * factors[1]`, with the loops around it from the outside in."""

    factors: tuple[LoadOrStore, LoadOrStore]
    total: LoadOrStore | None
    """None while the sum is carried in `iter_args`."""
    parallel: Sequence[ForOp]
    reductions: Sequence[ForOp]
    guarded: set[ForOp]
    """The loops that a condition around the update depends on."""

    @property
    def bounding(self) -> set[ForOp]:
        """The loops that the bounds of others depend on, as the rows of a triangle are."""
        bounds = (b for loop in (*self.parallel, *self.reductions) for b in loop.get_indices())
        return loops_behind(*variables_of(bounds))


def find_contraction(root: Operation) -> Contraction | None:
    for op in walk(root):
        if not isinstance(op, arith.AddfOp | arith.AddiOp) and op.name not in _FUSED:
            continue
        user, factors = op.results[0].get_user_of_unique_use(), _factors(op)
        if user is None or factors is None or is_vector(op.results[0]):
            continue
        loops, total = enclosing_loops(op), as_load_or_store(user)
        if accumulation_of(user) and total:
            if any(buffers_of(factor.view) & buffers_of(total.view) for factor in factors):
                continue  # A factor may be an earlier total, as in a triangular solve.
            spanned = loops_behind(*user.operands[1:])
            reductions = [loop for loop in loops if loop not in spanned]
        elif isinstance(user, affine.YieldOp):
            reductions = [loop for loop in loops if loop.results]
        else:
            continue
        conditions = [outer for outer in ancestors(op) if isinstance(outer, affine.IfOp)]
        guarded = loops_behind(*(value for guard in conditions for value in guard.operands))
        if reductions and (parallel := [loop for loop in loops if loop not in reductions]):
            return Contraction(factors, total, parallel, reductions, guarded)
    return None


def _factors(update: Operation) -> tuple[LoadOrStore, LoadOrStore] | None:
    products = [update] if update.name in _FUSED else [v.owner for v in update.operands]
    for product in products:
        if product is update or isinstance(product, arith.MulfOp | arith.MuliOp):
            assert isinstance(product, Operation)
            lhs, rhs = map(_load_behind, product.operands[:2])
            if lhs and rhs:
                return lhs, rhs
    return None


def _load_behind(value: SSAValue) -> LoadOrStore | None:
    if isinstance(owner := value.owner, _CONVERSIONS):
        return _load_behind(owner.operands[0])
    return as_load_or_store(owner) if isinstance(owner, Operation) else None


def loads_and_stores_in(root: Operation) -> list[LoadOrStore]:
    return [transfer for op in walk(root) if (transfer := as_load_or_store(op))]


@dataclass(frozen=True)
class Link:
    """Scratch that one nest fills and one other nest reads."""

    buffer: SSAValue
    producer: ForOp
    consumer: ForOp


def link_of(buffer: SSAValue) -> Link | None:
    if (allocation := allocation_of(buffer)) is None or allocation.parent is None:
        return None
    using = direct_users(buffer)
    holders = {ancestor_in(allocation.parent, user) for user in using}
    nests = [op for op in allocation.parent.ops if op in holders]
    if len(nests) != 2 or not all(isinstance(op, affine.AccessOp) for op in using):
        return None
    producer, consumer = nests
    if isinstance(producer, ForOp) and isinstance(consumer, ForOp):
        return Link(buffer, producer, consumer)
    return None


def links_into(nest: ForOp) -> list[Link]:
    views = dict.fromkeys(transfer.view for transfer in loads_and_stores_in(nest))
    return [link for view in views if (link := link_of(view)) and link.consumer is nest]


def links_out_of(nest: ForOp) -> list[Link]:
    views = dict.fromkeys(transfer.view for transfer in loads_and_stores_in(nest))
    return [link for view in views if (link := link_of(view)) and link.producer is nest]


def chain_before(buffer: SSAValue) -> list[Link]:
    """The links that lead to `buffer` from the last plain copy before it, last first."""
    chain = [link] if (link := link_of(buffer)) else []
    while (
        chain
        and _is_transform(chain[-1].producer)
        and len(earlier := links_into(chain[-1].producer)) == 1
    ):
        chain += earlier
    return chain


def chain_after(nest: ForOp) -> list[Link]:
    """The links that lead on from `nest` through any transforms, first first."""
    chain: list[Link] = []
    while len(later := links_out_of(nest)) == 1:
        chain += later
        if not _is_transform(nest := later[0].consumer):
            break
    return chain


def _is_transform(nest: ForOp) -> bool:
    """Whether each iteration computes a whole line."""
    return sum(transfer.is_write for transfer in loads_and_stores_in(nest)) > 1


def loops_by_axis(nest: ForOp, buffer: SSAValue) -> list[ForOp | None]:
    """For each axis of `buffer`, the loop of `nest` that runs along it."""
    transfer = next(t for t in loads_and_stores_in(nest) if t.view is buffer)
    return [plain_loop(index) for index in transfer.subscripts]


def mixed_axes(links: Sequence[Link]) -> set[int]:
    """The axes along which the producers combine elements, and so have no loop."""
    by_axis = (loops_by_axis(link.producer, link.buffer) for link in links)
    return {axis for loops in by_axis for axis, loop in enumerate(loops) if loop is None}


def scalar_nests(parent: Operation) -> list[str]:
    ops = parent.regions[0].blocks[0].ops
    return [name_of(op) for op in ops if isinstance(op, ForOp) and is_scalar(op)]


def is_scalar(nest: ForOp) -> bool:
    """The groups that a dot product takes do not count as vectors."""
    vectors = (result for op in walk(nest) for result in op.results if is_vector(result))
    return all(
        all(isinstance(op, DotOp) and not is_vector(op.total) for op in users(v)) for v in vectors
    )
