"""Applying steps to one function, by the names that a `convopt-opt` pipeline would use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from convopt.analysis.accesses import buffers_of, buffers_written
from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import interval, max_trip_count, resolve
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import is_vector
from convopt.errors import Error
from convopt.ir.editing import undone_if_refused
from convopt.ir.lookup import Names
from convopt.lowering import cost
from convopt.lowering.recipes.patterns import loads_and_stores_in
from convopt.multiples import ceil_div
from convopt.passes.loops.fuse_at import LoopFuseAt
from convopt.passes.loops.peel import LoopPeel, Peeled, end_of_full_tiles
from convopt.passes.loops.reorder import LoopReorder
from convopt.passes.loops.split import LoopSplit
from convopt.passes.loops.stage import StageBuffer
from convopt.passes.loops.unroll import LoopUnroll
from convopt.passes.loops.vectorize import LoopVectorize
from convopt.passes.step import Step
from convopt.target import Target

Version = Callable[[str], str]
"""Gives the name that a loop or a buffer has in one of the copies that peeling made."""


@dataclass(frozen=True)
class Halves:
    outer: str
    inner: str


def extent_of(loop: ForOp) -> int:
    if not (count := max_trip_count(loop)):
        raise Error(f"%{name_of(loop)} has no known length", loop)
    return count


def _first_border(loop: ForOp) -> int | None:
    """The first iteration in which a condition on this loop starts or ceases to be sure."""
    if loop.trip_count is None or loop.stride != 1 or not loop.lower[0].is_constant:
        return None
    indices = [c.index for op in walk(loop) if isinstance(op, IfOp) for c in op.conditions]
    borders: list[int] = []
    for index in indices:
        rest = interval(index - Index.of(loop.iv) * (slope := index.slope(loop.iv) or 0))
        # Other loops may move the border by less than one iteration, as a stride's phases do.
        if rest.high - rest.low < abs(slope):
            least = int(rest.low)
            borders.append(ceil_div(-least, slope) if slope > 0 else least // -slope + 1)
    start = loop.lower[0].constant
    return min((b for b in borders if start < b < start + loop.trip_count), default=None)


class Schedule:
    def __init__(self, function: FuncOp, target: Target) -> None:
        self.function, self.target = function, target
        self._names = Names(function)
        self._unguarded: ExitStack | None = None
        self._copies: list[dict[str, str]] = []
        """For each partial tile that was peeled off, the names in it."""

    def apply(self, step: Step) -> Any:
        # Saving the function waits for the first step, since most recipes find nothing to do.
        if self._unguarded is not None:
            self._unguarded.enter_context(undone_if_refused(self.function))
            self._unguarded = None
        outcome = step.run(self._names)
        self._names = Names(self.function)
        return outcome

    @contextmanager
    def attempt(self, refusals: list[Error]) -> Iterator[None]:
        """If a step in the block is refused, undo the whole block and add to `refusals`."""
        try:
            with ExitStack() as self._unguarded:
                yield
        except Error as refusal:
            refusals.append(refusal)
            self._names = Names(self.function)
        self._unguarded = None

    def loop(self, name: str) -> ForOp:
        return self._names.loop(name)

    def buffer(self, name: str) -> SSAValue:
        return self._names.buffer(name)

    def extent(self, loop: str) -> int:
        """Unlike a loop that a recipe starts from, one that peeling has left may be empty."""
        return 0 if max_trip_count(self.loop(loop)) == 0 else extent_of(self.loop(loop))

    def depth(self, loop: str) -> int:
        return len(enclosing_loops(self.loop(loop)))

    def existing(self, *loops: str) -> list[str]:
        """Fusion removes the loops that it leaves with one iteration."""
        return [name for name in loops if name in self._names.loops]

    def split(self, loop: str, factor: int) -> Halves:
        halves = self.apply(LoopSplit(loop, factor))
        return Halves(name_of(halves.outer), name_of(halves.inner))

    def reorder(self, *order: str) -> None:
        depths = list(map(self.depth, order))
        if depths != sorted(depths):
            self.apply(LoopReorder(order))

    def fuse_at(self, buffer: str, loop: str, width: int | None = None) -> None:
        self.apply(LoopFuseAt(buffer, loop, width))

    def stage(
        self, buffer: str, at: str, innermost: int | None = None, partial: bool = False
    ) -> str:
        return name_of(self.apply(StageBuffer(buffer, at, innermost, partial)).tile)

    def pack(self, buffer: str, at: str, innermost: int | None) -> list[str]:
        """Stage what is only read. Returns the loops of the copy."""
        if buffers_of(self.buffer(buffer)) & buffers_written(self.loop(at)):
            raise Error(f"cannot pack %{buffer}: %{at} also writes it", self.loop(at))
        (copying,) = self.apply(StageBuffer(buffer, at, innermost)).copies
        return list(map(name_of, copying))

    def vectorize(self, loop: str, width: int, unrolling: Sequence[str] = ()) -> None:
        """`unrolling` are loops inside it. They go first, since a remainder would copy them."""
        for inner in self.existing(*unrolling):
            self.unroll(inner)
        # Where a condition changes, as at a border, the lanes would have to run one by one.
        while width > 1 and (border := _first_border(self.loop(loop))) is not None:
            head, loop = loop, name_of(self.apply(LoopPeel(loop, at=border)).tail)
            self.vectorize(head, width)
        if width > 1 and self.extent(loop) > 1 and self.loop(loop).statements:
            self.apply(LoopVectorize(loop, width, self._short_stride(self.loop(loop), width)))

    def _short_stride(self, loop: ForOp, width: int) -> int | None:
        """The longest stride of the loads from arguments that are best made with their gaps."""
        strides: list[int] = []
        for load in loads_and_stores_in(loop):
            if load.is_write or not load.subscripts or is_vector(load.value):
                continue
            stride = resolve(load.subscripts[-1]).slope(loop.iv) or 0
            if 1 < stride <= cost.longest_vector_stride(width):
                if load.view not in self.function.args:
                    return None  # Scratch would cost a proof that its gaps are initialised.
                strides.append(stride)
        return max(strides, default=None)

    def unroll(self, loop: str) -> None:
        self.apply(LoopUnroll(loop))

    def versions(self, loops: Sequence[str]) -> Iterator[Version]:
        """Peel partial tiles off until each of `loops` has a constant length in each copy.

        Work on one version may peel a loop around the others. Their new copies get a turn too.
        """
        pending = self._peel_partial_tiles(loops)
        while pending:
            seen = len(self._copies)
            yield pending.pop(0)
            for renamed in self._copies[seen:]:
                copied = [v for v in pending if any(v(name) in renamed for name in loops)]
                pending += [
                    lambda name, v=v, new=renamed: new.get(v(name), v(name)) for v in copied
                ]

    def _peel_partial_tiles(self, loops: Sequence[str]) -> list[Version]:
        for loop in map(self.loop, self.existing(*loops)):
            for outer in reversed(enclosing_loops(loop)) if loop.trip_count is None else ():
                if end_of_full_tiles(outer, [loop]) is not None:
                    peeled = self._peel_a_bound(outer, loop)
                    renamed, in_tail = peeled.names if peeled else {}, []
                    if peeled:
                        self._copies.append(renamed)
                        in_tail = self._peel_partial_tiles(
                            [renamed[name] for name in loops if name in renamed]
                        )
                    return self._peel_partial_tiles(loops) + [
                        lambda name, inner=inner, renamed=renamed: inner(renamed.get(name, name))
                        for inner in in_tail
                    ]
        return [lambda name: name]

    def _peel_a_bound(self, outer: ForOp, inner: ForOp) -> Peeled | None:
        """Each copy of `inner` must lose an upper bound, or the peeling would never end."""
        name, bounds = name_of(inner), len(inner.upper)
        peeled = self.apply(LoopPeel(name_of(outer), inner=name))
        copies = self.existing(name, *([peeled.names[name]] if peeled else []))
        if any(len(self.loop(copy).upper) >= bounds for copy in copies):
            raise Error(f"peeling does not give %{name} a constant length", outer)
        return peeled
