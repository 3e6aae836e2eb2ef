"""`loop-slide`: compute a buffer just ahead of the loop that reads it, in a sliding window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from math import lcm, prod

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import (
    Access,
    accesses_in,
    accesses_of,
    allocation_of,
    as_load_or_store,
    direct_users,
)
from convopt.analysis.footprints import reads_old_contents
from convopt.analysis.nesting import contains, is_unrolled
from convopt.analysis.ranges import interval, loop_of, max_trip_count, range_of, simplified
from convopt.analysis.sweeps import Sweep, find_sweep, line_of, measure_sweep
from convopt.dialects.affine import ForOp, PrefetchOp
from convopt.dialects.index import Index, in_quotients, linearize
from convopt.dialects.memref import allocate, collapsed
from convopt.dialects.names import name_of
from convopt.dialects.types import element_of, shape_of
from convopt.dialects.views import ViewOp
from convopt.errors import Error
from convopt.ir.editing import Namer, drop_deallocation, emit, erase, insert_before
from convopt.ir.loads_and_stores import has_fixed_sizes, retarget
from convopt.ir.lookup import Names
from convopt.passes.loops.fuse_at import movable_producers
from convopt.passes.step import Step


def slide(buffer: SSAValue, loop: ForOp, axis: int = 0) -> SSAValue:
    """Move the loops that fill `buffer` into `loop`, to run each iteration when it is first needed.

        t = alloc(10)                        t = alloca(3)
        for i in 0..10: t[i] = f(i)    ->    for j in 0..8:
        for j in 0..8:  g(t[j], t[j + 2])        for i in (0 if j == 0 else j + 2)..j + 3:
                                                     t[i mod 3] = f(i)
                                                 g(t[j mod 3], t[(j + 2) mod 3])

    Unlike `loop-fuse-at`, this keeps what the next iteration reads again, and does not look inside
    the producers: only the bounds of their outermost loops change. So they may be tiled and
    vectorized already, and read or write the buffer through a view.

    The buffer becomes a ring of lines along `axis`; the axes before it count on as further lines.
    The ring is allocated just outside `loop`, so an outer loop starts afresh in each iteration, and
    can be made parallel.

    Legal where `loop-fuse-at` is, if `loop` and the producers both move forwards through the lines,
    and no iteration of a producer reads what another has written. Several producers must count on
    from one another, as the parts of a peeled loop do.

    Returns the ring.
    """
    refusal = f"cannot slide %{name_of(buffer)} along %{name_of(loop)}"
    allocation, shape = allocation_of(buffer), shape_of(buffer)[: axis + 1]
    if (
        allocation is None
        or not has_fixed_sizes(allocation)
        or DYNAMIC_INDEX in shape_of(buffer)[1:]
    ):
        raise Error(f"{refusal}: it must be allocated in the function, with a static size", loop)
    if not 0 <= axis < len(shape):
        raise Error(f"{refusal}: it has no axis {axis}", loop)
    using = [access for op in _users(buffer) for access in _accesses(op, axis, refusal)]
    reads = [access for access in using if contains(loop, access.op)]
    outside = [access for access in using if not contains(loop, access.op)]
    producers = movable_producers(buffer, reads, outside, loop, refusal)
    count, read = max_trip_count(loop), find_sweep(reads, shape, loop)
    if not count or not read or loop.stride != 1 or len(loop.lower) != 1:
        raise Error(f"{refusal}: the loop must go forwards through it, in known steps of 1", loop)
    loops, written = _sweep_of_producers(producers, shape, buffer, refusal)

    scale = lcm(read.scale, written.scale)
    read, written = read.scaled_to(scale), written.scaled_to(scale)
    pace, lowest = written.first.slope(loops[0].iv) or 1, written.first.constant
    # These iterations of the producers write what the current one of `loop` reads.
    begin = (read.first - written.last.constant).ceildiv(pace)
    end = (read.last - lowest) // pace + 1
    # Those before `done` have run already. The quotient is -1 in the first iteration, and then 0.
    is_later = (Index.of(loop.iv) - loop.lower[0] - 1) // count
    spread = read.spread + written.spread
    done = end.substitute({loop.iv: Index.of(loop.iv) - 1}) + is_later * (spread // pace + 1)
    insert_before(loop.statements[0], *loops)
    for producer in loops:
        producer.set_bounds([*producer.lower, begin, done], [*producer.upper, end])

    unreached = int(interval(simplified((read.last - lowest) % pace)).low)
    return _fold(buffer, using, shape, max(spread - unreached, written.spread) // scale + 1, loop)


def _users(view: SSAValue) -> Iterator[Operation]:
    """Those of a buffer and of its views. A view comes after its own users."""
    for op in direct_users(view):
        yield from _users(op.results[0]) if isinstance(op, ViewOp) else ()
        yield op


def _accesses(op: Operation, axis: int, refusal: str) -> list[Access]:
    if isinstance(op, ViewOp | PrefetchOp):
        return []
    found = accesses_of(op) if as_load_or_store(op) else []
    subscripts = found[0].subscripts if len(found) == 1 else None
    if not subscripts or any(i.uses("lane") for i in (subscripts[axis], *subscripts[:-1])):
        raise Error(f"{refusal}: this is no load or store within one known line", op)
    return found


def _sweep_of_producers(
    producers: Sequence[Operation], shape: Sequence[int], buffer: SSAValue, refusal: str
) -> tuple[list[ForOp], Sweep]:
    """One sweep for all, in terms of the first one's variable."""
    own: dict[ForOp, list[Access]] = {}
    for op in producers:
        if not isinstance(op, ForOp) or op.stride != 1:
            raise Error(f"{refusal}: only loops with a step of 1 may fill it", op)
        own[op] = [access for access in accesses_in(op) if access.buffer is buffer]
        if reads_old_contents(own[op], op):
            raise Error(f"{refusal}: %{name_of(op)} reads what it held before", op)
    first, *_ = loops = list(own)
    found = find_sweep(own[first], shape, first)
    in_order = all(starmap(_ends_before, pairwise(loops)))
    pace, scale = (found.first.slope(first.iv) or 1, found.scale) if found else (1, 1)
    sweeps = [measure_sweep(own[op], shape, Index.of(op.iv) * pace, scale) for op in loops]
    if not found or not in_order or None in sweeps:
        raise Error(f"{refusal}: the loops that fill it must go forwards through it, once", first)
    ends = [end.constant for sweep in sweeps if sweep for end in (sweep.first, sweep.last)]
    origin = Index.of(first.iv) * pace
    return loops, Sweep(origin + min(ends), origin + max(ends), scale)


def _ends_before(first: ForOp, second: ForOp) -> bool:
    is_tail = not set(first.upper).isdisjoint(second.lower)
    return is_tail or range_of(first.iv).high < range_of(second.iv).low


def _fold(
    buffer: SSAValue, using: Sequence[Access], shape: Sequence[int], least: int, loop: ForOp
) -> SSAValue:
    """Replace the buffer by a ring of at least so many lines."""
    whole, axes = shape_of(buffer), len(shape)
    places = {a: [i.substitute({"lane": 0}) for i in a.subscripts or ()] for a in using}
    # A flat view has spared the division of its pixels into lines, so the ring gets such a view.
    pixels = {
        access: simplified(in_quotients(linearize(place[:-1], whole[:-1])))
        for access, place in places.items()
        if access.view is not buffer and axes < len(whole) - 1
    }
    width = prod(whole[axes:-1])
    most = 2 * least if DYNAMIC_INDEX in shape else prod(shape)
    roomy = range(least, min(2 * least, most))
    even = (n for n in roomy if all(_stays_in_step(p % (n * width)) for p in {*pixels.values()}))
    lines = min(next(even, least), most)

    name, rank = name_of(buffer), len(whole) - axes + 1
    ring = flat = emit(loop, allocate(name, [lines, *whole[axes:]], element_of(buffer), True))
    if pixels:
        groups = [range(rank - 1), [rank - 1]]
        flat = emit(loop, collapsed(ring, groups, Namer(loop)(f"{name}_ring")))
    for access, place in places.items():
        if access in pixels:
            retarget(access.op, flat, [simplified(pixels[access] % (lines * width)), place[-1]])
        else:
            retarget(access.op, ring, [simplified(line_of(access, shape) % lines), *place[axes:]])
    for op in list(_users(buffer)):  # What is left are views, and prefetches.
        erase(op)
    drop_deallocation(buffer)
    assert isinstance(buffer.owner, Operation)
    erase(buffer.owner)
    return ring


def _stays_in_step(index: Index) -> bool:
    """Whether the copies of unrolled loops lie a constant apart, so that they share an address."""
    index = simplified(index)
    unrolled = (v for v in index.variables() if (loop := loop_of(v)) and is_unrolled(loop))
    return all(index.slope(variable) is not None for variable in unrolled)


@dataclass(frozen=True)
class LoopSlide(Step):
    """Compute `buffer` inside `loop`, each part once, in a ring of lines along `axis`."""

    name = "loop-slide"

    buffer: str
    loop: str
    axis: int | None = None

    def rewrite(self, names: Names) -> SSAValue:
        return slide(names.buffer(self.buffer), names.loop(self.loop), self.axis or 0)
