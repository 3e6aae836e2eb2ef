"""Fusing a producer's loop with its consumer's. See fusion.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import (
    Condition,
    ForOp,
    Index,
    accesses_in,
    entry_function,
    erase,
    guard,
    interval,
    substitute,
)


def least_lag(producer: ForOp, consumer: ForOp) -> int:
    """By how many iterations the consumer must stay behind the producer."""
    # Your code goes here.
    raise NotImplementedError("least_lag is not written yet; see fusion.md")


def fuse(producer: ForOp, consumer: ForOp, lag: int) -> None:
    """Leave one loop, whose iteration `i` runs the producer's `i` and the consumer's `i - lag`."""
    # Your code goes here.
    raise NotImplementedError("fuse is not written yet; see fusion.md")


@dataclass(frozen=True)
class MyFusion(ModulePass):
    """Fuse the function's two outer loops."""

    name = "my-fusion"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        producer, consumer = (o for o in entry_function(op).body.ops if isinstance(o, ForOp))
        fuse(producer, consumer, least_lag(producer, consumer))
