"""Vectorizing an innermost loop. See vectorize.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, VectorType, f32, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.ir import ForOp, Index, LoadOp, StoreOp, affine, emit, insert_before, loops_in, name_of


def broadcast(scalar: SSAValue, width: int) -> Operation:
    """A vector with `scalar` in each lane."""
    return vector.BroadcastOp(scalar, VectorType(f32, [width]))


def pick_lanes(source: SSAValue, lanes: Iterable[int]) -> Operation:
    """A vector of these lanes of `source`."""
    mask = DenseArrayBase.from_list(i64, list(lanes))
    return vector.ShuffleOp(source, source, mask, result_type=VectorType(f32, [len(mask)]))


def vectorize(loop: ForOp, width: int) -> None:
    """`loop` runs from 0 to a constant. Its iterations are independent."""
    # Your code goes here.
    raise NotImplementedError("vectorize is not written yet; see vectorize.md")


@dataclass(frozen=True)
class MyVectorize(ModulePass):
    """Run `width` iterations of the innermost loop at once."""

    name = "my-vectorize"

    width: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        vectorize(loops_in(op)[-1], self.width)
