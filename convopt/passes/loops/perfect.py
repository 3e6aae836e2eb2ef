"""Making a nest perfect: no statement between its loops."""

from collections.abc import Sequence

from xdsl.ir import Operation

from convopt.analysis.accesses import accesses_in, is_pure
from convopt.analysis.nesting import ancestors, contains, users
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.names import name_of, set_name
from convopt.errors import Error
from convopt.passes.loops.editing import Namer, clone, erase, insert_before, remap
from convopt.passes.loops.fission import cut, find_obstacle
from convopt.passes.loops.scalars import carry_in_memory, privatize
from convopt.passes.loops.tidy import tidy


def nested_order(loops: Sequence[ForOp]) -> list[ForOp]:
    """The loops from the outermost of `loops` to the innermost, with those between them."""
    innermost = max(loops, key=lambda loop: len(list(ancestors(loop))))
    around = [innermost, *(op for op in ancestors(innermost) if isinstance(op, ForOp))][::-1]
    for loop in loops:
        if loop not in around:
            raise Error(f"%{name_of(loop)} and %{name_of(innermost)} are not in one nest", loop)
    return around[min(map(around.index, loops)) :]


def make_perfect(band: Sequence[ForOp], refusal: str) -> list[ForOp]:
    """Move statements between the loops of `band` into nests of their own, before and after it.

    The loops keep their names, but may be new ops; these are returned.
    """
    band = list(band)
    for loop in band:
        carry_in_memory(loop)
    privatize(band[0])
    tidy(band[0])
    for depth in reversed(range(len(band) - 1)):
        if not contains(band[depth], band[depth + 1]):
            raise Error(f"{refusal}: %{name_of(band[depth + 1])} never runs", band[depth])
        while (parent := band[depth + 1].parent_op()) is not band[depth]:
            _sink_condition(parent, band[depth + 1], band[-1], refusal)
        band[depth] = _isolate(band[depth], band[depth + 1], band[-1], refusal)
    return band


def _sink_condition(guard: Operation | None, inner: ForOp, innermost: ForOp, refusal: str) -> None:
    """`if c: A; for: B` becomes `if c: A` and `for: if c: B`."""
    if (
        not isinstance(guard, IfOp)
        or guard.results
        or guard.else_region.blocks
        or any(op.results for op in guard.then_region.ops if not is_pure(op))
    ):
        raise Error(f"{refusal}: %{name_of(inner)} cannot be taken out of this op", guard)
    _sink_pure_ops(inner, innermost)
    statements = list(guard.then_region.ops)[:-1]
    position = statements.index(inner)
    if any(op.results for op in statements[:position]):
        raise Error(f"{refusal}: %{name_of(inner)} cannot be taken out of this op", guard)
    _guard(statements[:position], guard, guard)
    insert_before(guard, inner)
    _guard(innermost.statements, guard, innermost.terminator)
    _guard(statements[position + 1 :], guard, guard)
    erase(guard)


def _guard(statements: Sequence[Operation], like: IfOp, before: Operation) -> None:
    if statements:
        insert_before(before, guard := IfOp.get(like.conditions))
        insert_before(list(guard.then_region.ops)[-1], *statements)


def _sink_pure_ops(inner: ForOp, innermost: ForOp) -> None:
    """Move what the statements before `inner` compute for the innermost body into that body."""
    assert inner.parent is not None
    written = {access.buffer for access in accesses_in(*list(inner.parent.ops)) if access.is_write}
    op = inner.prev_op
    while op is not None:
        op, candidate = op.prev_op, op
        if len(candidate.results) != 1 or candidate.regions:
            continue
        read = {access.buffer for access in accesses_in(candidate)}
        value = candidate.results[0]
        inside = [user for user in users(value) if innermost in ancestors(user)]
        if inside and (is_pure(candidate) or (read and not read & written)):
            insert_before(innermost.statements[0], copy := clone(candidate, {}))
            for user in inside:
                remap(user, {value: copy.results[0]})
            if value.first_use is None:
                erase(candidate)
            else:
                Namer(inner).rename_copy(copy, "again")


def _isolate(outer: ForOp, inner: ForOp, innermost: ForOp, refusal: str) -> ForOp:
    """Leave `inner` as the only statement of a loop with the name and bounds of `outer`."""
    name = name_of(outer)

    def cut_before(loop: ForOp, op: Operation, new_name: str) -> ForOp:
        if obstacle := find_obstacle(loop, op):
            raise obstacle.refusal(f"{refusal}: the statements in %{name} cannot be parted", loop)
        return cut(loop, op, new_name)

    if inner.next_op is not outer.terminator:
        assert inner.next_op is not None
        cut_before(outer, inner.next_op, f"{name}_post")
    _sink_pure_ops(inner, innermost)
    if inner.prev_op is not None:
        first = outer
        outer = cut_before(first, inner, f"{name}_rest")
        set_name(first, Namer(first)(f"{name}_pre"))
        set_name(outer, name)
        _sink_pure_ops(inner, innermost)
    if outer.statements != [inner]:
        raise Error(f"{refusal}: the bounds of %{name_of(inner)} are computed in %{name}", inner)
    return outer
