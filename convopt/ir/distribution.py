"""Loop distribution: cutting the body of a loop in two, each part with a loop of its own."""

from functools import partial

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store, buffers_read, buffers_written, is_pure
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.dependences import Dependence, Dependences, Event, Time
from convopt.analysis.nesting import ancestor_in, contains, free_values, users
from convopt.analysis.ranges import max_trip_count, range_of
from convopt.dialects.affine import ApplyOp, ForOp
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.ir.editing import (
    Namer,
    block_of,
    clone,
    erase,
    insert_after,
    insert_before,
    iteration_number,
    remap,
)
from convopt.ir.loads_and_stores import reallocate
from convopt.ir.privatization import StackSlot
from convopt.ir.simplification import simplify


def find_obstacle(loop: ForOp, first_moved: Operation) -> Dependence | None:
    """The dependence, if any, that forbids `cut(loop, first_moved)`."""
    dependences = Dependences(loop)
    boundary = dependences.place[first_moved]

    def new_time(event: Event) -> Time:
        return [Index(int(dependences.place[event.access.op] >= boundary)), *event.time[1:]]

    updates = filter(None, map(accumulation_of, loop.statements))
    is_torn = any(
        dependences.place[u.load] < boundary <= dependences.place[u.store] for u in updates
    )
    return dependences.find_reversed(new_time, reassociate=not is_torn)


def cut(loop: ForOp, first_moved: Operation, name: str) -> ForOp:
    """Move the statements from `first_moved` on into a new loop after `loop`.

    What they need from the earlier statements is computed again, or kept for each iteration.
    """
    fresh = Namer(loop)
    # Marks the boundary while the ops on either side of it are replaced.
    insert_before(first_moved, boundary := ApplyOp.get(0))
    _hand_over(loop, boundary, fresh)
    second = ForOp.get(fresh(name), loop.lower, loop.upper, loop.stride)
    insert_after(loop, second)
    if loop.is_parallel:
        second.mark_parallel()
    insert_before(second.terminator, *_from(boundary))
    loop.iv.replace_uses_with_if(second.iv, lambda use: contains(second, use.operation))
    erase(boundary)
    simplify(loop, second)
    return second


def _from(op: Operation) -> list[Operation]:
    """The statements from `op` to the end of its block."""
    statements = list(block_of(op).ops)[:-1]
    return statements[statements.index(op) :]


def _hand_over(loop: ForOp, boundary: Operation, fresh: Namer) -> None:
    """Make the statements after `boundary` use no SSA value of those before it."""
    while crossing := _crossing(loop, boundary):
        value = crossing[0]
        op = value.owner
        assert isinstance(op, Operation) and op.next_op and boundary.next_op
        if isinstance(op, AnyAlloc):
            count, number = _numbering(loop)
            shape = [count, *shape_of(value)]
            reallocate(value, shape, loop, partial(_prefixed, number), "expand")
            continue
        is_stable = as_load_or_store(op) and not buffers_read(op) & buffers_written(loop)
        if is_pure(op) or is_stable:
            insert_after(boundary, copy := clone(op, {}))
            fresh.rename_copy(copy, "again")
            replacement = copy.results[op.results.index(value)]
        else:
            count, number = _numbering(loop)
            slot = StackSlot(fresh(value.name_hint or "kept"), value, loop, [count])
            slot.store(value, op.next_op, [number])
            replacement = slot.load(boundary.next_op, [number])
        later = set(_from(boundary))
        for user in users(value):
            if ancestor_in(loop.block, user) in later:
                remap(user, {value: replacement})
        if all(result.first_use is None for result in op.results) and (is_pure(op) or is_stable):
            erase(op)


def _prefixed(first: Index, others: list[Index]) -> list[Index]:
    return [first, *others]


def _crossing(loop: ForOp, boundary: Operation) -> list[SSAValue]:
    later = _from(boundary)
    earlier = set(loop.statements) - set(later)
    return [value for op in later for value in free_values(op) if value.owner in earlier]


def _numbering(loop: ForOp) -> tuple[int, Index]:
    """How many places a value needs to be kept for each iteration, and this iteration's place."""
    if len(loop.lower) == 1 and (count := max_trip_count(loop)) is not None:
        return max(count, 1), iteration_number(loop)
    if (span := range_of(loop.iv)).high - span.low < float("inf"):
        return int(span.high - span.low) + 1, Index.of(loop.iv) - int(span.low)
    raise Error(
        f"a value must be kept for each iteration of %{name_of(loop)}, whose number has no limit",
        loop,
    )
