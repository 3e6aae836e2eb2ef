"""The recipe for a chain of layers in one kernel. Each of them has had its own recipe already.

for each part of the image, one for each thread:
    for each band of lines of the last layer:
        the blocks of the first layer that this band needs and no earlier one did, into a ring
        the same for the second layer, and so on
        the blocks of the last layer

Only the outermost loop of each layer is touched, so the chain need not know what runs inside.
"""

from collections.abc import Sequence
from functools import reduce

from convopt.analysis.accesses import Access, accesses_in
from convopt.analysis.nesting import loops_in
from convopt.analysis.ranges import constant_range, has_symbolic_length, plain_loop
from convopt.analysis.sweeps import find_sweep
from convopt.dialects.affine import ForOp
from convopt.dialects.conv.plans import GemmPlan
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.multiples import ceil_div
from convopt.schedule import Buffer, Loop, Schedule

_LINES = 1  # The axis after the batch.


def schedule_chain(s: Schedule, between: Sequence[Buffer], plan: GemmPlan) -> None:
    """`between` are the results of all layers but the last, and `plan` that of the last of them."""
    for buffer in between:
        _merge_batch_into_blocks(s, buffer)
    last = between[-1]
    readers = [nest for nest, own in _users(s, last).items() if not any(a.is_write for a in own)]
    # A last, partial block may have been peeled.
    bands = reduce(s.fuse, map(s.loop, readers))
    if (blocks := _iterations_for(s, last, bands, plan.band)) > 1:
        s.split(bands, blocks)
    parts = s.loop()
    if plan.parts > 1 or has_symbolic_length(bands.op):
        halves = s.split(bands, ceil_div(bands.extent, max(plan.parts, 1)))
        parts, bands = halves.outer, halves.inner
    for buffer in reversed(between):
        s.slide(buffer, bands, _LINES)
    s.parallelize(parts)


def _users(s: Schedule, buffer: Buffer) -> dict[ForOp, list[Access]]:
    """The outermost loops that use the buffer, each with its accesses to it."""
    nests = (op for op in s.function.body.block.ops if isinstance(op, ForOp))
    found = {op: [a for a in accesses_in(op) if a.buffer is buffer.value] for op in nests}
    return {nest: own for nest, own in found.items() if own}


def _merge_batch_into_blocks(s: Schedule, buffer: Buffer) -> None:
    """After this, the outermost loop of each layer runs over blocks of lines."""
    for nest, (access, *_) in _users(s, buffer).items():
        if constant_range(nest) == range(1):
            s.unroll(s.loop(nest))
        elif has_symbolic_length(nest) and len(nest.statements) > 1:
            continue  # Its stages cannot be parted for any batch, so a band is a whole image.
        elif access.view is buffer.value and plain_loop(access.view_subscripts[0]) is nest:
            s.coalesce(*map(s.loop, loops_in(nest)[:2]))


def _iterations_for(s: Schedule, buffer: Buffer, loop: Loop, lines: int) -> int:
    """In how many iterations the loop moves on by so many lines."""
    shape = shape_of(buffer.value)[: _LINES + 1]
    if not (sweep := find_sweep(_users(s, buffer)[loop.op], shape, loop.op)):
        raise Error(f"%{loop.name} does not run along the lines of %{buffer.name}", loop.op)
    return round(lines * sweep.scale / (sweep.first.slope(loop.op.iv) or 1))
