"""Turning what ties iterations together for no good reason into memory of their own.

Dependence analysis sees memory only. So before a step moves iterations, values that a loop
carries go to memory, and scratch that each iteration starts afresh moves into the loop.
"""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import accesses_in, allocation_of, direct_users
from convopt.analysis.footprints import reads_old_contents
from convopt.analysis.nesting import ancestor_in, contains, enclosing_loops, free_values, users
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.memref import allocate
from convopt.dialects.types import element_of, is_memref, is_vector, lanes_of, shape_of
from convopt.errors import Error
from convopt.passes.loops.editing import Namer, emit, insert_before, reallocate


class Cell:
    """Memory for one SSA value, or for an array of them."""

    def __init__(
        self, name: str, value: SSAValue, before: Operation, shape: Sequence[int] = ()
    ) -> None:
        if is_memref(value) or len(shape_of(value)) > is_vector(value):
            raise Error(f"cannot keep a {value.type} in memory between iterations", before)
        self._lanes = lanes_of(value) if is_vector(value) else None
        scratch = allocate(name, [*shape, *shape_of(value)], element_of(value), on_stack=True)
        self.buffer = emit(before, scratch)

    def _subscripts(self, at: Sequence[Index]) -> list[Index]:
        return [*at, Index()] if self._lanes else list(at)

    def load(self, before: Operation, at: Sequence[Index] = ()) -> SSAValue:
        return emit(before, affine.load(self.buffer, self._subscripts(at), self._lanes))

    def store(self, value: SSAValue, before: Operation, at: Sequence[Index] = ()) -> None:
        insert_before(before, affine.store(value, self.buffer, self._subscripts(at)))


def carry_in_memory(loop: ForOp) -> None:
    """Replace the loop's `iter_args` by scratch memory."""
    while loop.results:
        init, argument = loop.inits[-1], loop.block.args[-1]
        cell = Cell(Namer(loop)(argument.name_hint or "carried"), argument, loop)
        cell.store(init, loop)
        assert loop.next_op is not None
        loop.results[-1].replace_all_uses_with(cell.load(loop.next_op))
        _carry(loop, len(loop.results) - 1, cell)


def _carry(loop: ForOp, position: int, cell: Cell) -> None:
    """Let `cell` carry one of the loop's values, whose result must be unused by now."""
    argument, yielded = loop.block.args[1 + position], loop.terminator.operands[position]
    inner = yielded.owner
    remaining = [value for p, value in enumerate(loop.terminator.operands) if p != position]
    if (
        isinstance(inner, ForOp)
        and inner.parent is loop.block
        and yielded.has_one_use()
        and argument.has_one_use()
        and inner.inits[inner_position := inner.results.index(yielded)] is argument
    ):
        # A sum that runs through nested loops stays one sum.
        loop.terminator.operands = remaining
        _carry(inner, inner_position, cell)
    else:
        cell.store(yielded, loop.terminator)
        loop.terminator.operands = remaining
        readers = {ancestor_in(loop.block, op) for op in users(argument)}
        if first := next((op for op in loop.block.ops if op in readers), None):
            argument.replace_all_uses_with(cell.load(first))
    loop.drop_carried(position)


def privatize(root: ForOp) -> None:
    """Move scratch into the innermost loop of `root` whose iterations each overwrite it first."""
    for buffer in free_values(root):
        if not (allocation := allocation_of(buffer)) or allocation.operands:
            continue
        using = direct_users(buffer)
        if not using or not all(
            isinstance(op, affine.AccessOp) and contains(root, op) for op in using
        ):
            continue
        accesses = [access for access in accesses_in(root) if access.buffer is buffer]
        for loop in reversed(enclosing_loops(using[0])):
            if not contains(root, loop):
                break
            if all(contains(loop, op) for op in using) and not reads_old_contents(accesses, loop):
                first = loop.statements[0]
                reallocate(buffer, shape_of(buffer), first, lambda op: op.get_indices(), "move")
                break


def untie(loop: ForOp) -> None:
    carry_in_memory(loop)
    privatize(loop)
