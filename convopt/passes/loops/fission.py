"""`loop-fission`: one loop into several."""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects import memref
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import buffers_read, buffers_written, is_pure, transfer_of
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.dependences import Dependence, Event, Scope, Time
from convopt.analysis.nesting import ancestor_in, contains, free_values, users
from convopt.analysis.ranges import max_trip_count, range_of
from convopt.dialects.affine import ApplyOp, ForOp
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.passes.loops.editing import (
    Namer,
    block_of,
    clone,
    erase,
    insert_after,
    insert_before,
    iteration_number,
    remap,
)
from convopt.passes.loops.scalars import Cell, untie
from convopt.passes.loops.step import Names, Step
from convopt.passes.loops.tidy import tidy
from convopt.passes.loops.transfers import reallocate


def fission(loop: ForOp) -> list[ForOp]:
    """Give the statements of `loop` loops of their own.

        for i:                 for i:   a(i)
            a(i)        ->     for i_1: b(i)
            b(i)

    It cuts after each store or inner nest where nothing later affects what is earlier in a
    following iteration, and fails if there is no such place. A value that crosses a cut is computed
    again, or kept in scratch for each iteration.
    """
    untie(loop)
    if len(_effects(loop)) < 2:
        raise Error(f"%{name_of(loop)} holds only one statement, so there is nothing to part", loop)
    loops, obstacles, name, passed = [loop], [], name_of(loop), 0
    while len(effects := _effects(loops[-1])) > passed + 1:
        following = effects[passed].next_op
        assert following is not None
        if obstacle := find_obstacle(loops[-1], following):
            obstacles.append(obstacle)
            passed += 1
        else:
            loops.append(cut(loops[-1], following, f"{name}_{len(loops)}"))
            passed = 0
    if len(loops) == 1:
        raise obstacles[0].refusal(f"cannot cut %{name} into several loops", loop)
    return loops


def _effects(loop: ForOp) -> list[Operation]:
    statements = (op for op in loop.statements if not isinstance(op, memref.DeallocOp))
    return [op for op in statements if buffers_written(op)]


def find_obstacle(loop: ForOp, first_moved: Operation) -> Dependence | None:
    """The dependence, if any, that forbids `cut(loop, first_moved)`."""
    scope = Scope(loop)
    boundary = scope.place[first_moved]

    def new_time(event: Event) -> Time:
        return [Index(int(scope.place[event.access.op] >= boundary)), *event.time[1:]]

    updates = filter(None, map(accumulation_of, loop.statements))
    is_torn = any(scope.place[u.load] < boundary <= scope.place[u.store] for u in updates)
    return scope.find_reversed(new_time, reassociate=not is_torn)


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
    tidy(loop, second)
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
        is_stable = transfer_of(op) and not buffers_read(op) & buffers_written(loop)
        if is_pure(op) or is_stable:
            insert_after(boundary, copy := clone(op, {}))
            fresh.rename_copy(copy, "again")
            replacement = copy.results[op.results.index(value)]
        else:
            count, number = _numbering(loop)
            cell = Cell(fresh(value.name_hint or "kept"), value, loop, [count])
            cell.store(value, op.next_op, [number])
            replacement = cell.load(boundary.next_op, [number])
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


@dataclass(frozen=True)
class LoopFission(Step):
    """Cut `loop` into LOOP, LOOP_1, ... wherever its statements can be parted."""

    name = "loop-fission"

    loop: str

    def rewrite(self, names: Names) -> list[ForOp]:
        return fission(names.loop(self.loop))
