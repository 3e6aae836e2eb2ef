"""`loop-unroll`: copy a loop's body."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.analysis.ranges import max_trip_count
from convopt.dialects.affine import Condition, ForOp, IfOp, YieldOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.errors import Error
from convopt.ir.editing import Namer, block_of, inline_iteration, insert_before, replace
from convopt.ir.lookup import Names
from convopt.ir.simplification import prune_ops, share_repeated_values, simplify
from convopt.limits import MAX_UNROLLED_OPS
from convopt.passes.loops.peel import peel_remainder, with_one_start
from convopt.passes.step import Step, require_at_least


def unroll(loop: ForOp, factor: int | None = None) -> None:
    """Run `factor` iterations in each pass through the loop.

        for i in 0..5:      ->      for i in 0..4 step 2: body(i); body(i + 1)
            body(i)                 for i_t in 4..5:      body(i_t)

    With no factor, or one that covers all iterations, the loop is replaced by its copies. Loops and
    buffers in the copies after the first get the suffixes _1, _2 and so on. Always legal, since the
    order is kept, up to 100,000 ops.
    """
    count = max_trip_count(loop)
    if count is not None and (factor is None or factor >= max(count, 1)):
        copies, unroll_version = count, _unroll_fully
    elif factor is not None:
        require_at_least(2, "factor", factor, loop)
        copies, unroll_version = factor, _unroll_by
    else:
        raise Error(
            f"the length of %{name_of(loop)} has no limit; give a factor to unroll by", loop
        )
    require_modest_growth(loop, copies)
    for version in with_one_start(loop):
        unroll_version(version, copies)


def _unroll_by(loop: ForOp, factor: int) -> None:
    peel_remainder(loop, factor)
    fresh = Namer(loop)
    unrolled = ForOp.get(name_of(loop), loop.lower, loop.upper, loop.stride * factor, loop.inits)
    unrolled.attributes.update(loop.attributes)
    insert_before(loop, unrolled)
    carried: list[SSAValue] = list(unrolled.block.args[1:])
    for copy in range(factor):
        position = Index.of(unrolled.iv) + copy * loop.stride
        ops, carried = inline_iteration(loop, position, carried, unrolled.terminator)
        for op in ops if copy else ():
            fresh.rename_copy(op, str(copy))
    unrolled.terminator.operands = carried
    replace(loop, unrolled.results)
    simplify(unrolled)
    share_repeated_values(unrolled.block)


def require_modest_growth(loop: ForOp, copies: int) -> None:
    if (size := copies * sum(1 for _ in walk(loop))) > MAX_UNROLLED_OPS:
        raise Error(
            f"{copies} copies of %{name_of(loop)} would be {size} ops; "
            f"the limit is {MAX_UNROLLED_OPS}",
            loop,
        )


def _unroll_fully(loop: ForOp, count: int) -> None:
    fresh, block = Namer(loop), block_of(loop)
    (start,), previous = loop.lower, loop.prev_op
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


@dataclass(frozen=True)
class LoopUnroll(Step):
    """Unroll `loop` by `factor`, or fully."""

    name = "loop-unroll"

    loop: str
    factor: int | None = None

    def rewrite(self, names: Names) -> None:
        unroll(names.loop(self.loop), self.factor)
