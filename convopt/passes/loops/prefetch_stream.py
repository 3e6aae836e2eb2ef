"""`prefetch-next` and `prefetch-sweep`: fetch a stretch of memory bit by bit, during other work.

The requests are spread evenly over the iterations of `inner`, a loop inside `loop`, at most 32
cache lines in each, so that memory is kept busy while the core computes on what it has. Always
legal: a prefetch changes no value. Its last subscript may run over the end of its axis, to whatever
follows in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import accesses_in
from convopt.analysis.footprints import footprint
from convopt.analysis.nesting import ancestor_in, enclosing_loops, is_defined_in
from convopt.dialects.affine import ForOp, PrefetchOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, shape_of
from convopt.dialects.views import has_dense_rows, is_static, span_of
from convopt.errors import Error
from convopt.ir.editing import block_of, insert_before
from convopt.ir.lookup import Names
from convopt.multiples import ceil_div
from convopt.passes.loops.prefetch_pace import Count, Pace
from convopt.passes.step import Step, require_at_least
from convopt.target import LINE_BYTES

MAX_LINES_PER_STEP = 32
_NON_TEMPORAL, _INTO_L2 = 0, 2


def prefetch_next(buffer: SSAValue, loop: ForOp, inner: ForOp, once: bool = False) -> None:
    """An iteration of `loop` uses one stretch of `buffer`. Prefetch as much again from its end.

        for j:                       for j:
            for i in 0..4:    ->         for i in 0..4:
                f(B[j, 0:64])                prefetch B[j, 64 + 16 * i]; f(B[j, 0:64])

    That suits packed weights. With `once`, the hint says that they will not be needed again, so
    that they leave the cache before other data does.
    """
    _require_streamable(buffer, loop, inner)
    if not (accesses := [access for access in accesses_in(loop) if access.view is buffer]):
        raise Error(f"%{name_of(loop)} does not use %{name_of(buffer)}", loop)
    box = footprint(buffer, accesses, loop)
    length = span_of(buffer, [extent.size for extent in box])
    *leading, last = (extent.origin for extent in box)
    _request(buffer, [*leading, last + length], Count(length), loop, inner, once)


def prefetch_sweep(buffer: SSAValue, loop: ForOp, inner: ForOp, lead: int, lines: int = 0) -> None:
    """Prefetch `buffer` from front to back, `lead` elements ahead.

    It takes `loop`, with those around it, to pass once over the whole buffer. That suits a nest
    whose way through the buffer is only roughly from front to back.

        for j in 0..8:               for j in 0..8:
            for i in 0..4:    ->         for i in 0..4:
                ...                          prefetch B[lead + 64 * j + 16 * i]; ...    (B has 512)

    An image whose channels are last can be prefetched a further `lines` ahead.
    """
    require_at_least(0, "lead", lead, loop)
    require_at_least(0, "lines", lines, loop)
    _require_streamable(buffer, loop, inner)
    *leading, _ = (Index(lines * (axis == -3)) for axis in range(-len(shape_of(buffer)), 0))
    outermost, *_ = loops = [*enclosing_loops(loop), loop]
    if not is_static(buffer):  # Its extents are read before the nest.
        _require_streamable(buffer, outermost, inner)
    number, counts = (pace := Pace(outermost)).progress(loops)
    length = pace.share(pace.elements(buffer), counts)
    _request(buffer, [*leading, length.times(number) + lead], length, loop, inner)


def _require_streamable(buffer: SSAValue, loop: ForOp, inner: ForOp) -> None:
    if loop not in enclosing_loops(inner):
        raise Error(f"%{name_of(inner)} is not inside %{name_of(loop)}", inner)
    if not has_dense_rows(buffer) or not _is_visible(buffer, loop):
        raise Error(
            f"cannot prefetch %{name_of(buffer)}: it must be defined before the loop, with a "
            "last stride of 1",
            loop,
        )


def _is_visible(buffer: SSAValue, loop: ForOp) -> bool:
    if not isinstance(owner := buffer.owner, Operation):
        return not is_defined_in(buffer, loop)
    holder = ancestor_in(block_of(owner), loop)
    return holder is not None and owner.is_before_in_block(holder)


def _request(
    buffer: SSAValue,
    start: Sequence[Index],
    length: Count,
    loop: ForOp,
    inner: ForOp,
    once: bool = False,
) -> None:
    around = [*enclosing_loops(inner), inner]
    number, counts = (pace := Pace(around[0])).progress(around[around.index(loop) + 1 :])
    share, line = pace.share([length], counts), LINE_BYTES // element_bytes(buffer)
    lines = ceil_div(share.likely, line)
    if length.value is None:  # At a smaller size, fewer iterations must fetch just as much.
        most = ceil_div(length.likely, prod(count.fewest or count.likely for count in counts))
        lines = max(lines, min(ceil_div(most, line), MAX_LINES_PER_STEP))
    if lines > MAX_LINES_PER_STEP:
        raise Error(
            f"each iteration of %{name_of(inner)} would prefetch {lines} cache lines; "
            f"the limit is {MAX_LINES_PER_STEP}",
            inner,
        )
    places = ([*start[:-1], start[-1] + share.times(number) + n * line] for n in range(lines))
    requests = [
        PrefetchOp.get(buffer, place, False, _NON_TEMPORAL if once else _INTO_L2)
        for place in places
    ]
    insert_before(next(iter(inner.block.ops)), *requests)


@dataclass(frozen=True)
class PrefetchNext(Step):
    """Prefetch what follows the part of `buffer` that `loop` uses, a little in each `inner`."""

    name = "prefetch-next"

    buffer: str
    loop: str
    inner: str
    once: bool = False

    def rewrite(self, names: Names) -> None:
        loops = names.loop(self.loop), names.loop(self.inner)
        prefetch_next(names.buffer(self.buffer), *loops, self.once)


@dataclass(frozen=True)
class PrefetchSweep(Step):
    """Prefetch all of `buffer` in step with `loop`, `lead` elements ahead, during `inner`."""

    name = "prefetch-sweep"

    buffer: str
    loop: str
    inner: str
    lead: int = 0
    lines: int = 0

    def rewrite(self, names: Names) -> None:
        loops = names.loop(self.loop), names.loop(self.inner)
        prefetch_sweep(names.buffer(self.buffer), *loops, self.lead, self.lines)
