"""Small edits of affine IR that the steps are made of. None of them checks legality."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TypeVar

from xdsl.dialects import memref
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects import affine
from convopt.dialects.affine import Condition, ForOp, IfOp, IndexLike, YieldOp
from convopt.dialects.index import Index
from convopt.dialects.names import (
    fresh_name,
    function_of,
    name_of,
    named_values,
    set_name,
)
from convopt.errors import Error

_Op = TypeVar("_Op", bound=Operation)
_copies: ContextVar[list[dict[str, str]]] = ContextVar("copies")


def block_of(op: Operation) -> Block:
    assert op.parent is not None
    return op.parent


def insert_before(anchor: Operation, *ops: Operation) -> None:
    """Insert or move `ops` before `anchor`. A new op with no source location takes the anchor's."""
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
    if not op.results:
        raise ValueError(f"'{op.name}' has no result to return; use insert_before for it")
    insert_before(anchor, op)
    return op.results[0]


def erase(op: Operation) -> None:
    block_of(op).erase_op(op)


def erase_if_unused(value: SSAValue) -> None:
    """A tensor, with the stages, convolutions and constants that were only for it."""
    pending = [value]
    while pending:
        op = (value := pending.pop()).owner
        if not isinstance(op, Operation) or op.parent is None or value.first_use is not None:
            continue
        if len(op.results) == 1 and (op.dialect_name() == "conv" or op.name == "arith.constant"):
            pending += op.operands
            erase(op)
            op.properties.clear()  # An op is part of a cycle, so its weights are not freed at once.


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


class Namer:
    """Hands out names that are free in the function around an op."""

    def __init__(self, op: Operation) -> None:
        self._function = function_of(op)

    @cached_property
    def _taken(self) -> set[str]:
        # Settling the names here would rename a loop of which a step has just made a copy.
        arguments = self._function.args if isinstance(self._function, FuncOp) else ()
        return {*map(name_of, arguments), *(name_of(v) for _, v in named_values(self._function))}

    def __call__(self, wanted: str) -> str:
        self._taken.add(name := fresh_name(wanted, self._taken))
        return name

    def rename_copy(self, copy: Operation, suffix: str) -> dict[str, str]:
        """Add `suffix` to every name in a copied op. Returns each new name by the old one."""
        renamed: dict[str, str] = {}
        for op, old in [(op, name_of(value)) for op, value in named_values(copy)]:
            renamed[old] = self(f"{old}_{suffix}")
            set_name(op, renamed[old])
        _copies.get([]).append(renamed)
        return renamed


@contextmanager
def noting_copies() -> Iterator[list[dict[str, str]]]:
    """Lists what `rename_copy` returns meanwhile, so that handles can follow the copies."""
    token = _copies.set(copies := [])
    try:
        yield copies
    finally:
        _copies.reset(token)


def clone(op: _Op, values: dict[SSAValue, SSAValue]) -> _Op:
    """A copy of `op` that uses `values` in place of their keys, and adds its own to them."""
    copy = op.clone_without_regions(values)
    for region, copied in zip(op.regions, copy.regions):
        if region.first_block is not region.last_block:
            region.clone_into(copied, 0, values)  # Slower, but it also redirects the branches.
            continue
        for block in region.blocks:
            copied.add_block(new := Block(arg_types=block.arg_types))
            for argument, new_argument in zip(block.args, new.args):
                values[argument] = new_argument
                new_argument.name_hint = argument.name_hint
            new.add_ops([clone(child, values) for child in block.ops])
    return copy


@contextmanager
def undone_if_refused(function: FuncOp) -> Iterator[None]:
    """Restore the function if the block raises an `Error`.

    A step may find out that it is illegal only after it has begun to rewrite.
    """
    saved = clone(function, {})
    try:
        yield
    except Error:
        for block in list(function.body.blocks):
            function.body.erase_block(block, safe_erase=False)
        saved.body.move_blocks(function.body)
        function.attributes = saved.attributes
        raise


def substitute(value: SSAValue, index: IndexLike) -> None:
    """Replace the index `value` by an expression, which may use `value` itself."""
    replacement = {value: Index.of(index)}
    for op in users(value):
        if isinstance(op, affine.IndexedOp):
            op.set_indices([old.substitute(replacement) for old in op.get_indices()])
        if positions := [p for p in plain_positions(op) if op.operands[p] is value]:
            computed = emit(op, affine.ApplyOp.get(index))
            for position in positions:
                op.operands[position] = computed


def plain_positions(op: Operation) -> range:
    """The positions of the operands of `op` that are not arguments of an affine map."""
    if not isinstance(op, affine.IndexedOp):
        return range(len(op._operands))
    if op.name == ForOp.name:
        return range(len(op._operands) - len(op.results), len(op._operands))
    return range(op.PLAIN_OPERANDS)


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
    substitute(loop.iv, origin_of(loop))
    for argument, init in zip(loop.block.args[1:], loop.inits):
        argument.replace_all_uses_with(init)
    yielded = list(loop.terminator.operands)
    insert_before(loop, *loop.statements)
    replace(loop, yielded)


def origin_of(loop: ForOp) -> Index:
    """A lower bound from which the loop's steps reach each of its iterations."""
    origin = min(loop.lower, key=lambda bound: len(bound.terms))
    if any((bound - origin) % loop.stride != 0 for bound in loop.lower):
        raise Error(
            f"%{name_of(loop)} steps by {loop.stride} from the greatest of several bounds, "
            "so the number of an iteration is not affine",
            loop,
        )
    return origin


def iteration_number(loop: ForOp) -> Index:
    """The number of the current iteration: 0 at the loop's origin, 1 a step later, and so on."""
    return (Index.of(loop.iv) - origin_of(loop)) // loop.stride


def normalize(loop: ForOp) -> None:
    """Make the induction variable the number of the iteration."""
    start, stride = origin_of(loop), loop.stride
    if start != 0 or stride != 1:
        substitute(loop.iv, start + Index.of(loop.iv) * stride)
        lower = [(bound - start) // stride for bound in loop.lower]
        loop.set_bounds(lower, [(bound - start).ceildiv(stride) for bound in loop.upper], 1)


def nest(loops: Sequence[ForOp], before: Operation) -> Operation:
    """Insert the loops, each inside the one before it. Returns the op before which a body goes."""
    for loop in loops:
        insert_before(before, loop)
        before = loop.terminator
    return before


def guard(
    conditions: Sequence[Condition], statements: Sequence[Operation], before: Operation
) -> Operation:
    """Put the statements in a new `affine.if`. Returns the terminator that follows them."""
    insert_before(before, IfOp.get(conditions, [end := YieldOp.get()]))
    insert_before(end, *statements)
    return end


def if_it_runs(loop: ForOp, before: Operation) -> Operation:
    """The op before which to put what may run only if `loop` has an iteration."""
    if loop.trip_count:
        return before
    runs = [Condition(end - 1 - start) for end in loop.upper for start in loop.lower]
    return guard(runs, [], before)


def bound_constraints(iv: Index, lower: Sequence[Index], upper: Sequence[Index]) -> list[Index]:
    """The bounds as constraints: `iv` is within them if each expression is at least zero."""
    return [*(iv - bound for bound in lower), *(bound - 1 - iv for bound in upper)]


def drop_deallocation(buffer: SSAValue) -> None:
    for op in users(buffer):
        if isinstance(op, memref.DeallocOp):
            erase(op)


def remap(op: Operation, values: Mapping[SSAValue, SSAValue]) -> None:
    """Make `op` use `values` in place of their keys."""
    for position, operand in enumerate(op.operands):
        if operand in values:
            op.operands[position] = values[operand]
