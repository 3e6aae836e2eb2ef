"""`loop-fuse-at`: compute a buffer piece by piece, inside the loop that reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import (
    Access,
    accesses_in,
    accesses_of,
    allocation_of,
    buffers_written,
)
from convopt.analysis.footprints import Extent, footprint
from convopt.analysis.nesting import ancestor_in, contains, enclosing_loops, is_defined_in, loops_in
from convopt.analysis.ranges import loop_of
from convopt.dialects import affine
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.ir.editing import (
    block_of,
    erase,
    inline_single_iteration,
    insert_before,
    substitute,
)
from convopt.ir.loads_and_stores import element_users, has_fixed_sizes, reallocate
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize_scratch
from convopt.ir.simplification import prune, tighten_bounds
from convopt.passes.step import Step


def fuse_at(buffer: SSAValue, loop: ForOp, width: int = 1) -> SSAValue:
    """Move the nests that fill `buffer` into `loop`, to compute just what one iteration reads.

        t = alloc(10)                        for j in 0..8:
        for i in 0..10: t[i] = f(i)    ->        t = alloca(3)
        for j in 0..8:  g(t[j], t[j + 2])        for i in 0..3: t[i] = f(j + i)
                                                 g(t[0], t[2])

    Elements that several iterations read are computed again. That is legal if the buffer is
    allocated in the function, only `loop` reads the finished buffer, its producers write nothing
    else, and nothing changes their inputs meanwhile.

    An axis shrinks if each producer runs along it with a loop of step 1 and a subscript
    `%i + constant`. Any other axis is computed whole in every iteration. With `width`, at least
    that much of the last axis is computed, which can round it up to whole vectors.

    Returns the smaller buffer.
    """
    refusal = f"cannot compute %{name_of(buffer)} in %{name_of(loop)}"
    allocation = allocation_of(buffer)
    if allocation is None or not has_fixed_sizes(allocation):
        raise Error(
            f"{refusal}: only a buffer of static size allocated in the function can shrink", loop
        )
    using: list[Access] = []
    for op in element_users(buffer, None, "shrink"):
        using += accesses_of(op)
        if isinstance(op, affine.PrefetchOp):
            erase(op)  # The piece will have just been written.
    reads = [access for access in using if contains(loop, access.op)]
    outside = [access for access in using if access not in reads]
    producers = movable_producers(buffer, reads, outside, loop, refusal)
    box = footprint(buffer, reads, loop, may_be_open=True)
    *_, length = (0, *shape_of(buffer))
    if box and 0 <= box[-1].size < (least := width if length < 0 else min(width, length)):
        box[-1] = Extent(box[-1].origin, least)
    sliced: dict[ForOp, tuple[Extent, int]] = {}
    for axis, extent in enumerate(box):
        slicing = _slicing_loops(outside, axis) if extent.size >= 0 else None
        if slicing is None or any(
            inner in sliced or inner not in _loops(producers) for inner in slicing
        ):
            box[axis] = Extent(Index(), shape_of(buffer)[axis])
        else:
            sliced |= {inner: (extent, offset) for inner, offset in slicing.items()}
    start = loop.statements[0]
    insert_before(start, *producers)
    for inner, (extent, offset) in sliced.items():
        first = extent.origin - offset
        substitute(inner.iv, Index.of(inner.iv) + first)
        lower, upper = ([bound - first for bound in side] for side in (inner.lower, inner.upper))
        inner.set_bounds([0, *lower], [extent.size, *upper])

    def shifted(subscripts: Sequence[Index]) -> list[Index]:
        return [index - extent.origin for index, extent in zip(subscripts, box)]

    shrunk = reallocate(buffer, [extent.size for extent in box], producers[0], shifted, "shrink")
    prune(loop)
    tighten_bounds(loop)
    for inner in sliced:
        if contains(loop, inner) and inner.trip_count == 1 and len(inner.lower) == 1:
            inline_single_iteration(inner)
    prune(loop)
    return shrunk


def _loops(producers: Sequence[Operation]) -> list[ForOp]:
    return [loop for producer in producers for loop in loops_in(producer)]


def movable_producers(
    buffer: SSAValue, reads: Sequence[Access], outside: Sequence[Access], loop: ForOp, refusal: str
) -> list[Operation]:
    """The statements that fill the buffer, if they can run later, and more than once.

    `reads` are the buffer's accesses in `loop`, and `outside` the others.
    """
    if not reads or not any(access.is_write for access in outside):
        raise Error(f"{refusal}: it must be written before the loop and read in it", loop)
    if write := next((access for access in reads if access.is_write), None):
        raise Error(f"{refusal}: the loop writes it too, at {write.describe()}", loop)
    assert isinstance(buffer.owner, Operation)
    block = block_of(buffer.owner)
    ops = list(block.ops)
    consumer = ancestor_in(block, loop)
    holders = {ancestor_in(block, access.op) for access in outside}
    producers = [op for op in ops if op in holders]
    if consumer is None or ops.index(producers[-1]) >= ops.index(consumer):
        late = next(a for a in outside if ancestor_in(block, a.op) is producers[-1])
        raise Error(f"{refusal}: it is also used outside the loop, at {late.describe()}", loop)
    for producer in producers:
        if isinstance(producer, ForOp):
            privatize_scratch(producer, keep=buffer)
        if producer.results:
            raise Error(f"{refusal}: it is also read here, outside the loop", producer)
    own = [
        access
        for producer in producers
        for access in accesses_in(producer)
        if access.buffer is not buffer and not is_defined_in(access.buffer, producer)
    ]
    if other := next((access for access in own if access.is_write), None):
        raise Error(
            f"{refusal}: a nest that uses it outside the loop also writes {other.describe()}", loop
        )
    inputs = {access.buffer: access for access in own}
    passed = [
        op for op in ops[ops.index(producers[0]) : ops.index(consumer) + 1] if op not in holders
    ]
    for access in accesses_in(*passed):
        if access.is_write and access.buffer in inputs:
            note = (
                f"{access.describe()} may overwrite what {inputs[access.buffer].describe()} reads"
            )
            raise Error(f"{refusal}: its input changes meanwhile", loop, [note])
    return producers


def _slicing_loops(accesses: Sequence[Access], axis: int) -> dict[ForOp, int] | None:
    """The producers' loops that run along `axis`, each with the offset of its subscript.

    None unless every access has such a loop, whose iterations can be left out one by one.
    """
    found: dict[ForOp, int] = {}
    for access in accesses:
        index = access.view_subscripts[axis]
        loop = loop_of((index - index.constant).single_term)
        if loop is None or loop.stride != 1 or loop.results:
            return None
        if found.setdefault(loop, index.constant) != index.constant:
            return None
    for access in accesses:
        if len(found.keys() & enclosing_loops(access.op)) != 1:
            return None
    for loop in found:
        # Scratch from outside the loop could carry values from one iteration to another.
        written = buffers_written(loop) - {accesses[0].buffer}
        if not all(is_defined_in(buffer, loop) for buffer in written):
            return None
    return found


@dataclass(frozen=True)
class LoopFuseAt(Step):
    """Compute `buffer` inside `loop`, a piece for each iteration, and shrink it to that piece."""

    name = "loop-fuse-at"

    buffer: str
    loop: str
    width: int | None = None

    def rewrite(self, names: Names) -> SSAValue:
        return fuse_at(names.buffer(self.buffer), names.loop(self.loop), self.width or 1)
