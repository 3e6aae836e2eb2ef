"""Fusing a producer's loop with its consumer's. See fusion.md."""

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
    lag = 0
    for early in accesses_in(producer):
        for late in accesses_in(consumer):
            if early.buffer is late.buffer and (early.is_write or late.is_write):
                early_rows = interval(early.view_subscripts[0] - Index.of(producer.iv))
                late_rows = interval(late.view_subscripts[0] - Index.of(consumer.iv))
                lag = max(lag, int(late_rows.high - early_rows.low))
    return lag


def fuse(producer: ForOp, consumer: ForOp, lag: int) -> None:
    """Leave one loop, whose iteration `i` runs the producer's `i` and the consumer's `i - lag`."""
    produced, consumed = producer.upper[0].constant, consumer.upper[0].constant
    count = max(produced, consumed + lag)
    i = Index.of(producer.iv)
    if produced < count:
        guard([Condition(produced - 1 - i)], producer.statements, producer.terminator)
    j = i - lag
    guard([Condition(j), Condition(consumed - 1 - j)], consumer.statements, producer.terminator)
    substitute(consumer.iv, j)
    erase(consumer)
    producer.set_bounds([0], [count])


@dataclass(frozen=True)
class MyFusion(ModulePass):
    """Fuse the function's two outer loops."""

    name = "my-fusion"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        producer, consumer = (o for o in entry_function(op).body.ops if isinstance(o, ForOp))
        fuse(producer, consumer, least_lag(producer, consumer))
