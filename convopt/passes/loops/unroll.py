"""`loop-unroll`: copy a loop's body."""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from convopt.analysis.nesting import unrolled_size, users
from convopt.analysis.ranges import late_copies, max_trip_count
from convopt.dialects.affine import PARALLEL, AccessOp, ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import Namer, inline_iteration, insert_before, replace
from convopt.ir.lookup import Names
from convopt.ir.simplification import share_repeated_values, simplify
from convopt.ir.unrolling import unroll_fully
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
        require_modest_growth(loop, count)
        for version in with_one_start(loop):
            unroll_fully(version, count, Namer(version))
    elif factor is not None:
        require_at_least(2, "factor", factor, loop)
        require_modest_growth(loop, factor)
        for version in with_one_start(loop):
            _unroll_by(version, factor)
    else:
        raise Error(
            f"the length of %{name_of(loop)} has no limit; give a factor to unroll by", loop
        )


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


def unroll_late(loop: ForOp) -> None:
    """Mark the loop `conv.unroll`, and leave the copying to the back end.

    With `late`, the loop stays, with its name, so later steps and the back end have one copy of its
    body to work on. A loop is still copied at once if its bounds are not constants, or if its
    variable decides a bound, a condition or a division, since such copies become simpler.
    The exception is a last tile that a symbolic size cuts short: each copy tests whether it runs.
    """
    if not (count := late_copies(loop)) or not all(
        _moves_evenly(op, loop) for op in users(loop.iv)
    ):
        return unroll(loop)
    require_modest_growth(loop, count)
    loop.attributes.pop(PARALLEL, None)
    loop.mark_unrolled()


def _moves_evenly(op: Operation, loop: ForOp) -> bool:
    """Whether `op` is an access whose subscripts grow by constants with each iteration."""
    return isinstance(op, AccessOp) and all(i.slope(loop.iv) is not None for i in op.get_indices())


def require_modest_growth(loop: ForOp, copies: int) -> None:
    if (size := copies * (1 + sum(map(unrolled_size, loop.block.ops)))) > MAX_UNROLLED_OPS:
        raise Error(
            f"{copies} copies of %{name_of(loop)} would be {size} ops; "
            f"the limit is {MAX_UNROLLED_OPS}",
            loop,
        )


@dataclass(frozen=True)
class LoopUnroll(Step):
    """Unroll `loop` by `factor`, or fully. With `late`, only mark it for the back end to unroll."""

    name = "loop-unroll"

    loop: str
    factor: int | None = None
    late: bool = False

    def rewrite(self, names: Names) -> None:
        loop = names.loop(self.loop)
        if self.late and self.factor is not None:
            raise Error("with `late`, the whole loop is unrolled, so give no factor", loop)
        return unroll_late(loop) if self.late else unroll(loop, self.factor)
