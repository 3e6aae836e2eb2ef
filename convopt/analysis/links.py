"""Nests that pass scratch buffers on to each other, as the stages of a kernel do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.analysis.accesses import allocation_of, direct_users, loads_and_stores_in
from convopt.analysis.nesting import ancestor_in, loops_in
from convopt.analysis.products import SumOfProducts
from convopt.analysis.ranges import plain_loop
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.types import shape_of


@dataclass(frozen=True)
class Link:
    """Scratch that one nest fills and one other nest reads."""

    buffer: SSAValue
    producer: ForOp
    consumer: ForOp


def link_of(buffer: SSAValue, shared: bool = False) -> Link | None:
    """If the buffer may be `shared` by several readers, the link leads to the first."""
    if (allocation := allocation_of(buffer)) is None or allocation.parent is None:
        return None
    using = direct_users(buffer)
    holders = {ancestor_in(allocation.parent, user) for user in using}
    nests = [op for op in allocation.parent.ops if op in holders]
    if len(nests) < 2 or (len(nests) > 2 and not shared):
        return None
    if not all(isinstance(op, affine.AccessOp) for op in using):
        return None
    producer, consumer = nests[:2]
    if isinstance(producer, ForOp) and isinstance(consumer, ForOp):
        return Link(buffer, producer, consumer)
    return None


def links_into(nest: ForOp) -> list[Link]:
    views = dict.fromkeys(transfer.view for transfer in loads_and_stores_in(nest))
    return [link for view in views if (link := link_of(view)) and link.consumer is nest]


def links_out_of(nest: ForOp) -> list[Link]:
    views = dict.fromkeys(transfer.view for transfer in loads_and_stores_in(nest))
    return [link for view in views if (link := link_of(view)) and link.producer is nest]


def chain_before(buffer: SSAValue, shared: bool = False) -> list[Link]:
    """The links that lead to `buffer` from a plain copy, through any transforms."""
    chain = [link] if (link := link_of(buffer, shared)) else []
    while chain and _is_transform(nest := chain[0].producer) and len(links_into(nest)) == 1:
        chain = links_into(nest) + chain
    return chain


def chain_after(nest: ForOp, scaled: bool = False) -> list[Link]:
    """The links that lead on from `nest`, through any transforms, to its epilogue.

    If its rows are `scaled`, they first lead through the nest that scales the sums back.
    """
    chain = links_out_of(nest)[:1] if scaled else []
    nest = chain[0].consumer if chain else nest
    while len(later := links_out_of(nest)) == 1:
        chain += later
        if not _is_transform(nest := later[0].consumer):
            break
    return chain


def scaling_before(found: SumOfProducts, rows: SSAValue) -> list[Link]:
    """The nests right before a contraction that write its `rows`, or one number for each row."""
    links: list[Link] = []
    op = found.nest
    while op := op.prev_op:
        if isinstance(op, ForOp):
            written = next(access.view for access in loads_and_stores_in(op) if access.is_write)
            is_per_row = len(shape_of(written)) == len(found.parallel) - 1
            if not (link := link_of(written, shared=True)) or not (is_per_row or written is rows):
                break
            links.insert(0, link)
    return links


def _is_transform(nest: ForOp) -> bool:
    """Whether each iteration computes a whole line."""
    return sum(transfer.is_write for transfer in loads_and_stores_in(nest)) > 1


def loops_by_axis(nest: ForOp, buffer: SSAValue) -> list[ForOp | None]:
    """For each axis of `buffer`, the loop of `nest` that runs along it."""
    transfer = next(t for t in loads_and_stores_in(nest) if t.view is buffer)
    return [plain_loop(index) for index in transfer.subscripts]


def epilogue_loops(found: SumOfProducts, chain: Sequence[Link]) -> dict[ForOp, ForOp]:
    """For each parallel loop, the loop along the same axis in the last nest, if they pair off."""
    if found.total is None or not chain:
        return {}
    own = [plain_loop(index) for index in found.total.subscripts]
    last = loops_by_axis(chain[-1].consumer, chain[-1].buffer)
    if own != list(found.parallel) or Counter(last) != Counter(loops_in(chain[-1].consumer)):
        return {}
    return dict(zip(found.parallel, filter(None, last))) if len(last) == len(own) else {}
