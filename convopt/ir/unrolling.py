"""Replacing a loop by copies of its body."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from convopt.analysis.nesting import is_unrolled, loops_in
from convopt.analysis.ranges import max_trip_count
from convopt.dialects.affine import Condition, ForOp, IfOp, YieldOp
from convopt.ir.editing import Namer, block_of, clone, inline_iteration, insert_before, replace
from convopt.ir.simplification import prune_ops, share_repeated_values


def unroll_fully(loop: ForOp, count: int, fresh: Namer) -> None:
    """Replace a loop that has one lower bound, and at most `count` iterations, by their copies."""
    block, (start,), previous = block_of(loop), loop.lower, loop.prev_op
    carried: list[SSAValue] = list(loop.inits)
    for copy in range(count if loop.trip_count is None else loop.trip_count):
        position = start + copy * loop.stride
        if loop.trip_count is None:
            # The loop may end before this iteration.
            runs = [Condition(end - 1 - position) for end in loop.upper]
            skipped = [YieldOp.get(*carried)] if carried else []
            insert_before(loop, guard := IfOp.get(runs, [end := YieldOp.get(*carried)], skipped))
            ops, end.operands = inline_iteration(loop, position, carried, end)
            carried = list(guard.results)
        else:
            ops, carried = inline_iteration(loop, position, carried, loop)
        for op in ops if copy else ():
            fresh.rename_copy(op, str(copy))
    ops = list(block.ops)
    copies = ops[ops.index(previous) + 1 if previous else 0 : ops.index(loop)]
    replace(loop, carried)
    prune_ops(block, copies)
    share_repeated_values(block)


def with_marked_loops_unrolled(module: ModuleOp) -> ModuleOp:
    """The straight-line code that LLVM makes of loops marked `conv.unroll`, in a copy."""
    if not any(map(is_unrolled, loops_in(module))):
        return module
    copy = clone(module, {})
    for function in copy.ops:
        fresh = Namer(function)
        # Inner loops go first, or there would be copies of them to unroll.
        for loop in [loop for loop in reversed(loops_in(function)) if is_unrolled(loop)]:
            unroll_fully(loop, max_trip_count(loop) or 0, fresh)
    return copy
