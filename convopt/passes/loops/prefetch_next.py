"""`prefetch-next`: while a loop works on one block of a buffer, fetch the block after it."""

from dataclasses import dataclass
from math import prod

from xdsl.ir import SSAValue

from convopt.analysis.accesses import accesses_in
from convopt.analysis.footprints import footprint
from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import max_trip_count
from convopt.dialects.affine import ForOp, PrefetchOp
from convopt.dialects.conv.geometry import ceil_div
from convopt.dialects.index import linearize
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes
from convopt.dialects.views import strides_of
from convopt.errors import Error
from convopt.passes.loops.editing import insert_before, iteration_number
from convopt.passes.loops.prefetch import LINE_BYTES
from convopt.passes.loops.step import Names, Step

_MAX_LINES_PER_STEP = 16
_INTO_L2 = 2


def prefetch_next(buffer: SSAValue, loop: ForOp, inner: ForOp) -> None:
    """An iteration of `loop` uses one stretch of `buffer`. Prefetch as much again from its end.

        for j:                       for j:
            for i in 0..4:    ->         for i in 0..4:
                f(B[j, 0:64])                prefetch B[j, 64 + 16 * i]; f(B[j, 0:64])

    The requests are spread evenly over the iterations of `inner`, so memory is kept busy even
    while the block in hand is used again. Always legal: a prefetch changes no value.
    """
    refusal = f"cannot prefetch the next block of %{name_of(buffer)}"
    around = [*enclosing_loops(inner), inner]
    if loop not in around[:-1]:
        raise Error(f"{refusal}: %{name_of(inner)} is not inside %{name_of(loop)}", inner)
    between = around[around.index(loop) + 1 :]
    counts = [max_trip_count(other) or 0 for other in between]
    accesses = [access for access in accesses_in(loop) if access.view is buffer]
    if not all(counts) or not accesses or strides_of(buffer)[-1:] != (1,):
        raise Error(f"{refusal}: it must be dense, and used in loops of known length", loop)
    box = footprint(buffer, accesses, loop)
    length = 1 + sum((extent.size - 1) * stride for extent, stride in zip(box, strides_of(buffer)))
    share, line = ceil_div(length, prod(counts)), LINE_BYTES // element_bytes(buffer)
    if share > _MAX_LINES_PER_STEP * line:
        raise Error(f"{refusal}: {share} elements are too many for one step", inner)
    *leading, last = (extent.origin for extent in box)
    # Running over the end of the last axis leads to whatever follows in memory.
    start = last + length + linearize(list(map(iteration_number, between)), counts) * share
    for offset in range(0, share, line):
        request = PrefetchOp.get(buffer, [*leading, start + offset], False, _INTO_L2)
        insert_before(next(iter(inner.block.ops)), request)


@dataclass(frozen=True)
class PrefetchNext(Step):
    """Prefetch what follows the block of `buffer` that `loop` uses, a little in each `inner`."""

    name = "prefetch-next"

    buffer: str
    loop: str
    inner: str

    def rewrite(self, names: Names) -> None:
        prefetch_next(names.buffer(self.buffer), names.loop(self.loop), names.loop(self.inner))
