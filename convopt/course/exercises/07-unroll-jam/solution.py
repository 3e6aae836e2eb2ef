"""Unroll-and-jam. See unroll-jam.md."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.ir import (
    ApplyOp,
    ForOp,
    Index,
    Names,
    clone,
    emit,
    entry_function,
    insert_after,
    insert_before,
    loops_in,
)


def unroll_and_jam(loop: ForOp, factor: int) -> None:
    """`loop` has constant bounds and a step of 1, and holds a perfect nest."""
    start, stop = loop.lower[0].constant, loop.upper[0].constant
    middle = stop - (stop - start) % factor
    if middle < stop:
        insert_after(loop, remainder := clone(loop, {}))
        assert isinstance(remainder, ForOp)
        remainder.set_bounds([middle], [stop])
    loop.set_bounds([start], [middle], factor)

    innermost = loops_in(loop)[-1]
    body, end = innermost.statements, innermost.terminator
    for copy in range(1, factor):
        shifted = emit(end, ApplyOp.get(Index.of(loop.iv) + copy))
        values: dict[SSAValue, SSAValue] = {loop.iv: shifted}
        for op in body:
            # An op that uses nothing of this copy would repeat what the first copy did.
            if any(operand in values for operand in op.operands):
                insert_before(end, clone(op, values))


@dataclass(frozen=True)
class MyUnrollJam(ModulePass):
    """Run `factor` iterations of `loop` together, inside one copy of the inner loops."""

    name = "my-unroll-jam"

    loop: str
    factor: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_and_jam(Names(entry_function(op)).loop(self.loop), self.factor)
