"""Small edits of affine IR that the steps are made of. None of them checks legality."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from xdsl.dialects import memref
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import direct_users, transfer_of
from convopt.analysis.nesting import users
from convopt.analysis.ranges import loop_of, resolve
from convopt.dialects import affine
from convopt.dialects.affine import ForOp, IndexLike
from convopt.dialects.index import Index
from convopt.dialects.memref import allocate
from convopt.dialects.names import (
    fresh_name,
    function_of,
    name_of,
    named_values,
    set_name,
    settle_names,
)
from convopt.dialects.types import element_of, is_vector, lanes_of
from convopt.errors import Error


def block_of(op: Operation) -> Block:
    assert op.parent is not None
    return op.parent


def insert_before(anchor: Operation, *ops: Operation) -> None:
    """New ops take the source location of the op that they were made for."""
    for op in ops:
        if op.parent is not None:
            op.detach()
        elif op.location.name != "file_line_loc":
            op.location = anchor.location
        block_of(anchor).insert_op_before(op, anchor)


def insert_after(anchor: Operation, *ops: Operation) -> None:
    following = anchor.next_op
    assert following is not None
    for op in ops:
        if op.parent is None and op.location.name != "file_line_loc":
            op.location = anchor.location
    insert_before(following, *ops)


def emit(anchor: Operation, op: Operation) -> SSAValue:
    """Insert `op` before `anchor` and return its result."""
    insert_before(anchor, op)
    return op.results[0]


def erase(op: Operation) -> None:
    block_of(op).erase_op(op)


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


class Namer:
    """Hands out names that are free in the function around an op."""

    def __init__(self, op: Operation) -> None:
        self._taken = set(settle_names(function_of(op)))

    def __call__(self, wanted: str) -> str:
        self._taken.add(name := fresh_name(wanted, self._taken))
        return name

    def rename_copy(self, copy: Operation, suffix: str) -> dict[str, str]:
        """Add `suffix` to every name in a copied op. Returns each new name by the old one."""
        renamed: dict[str, str] = {}
        for op, value in named_values(copy):
            old = name_of(value)
            renamed[old] = self(f"{old}_{suffix}")
            set_name(op, renamed[old])
        return renamed


def clone(op: Operation, values: dict[SSAValue, SSAValue]) -> Operation:
    """A copy of `op` that uses `values` in place of their keys, and adds its own to them."""
    copy = op.clone_without_regions(values)
    for region, copied in zip(op.regions, copy.regions):
        for block in region.blocks:
            copied.add_block(new := Block(arg_types=block.arg_types))
            for argument, new_argument in zip(block.args, new.args):
                values[argument] = new_argument
                new_argument.name_hint = argument.name_hint
            new.add_ops([clone(child, values) for child in block.ops])
    return copy


def substitute(
    value: SSAValue, index: IndexLike, within: Iterable[Operation] | None = None
) -> None:
    """Replace the index `value` by an expression, which may use `value` itself."""
    replacement = {value: Index.of(index)}
    for op in users(value) if within is None else within:
        if isinstance(op, affine.IndexedOp):
            op.update_indices(lambda old: old.substitute(replacement))
        if positions := [p for p in _plain_positions(op) if op.operands[p] is value]:
            computed = emit(op, affine.ApplyOp.get(index))
            for position in positions:
                op.operands[position] = computed


def _plain_positions(op: Operation) -> range:
    """The operands that feed no affine map."""
    if isinstance(op, ForOp):
        return range(len(op.operands) - len(op.results), len(op.operands))
    if isinstance(op, affine.IndexedOp):
        return range(getattr(op, "PLAIN_OPERANDS", 0))
    return range(len(op.operands))


def inline_iteration(
    loop: ForOp, index: IndexLike, carried: Sequence[SSAValue], before: Operation
) -> tuple[list[Operation], list[SSAValue]]:
    """Copy the body for one value of the induction variable. Returns its ops and what it yields."""
    position = emit(before, affine.ApplyOp.get(index))
    values: dict[SSAValue, SSAValue] = dict(zip(loop.block.args, (position, *carried)))
    copies = [clone(op, values) for op in loop.statements]
    insert_before(before, *copies)
    return copies, [values.get(value, value) for value in loop.terminator.operands]


def inline_single_iteration(loop: ForOp) -> None:
    """Replace a loop that runs once by its body."""
    substitute(loop.iv, single_lower_bound(loop))
    for argument, init in zip(loop.block.args[1:], loop.inits):
        argument.replace_all_uses_with(init)
    yielded = list(loop.terminator.operands)
    insert_before(loop, *loop.statements)
    replace(loop, yielded)


def single_lower_bound(loop: ForOp) -> Index:
    if len(loop.lower) > 1:
        raise Error(
            f"%{name_of(loop)} starts at the greatest of several bounds, "
            "so the number of an iteration is not affine",
            loop,
        )
    return next(iter(loop.lower))


def iteration_number(loop: ForOp) -> Index:
    """0 in the first iteration, 1 in the second, and so on."""
    return (Index.of(loop.iv) - single_lower_bound(loop)) // loop.stride


def normalize(loop: ForOp) -> None:
    """Make the loop count from 0 in steps of 1."""
    start, stride = single_lower_bound(loop), loop.stride
    if start != 0 or stride != 1:
        substitute(loop.iv, start + Index.of(loop.iv) * stride)
        loop.set_bounds([0], [(end - start).ceildiv(stride) for end in loop.upper], 1)


def nest(loops: Sequence[ForOp]) -> Operation:
    """Put each loop inside the one before it. Returns the terminator of the innermost."""
    for outer, inner in zip(loops, loops[1:]):
        insert_before(outer.terminator, inner)
    return loops[-1].terminator


def make_affine(op: Operation) -> affine.AccessOp | None:
    """`op` as an affine access. A plain load or store is replaced by one if it can be."""
    if isinstance(op, affine.AccessOp):
        return op
    if (transfer := transfer_of(op)) is None:
        return None
    subscripts = [resolve(index) for index in transfer.subscripts]
    if not all(loop_of(variable) for index in subscripts for variable in index.variables()):
        return None
    if transfer.is_write:
        new = affine.store(transfer.value, transfer.view, subscripts)
    else:
        lanes = lanes_of(transfer.value) if is_vector(transfer.value) else None
        new = affine.load(transfer.view, subscripts, lanes)
    insert_before(op, new)
    replace(op, new.results)
    return new


def affine_users(buffer: SSAValue, within: Operation | None, purpose: str) -> list[affine.AccessOp]:
    """The accesses to `buffer`. Refuses if anything else uses it, such as a view or a call."""
    found: list[affine.AccessOp] = []
    for op in direct_users(buffer, within):
        if (access := make_affine(op)) is None:
            raise Error(
                f"cannot {purpose} %{name_of(buffer)}: '{op.name}' uses it, "
                "and is no load or store with affine subscripts",
                op,
            )
        found.append(access)
    return found


def reallocate(
    buffer: SSAValue,
    shape: Sequence[int],
    before: Operation,
    new_subscripts: Callable[[affine.AccessOp], Sequence[Index]],
    purpose: str,
) -> SSAValue:
    """Replace an allocation by scratch of another shape, in another place."""
    allocation = buffer.owner
    assert isinstance(allocation, Operation)
    accesses = affine_users(buffer, None, purpose)
    new = emit(before, allocate(name_of(buffer), shape, element_of(buffer), on_stack=True))
    for access in accesses:
        access.retarget(new, new_subscripts(access))
    drop_deallocation(buffer)
    erase(allocation)
    return new


def drop_deallocation(buffer: SSAValue) -> None:
    for op in users(buffer):
        if isinstance(op, memref.DeallocOp):
            erase(op)


def remap(op: Operation, values: Mapping[SSAValue, SSAValue]) -> None:
    """Make `op` use `values` in place of their keys."""
    for position, operand in enumerate(op.operands):
        if operand in values:
            op.operands[position] = values[operand]
