"""The schedule of a nest with no contraction: vectors along what it writes."""

from math import inf, prod

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.directions import axis_along, is_adjacent
from convopt.analysis.links import link_of, links_into, loops_by_axis
from convopt.analysis.nesting import contains, enclosing_loops, is_unrolled, loops_in, users
from convopt.dialects.affine import ForOp
from convopt.dialects.conv import DotOp
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import element_bytes, is_vector
from convopt.lowering.recipes.vectors import vectorize
from convopt.schedule import Loop, Schedule

_MAX_UNROLLED_WINDOW = 16


def _lane_loops(nest: ForOp) -> dict[ForOp, int]:
    """The loops that write adjacent elements, or failing that read them, with the element size."""
    has_dots = any(op.name == DotOp.name for op in walk(nest))  # Their lanes are totals, not terms.
    for is_write in (True,) if has_dots else (True, False):
        found = {
            loop: element_bytes(transfer.value)
            for op in walk(nest)
            if (transfer := as_load_or_store(op)) and transfer.is_write == is_write
            if not is_vector(transfer.value)
            for loop in enclosing_loops(op)
            if contains(nest, loop) and loop.trip_count != 1 and is_adjacent(transfer, loop)
            if not is_unrolled(loop)  # A recipe has made it a side of a register tile.
            if is_write or not _carries_a_state(loop)
        }
        if found:
            return found
    return {}


def _carries_a_state(loop: ForOp) -> bool:
    """Whether each iteration updates the same element, and not as a sum or a maximum does."""
    others = (as_load_or_store(op) for op in loop.statements if not accumulation_of(op))
    stores = (access for access in others if access and access.is_write)
    return any(not any(index.uses(loop.iv) for index in store.subscripts) for store in stores)


def inline_gathers(s: Schedule, nest: Loop) -> None:
    """A padded or reshaped copy that one load reads is not made: the load goes to its source."""
    for buffer in s.buffer(*(link.buffer for link in links_into(nest.op))):
        link = link_of(buffer.value)
        if not link or any(op.dialect_name() in ("arith", "math") for op in walk(link.producer)):
            continue
        reads = [op for op in users(link.buffer) if contains(link.consumer, op)]
        if len(reads) == 1 and None not in loops_by_axis(link.producer, link.buffer):
            s.fuse_at(buffer, s.loop(enclosing_loops(reads[0])[-1]))


def vectorize_nest(s: Schedule, nest: Loop) -> None:
    loops = _lane_loops(nest.op)
    innermost = {
        s.loop(loop): size
        for loop, size in loops.items()
        if not any(other is not loop and contains(loop, other) for other in loops)
    }
    for loop, size in innermost.items():
        for total in s.buffer(*_totals(loop.op)):
            s.stage(total, loop)
        window = loops_in(loop.op)[1:]
        if prod(inner.trip_count or inf for inner in window) <= _MAX_UNROLLED_WINDOW:
            s.unroll(s.loop(*window), late=True)
        vectorize(s, loop, s.target.lanes(size))


def _totals(loop: ForOp) -> list[str]:
    """The buffers of which each iteration reduces into one element, in a loop of its own."""
    return list(
        dict.fromkeys(
            name_of(transfer.view)
            for op in walk(loop)
            if accumulation_of(op)
            and (transfer := as_load_or_store(op))
            and enclosing_loops(op)[-1] is not loop
            and axis_along(transfer, loop) is not None
            and not any(
                index.uses(inner.iv)
                for inner in enclosing_loops(op)[enclosing_loops(op).index(loop) + 1 :]
                for index in transfer.subscripts
            )
        )
    )
