"""Vectorizing an innermost loop. See vectorize.md."""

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
    count = loop.upper[0].constant
    middle = count - count % width
    insert_before(loop, wide := ForOp.get(f"{name_of(loop)}_wide", [0], [middle], width))
    end = wide.terminator
    vectors: dict[SSAValue, SSAValue] = {}

    def first_lane(op: LoadOp | StoreOp) -> list[affine.IndexLike]:
        return [index.substitute({loop.iv: Index.of(wide.iv)}) for index in op.get_indices()]

    def load_lanes(op: LoadOp) -> SSAValue:
        if not (stride := op.get_indices()[-1].slope(loop.iv)):
            return emit(end, broadcast(emit(end, affine.load(op.buffer, first_lane(op))), width))
        # The span ends at the last lane's element: there may be nothing after that.
        span = stride * (width - 1) + 1
        run = emit(end, affine.load(op.buffer, first_lane(op), span))
        return run if stride == 1 else emit(end, pick_lanes(run, range(0, span, stride)))

    for op in loop.statements:
        if isinstance(op, LoadOp):
            vectors[op.result] = load_lanes(op)
        elif isinstance(op, StoreOp):
            insert_before(end, affine.store(vectors[op.value], op.buffer, first_lane(op)))
        elif isinstance(op, arith.MulfOp | arith.AddfOp):
            vectors[op.result] = emit(end, type(op)(vectors[op.lhs], vectors[op.rhs]))
    loop.set_bounds([middle], [count])


@dataclass(frozen=True)
class MyVectorize(ModulePass):
    """Run `width` iterations of the innermost loop at once."""

    name = "my-vectorize"

    width: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        vectorize(loops_in(op)[-1], self.width)
