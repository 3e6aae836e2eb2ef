"""Unroll-and-jam. See unroll-jam.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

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
    # Your code goes here.
    raise NotImplementedError("unroll_and_jam is not written yet; see unroll-jam.md")


@dataclass(frozen=True)
class MyUnrollJam(ModulePass):
    """Run `factor` iterations of `loop` together, inside one copy of the inner loops."""

    name = "my-unroll-jam"

    loop: str
    factor: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unroll_and_jam(Names(entry_function(op)).loop(self.loop), self.factor)
