"""Making a nest perfect: no statement between its loops."""

from collections.abc import Sequence
from itertools import takewhile

from xdsl.ir import Operation

from convopt.analysis.accesses import (
    buffers_read,
    buffers_written,
    direct_users,
    is_harmless,
    is_pure,
)
from convopt.analysis.nesting import ancestors, free_values, is_defined_in, users
from convopt.dialects.affine import ForOp, IfOp, YieldOp
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of, set_name
from convopt.errors import Error
from convopt.ir.distribution import cut, find_obstacle
from convopt.ir.editing import Namer, block_of, clone, erase, insert_before, remap
from convopt.ir.privatization import privatize, reallocate_for
from convopt.ir.simplification import simplify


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
    privatize(*band)
    simplify(band[0])
    for depth in reversed(range(len(band) - 1)):
        while (parent := band[depth + 1].parent_op()) is not band[depth]:
            _sink_condition(parent, band[depth + 1], band[-1], refusal)
        band[depth] = _isolate(band[depth], band[depth + 1], band[-1], refusal)
    return band


def _sink_condition(branch: Operation | None, inner: ForOp, innermost: ForOp, refusal: str) -> None:
    """`if c: A; for: B` becomes `if c: A` and `for: if c: B`."""
    obstacle = Error(f"{refusal}: %{name_of(inner)} cannot be taken out of this op", branch)
    if not isinstance(branch, IfOp) or branch.results:
        raise obstacle
    _hoist_definitions(inner, branch)
    _sink_pure_ops(inner, innermost)
    statements = list(block_of(inner).ops)[:-1]
    position = statements.index(inner)
    earlier, later = statements[:position], statements[position + 1 :]
    if any(value.owner in earlier for op in (inner, *later) for value in free_values(op)):
        raise obstacle
    is_else = inner.parent_region() is branch.else_region

    def guard_alike(ops: Sequence[Operation], before: Operation) -> None:
        if ops:
            end = YieldOp.get()
            insert_before(
                before, IfOp.get(branch.conditions, *([(), [end]] if is_else else [[end]]))
            )
            insert_before(end, *ops)

    guard_alike(earlier, branch)
    insert_before(branch, inner)
    guard_alike(innermost.statements, innermost.terminator)
    guard_alike(later, branch)
    # What is left is the other branch, if there is one.
    if not any(len(block.ops) > 1 for region in branch.regions for block in region.blocks):
        erase(branch)


def _hoist_definitions(inner: ForOp, branch: IfOp) -> None:
    """Take scratch and arithmetic before `inner` out of the branch, for all its parts to use."""
    for op in list(takewhile(lambda op: op is not inner, block_of(inner).ops)):
        if any(is_defined_in(value, branch) for value in op.operands):
            continue
        if isinstance(op, AnyAlloc) and not op.operands:
            reallocate_for(direct_users(op.memref), op, branch)
        elif is_harmless(op):
            insert_before(branch, op)


def _sink_pure_ops(inner: ForOp, innermost: ForOp) -> None:
    """Move what the statements before `inner` compute for the innermost body into that body."""
    if inner.prev_op is None:
        return
    written = buffers_written(*block_of(inner).ops)
    op = inner.prev_op
    while op is not None:
        op, candidate = op.prev_op, op
        if len(candidate.results) != 1 or candidate.regions:
            continue
        read = buffers_read(candidate)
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
        _drop_if_empty(cut_before(outer, inner.next_op, f"{name}_post"))
    _sink_pure_ops(inner, innermost)
    if inner.prev_op is not None:
        first = outer
        outer = cut_before(first, inner, f"{name}_rest")
        set_name(first, Namer(first)(f"{name}_pre"))
        set_name(outer, name)
        _drop_if_empty(first)
        _sink_pure_ops(inner, innermost)
    if outer.statements != [inner]:
        raise Error(f"{refusal}: the bounds of %{name_of(inner)} are computed in %{name}", inner)
    return outer


def _drop_if_empty(loop: ForOp) -> None:
    if not loop.statements:
        erase(loop)
