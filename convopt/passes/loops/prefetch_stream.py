"""`prefetch-next` and `prefetch-sweep`: fetch a stretch of memory bit by bit, during other work.

The requests are spread evenly over the iterations of `inner`, a loop inside `loop`, at most 32
cache lines in each, so that memory is kept busy while the core computes on what it has. Always
legal: a prefetch changes no value. Its last subscript may run over the end of its axis, to whatever
follows in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

from xdsl.dialects import arith, memref
from xdsl.ir import BlockArgument, Operation, SSAValue

from convopt.analysis.accesses import accesses_in
from convopt.analysis.footprints import footprint
from convopt.analysis.nesting import ancestor_in, enclosing_loops, is_defined_in
from convopt.analysis.ranges import extent_of, likely_shape, max_trip_count
from convopt.dialects.affine import INDEX, ForOp, MaxOp, PrefetchOp
from convopt.dialects.constants import number_op
from convopt.dialects.index import Index, Multiple
from convopt.dialects.names import name_of
from convopt.dialects.nominal import NOMINAL, is_size, nominal_attr, stated_nominal
from convopt.dialects.types import element_bytes, shape_of
from convopt.dialects.views import has_dense_rows, is_static, span_of, stated_strides
from convopt.errors import Error
from convopt.ir.editing import block_of, emit, insert_before, iteration_number
from convopt.ir.lookup import Names
from convopt.multiples import ceil_div
from convopt.passes.step import Step, require_at_least
from convopt.target import LINE_BYTES

MAX_LINES_PER_STEP = 32
_NON_TEMPORAL, _INTO_L2 = 0, 2

Count = int | SSAValue
"""A constant, or a symbolic size."""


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
    _request(buffer, [*leading, last + length], length, loop, inner, once)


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
    number, counts = _progress(loops := [*enclosing_loops(loop), loop])
    length = _share_of(buffer, counts, loops[0])
    _request(buffer, [*leading, _times(number, length) + lead], _likely(length), loop, inner)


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


def _progress(loops: Sequence[ForOp]) -> tuple[Index, list[Count]]:
    """The number of the current iteration of a nest, and how many each loop has at most."""
    number, counts = Index(), list(map(_count, loops))
    for loop, count in zip(loops, counts):
        number = _times(number, count) + iteration_number(loop)
    return number, counts


def _count(loop: ForOp) -> Count:
    if count := max_trip_count(loop):
        return count
    lengths = (upper - lower for upper in loop.upper for lower in loop.lower)
    length = next((n for n in lengths if all(map(_is_argument_size, n.variables()))), None)
    if length is None or not length.terms:
        raise Error(f"%{name_of(loop)} has no known length", loop)
    outermost = (*enclosing_loops(loop), loop)[0]
    return _new_size(outermost, length.ceildiv(loop.stride), extent_of(loop))


def _is_argument_size(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and is_size(value)


def _share_of(buffer: SSAValue, counts: Sequence[Count], before: ForOp) -> Count:
    """The elements for each iteration. Axes whose strides vary are taken to have no gaps."""
    if is_static(buffer) and all(isinstance(count, int) for count in counts):
        return ceil_div(span_of(buffer), prod(map(_likely, counts)))
    if not _is_visible(buffer, before):
        raise Error(
            f"cannot prefetch %{name_of(buffer)}: it must be defined before the nest", before
        )

    def value(count: Count) -> SSAValue:
        return emit(before, number_op(count, INDEX)) if isinstance(count, int) else count

    def product(factors: Sequence[Count]) -> SSAValue:
        return reduce(lambda a, b: emit(before, arith.MuliOp(a, b)), map(value, factors))

    last, stride = next((n, s) for n, s in enumerate(stated_strides(buffer)) if s is not None)
    extents = [emit(before, memref.DimOp(buffer, value(axis))) for axis in range(last + 1)]
    share = emit(before, arith.CeilDivUIOp(product([*extents, stride]), product(counts)))
    likely = prod(likely_shape(buffer)[: last + 1]) * stride
    return _new_size(before, Index.of(share), ceil_div(likely, prod(map(_likely, counts))))


def _new_size(before: Operation, number: Index, likely: int) -> SSAValue:
    (op := MaxOp.get(number, 1)).attributes[NOMINAL] = nominal_attr([likely])
    return emit(before, op)


def _likely(count: Count) -> int:
    return count if isinstance(count, int) else stated_nominal(count)[0]


def _times(number: Index, count: Count) -> Index:
    if isinstance(count, int):
        return number * count
    return Index() if number == 0 else Index.of(Multiple(number, count, remainder=False))


def _request(
    buffer: SSAValue,
    start: Sequence[Index],
    length: int,
    loop: ForOp,
    inner: ForOp,
    once: bool = False,
) -> None:
    around = [*enclosing_loops(inner), inner]
    number, counts = _progress(around[around.index(loop) + 1 :])
    count = prod(map(_likely, counts))
    share, line = ceil_div(length, count), LINE_BYTES // element_bytes(buffer)
    if (lines := ceil_div(share, line)) > MAX_LINES_PER_STEP:
        raise Error(
            f"each iteration of %{name_of(inner)} would prefetch {lines} cache lines; "
            f"the limit is {MAX_LINES_PER_STEP}",
            inner,
        )
    places = ([*start[:-1], start[-1] + number * share + n * line] for n in range(lines))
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
