"""Privatization: giving each iteration its own scratch, so that sharing it is no dependence.

Dependence analysis sees memory only. So before a step moves iterations, values that a loop carries
go to memory, and scratch that each iteration overwrites first moves into the loop.
"""

from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import (
    Access,
    accesses_in,
    allocation_of,
    as_load_or_store,
    direct_users,
)
from convopt.analysis.footprints import reads_old_contents
from convopt.analysis.nesting import ancestor_in, contains, enclosing_loops, free_values
from convopt.dialects import affine
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.index import Index
from convopt.dialects.memref import allocate
from convopt.dialects.names import name_of, set_name
from convopt.dialects.types import element_of, is_memref, is_vector, lanes_of, shape_of
from convopt.errors import Error
from convopt.ir.editing import Namer, drop_deallocation, emit, erase, insert_before, remap


class StackSlot:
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


def _carry_in_memory(loop: ForOp) -> None:
    """Replace the loop's `iter_args` by scratch memory."""
    while loop.results:
        init, argument = loop.inits[-1], loop.block.args[-1]
        slot = StackSlot(Namer(loop)(argument.name_hint or "carried"), argument, loop)
        slot.store(init, loop)
        assert loop.next_op is not None
        loop.results[-1].replace_all_uses_with(slot.load(loop.next_op))
        _carry_through(loop, len(loop.results) - 1, slot)


def _carry_through(loop: ForOp, position: int, slot: StackSlot) -> None:
    """Let `slot` carry one of the loop's values, whose result must be unused by now."""
    _update_in_place(loop.block, loop.block.args[1 + position], position, slot)
    loop.drop_carried(position)


def _update_in_place(block: Block, incoming: SSAValue, position: int, slot: StackSlot) -> None:
    """Make `block` find `incoming` in the slot, and leave there what it yields at `position`."""
    *_, terminator = block.ops
    yielded = terminator.operands[position]
    terminator.operands = [value for p, value in enumerate(terminator.operands) if p != position]
    uses = [use for use in incoming.uses if ancestor_in(block, use.operation)]
    readers, inner = {ancestor_in(block, use.operation) for use in uses}, yielded.owner
    # A sum that runs through nested loops and conditions stays one sum.
    if isinstance(inner, ForOp | IfOp) and readers == {inner} and yielded.first_use is None:
        position = inner.results.index(yielded)
        if isinstance(inner, IfOp):
            return _update_in_branches(inner, incoming, position, slot)
        if len(uses) == 1 and inner.inits[position] is incoming:
            return _carry_through(inner, position, slot)
    if first := next((op for op in block.ops if op in readers), None):
        loaded = slot.load(first)
        for use in uses:
            use.operation.operands[use.index] = loaded
    if yielded is not incoming:
        slot.store(yielded, terminator)


def _update_in_branches(branch: IfOp, incoming: SSAValue, position: int, slot: StackSlot) -> None:
    for region in branch.regions:
        _update_in_place(region.block, incoming, position, slot)
    kept = [result for result in branch.results if result.index != position]
    regions = [branch.detach_region(region) for region in branch.regions]
    rebuilt = IfOp.create(result_types=[result.type for result in kept], regions=regions)
    rebuilt.set_conditions(branch.conditions)
    insert_before(branch, rebuilt)
    for old, new in zip(kept, rebuilt.results):
        old.replace_all_uses_with(new)
    erase(branch)


def privatize_scratch(root: ForOp, keep: SSAValue | None = None) -> None:
    """Move scratch into the innermost loop of `root` whose iterations each overwrite it first."""
    for buffer in free_values(root):
        allocation = allocation_of(buffer)
        if not allocation or allocation.operands or buffer is keep:
            continue
        using = direct_users(buffer)
        inside = [op for op in using if contains(root, op)]
        outside = [op for op in using if not contains(root, op)]
        if not inside or _may_be_read_later(buffer, root, outside):
            continue
        accesses = _accesses_to(buffer, root)
        for loop in reversed(enclosing_loops(inside[0])):
            if not contains(root, loop):
                break
            if all(contains(loop, op) for op in inside) and not reads_old_contents(accesses, loop):
                reallocate_for(inside, allocation, loop.statements[0])
                break


def _accesses_to(buffer: SSAValue, loop: ForOp) -> list[Access]:
    return [access for access in accesses_in(loop) if access.buffer is buffer]


def _may_be_read_later(buffer: SSAValue, root: ForOp, outside: Sequence[Operation]) -> bool:
    """Whether the ops outside `root` that use the buffer may see what `root` leaves in it."""
    stores = [op for op in outside if (access := as_load_or_store(op)) and access.is_write]
    nests: dict[ForOp, None] = {}
    for op in (op for op in outside if op not in stores):
        nest = next((loop for loop in enclosing_loops(op) if not contains(loop, root)), None)
        if nest is None or not as_load_or_store(op) or not any(contains(nest, s) for s in stores):
            return True
        nests[nest] = None
    return any(reads_old_contents(_accesses_to(buffer, nest), nest) for nest in nests)


def reallocate_for(using: Sequence[Operation], allocation: Operation, before: Operation) -> None:
    """Give some users of an allocation scratch of the same type, allocated at another place."""
    buffer = allocation.results[0]
    own = memref.AllocaOp.build(operands=[[], []], result_types=[buffer.type])
    for op in using:
        remap(op, {buffer: own.memref})
    is_moved = not direct_users(buffer)
    set_name(own, name_of(buffer) if is_moved else Namer(before)(f"{name_of(buffer)}_own"))
    insert_before(before, own)
    if is_moved:
        drop_deallocation(buffer)
        erase(allocation)


def privatize(*band: ForOp) -> None:
    """Move the `iter_args` of some nested loops to memory, and privatize their scratch.

    The loops are given outermost first. A step calls this before it tests dependences.
    """
    for loop in band:
        _carry_in_memory(loop)
    privatize_scratch(band[0])
