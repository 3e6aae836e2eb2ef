"""The class `Schedule`. Each method applies the step of that name; docs/passes.md has the rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from convopt.analysis.dependences import BrokenDependence
from convopt.analysis.nesting import contains, enclosing_loops, is_defined_in, users
from convopt.analysis.ranges import has_symbols
from convopt.dialects.affine import ForOp
from convopt.dialects.index import variables_of
from convopt.dialects.loop_view import print_loops
from convopt.dialects.names import name_of
from convopt.dialects.nominal import is_size
from convopt.errors import Error
from convopt.ir.editing import noting_copies, undone_if_refused
from convopt.ir.lookup import Names
from convopt.passes.loops.coalesce import LoopCoalesce
from convopt.passes.loops.fission import LoopFission
from convopt.passes.loops.flatten import LoopFlatten
from convopt.passes.loops.fuse import LoopFuse
from convopt.passes.loops.fuse_at import LoopFuseAt
from convopt.passes.loops.hoist import LoopHoist
from convopt.passes.loops.merge_loads import MergeLoads
from convopt.passes.loops.pad_buffer import PadBuffer
from convopt.passes.loops.parallelize import LoopParallelize
from convopt.passes.loops.peel import LoopPeel, end_of_full_tiles
from convopt.passes.loops.prefetch import Prefetch
from convopt.passes.loops.prefetch_stream import PrefetchNext, PrefetchSweep
from convopt.passes.loops.reorder import LoopReorder
from convopt.passes.loops.shift import LoopShift
from convopt.passes.loops.slide import LoopSlide
from convopt.passes.loops.split import LoopSplit
from convopt.passes.loops.stage import StageBuffer
from convopt.passes.loops.start_sum import StartSum
from convopt.passes.loops.tensorize import Tensorize
from convopt.passes.loops.tile import LoopTile
from convopt.passes.loops.transpose import LoopTranspose
from convopt.passes.loops.unroll import LoopUnroll
from convopt.passes.loops.unroll_jam import LoopUnrollJam
from convopt.passes.loops.vectorize import LoopVectorize
from convopt.passes.step import Step
from convopt.schedule.handles import Buffer, Handle, Loop, Split, Tile, Tracker
from convopt.target import Target, find_target

if TYPE_CHECKING:
    from convopt.pictures import Page

LoopLike = Loop | str
BufferLike = Buffer | str


class Schedule:
    """The loops of one function, and the steps that have been applied to them.

        s = Schedule("matmul.mlir")
        i, j = s.split("i", 4), s.split("j", 16)
        s.reorder(i.outer, j.outer, "k", i.inner, j.inner)
        s.vectorize(j.inner, 8)

    `source` is anything that `convopt.compile` takes, and is left as it is; `func` chooses among
    its functions. A `FuncOp` is changed in place. A step takes loops and buffers by name or by
    handle. If it is refused it raises an `Error`, and changes nothing.
    """

    def __init__(self, source: Any, func: str | None = None, target: str | Target = "host") -> None:
        self.target = target if isinstance(target, Target) else find_target(target)
        self._lowering: list[str] = []
        self._steps: list[Step] = []
        self._refused: list[Step] = []
        """The steps up to one that would have broken a dependence, until the next one succeeds."""
        self._start: ModuleOp | None = None
        if not isinstance(source, FuncOp):
            # Opening a source takes the whole compiler, which itself stands on this class.
            from convopt.model.plain_loops import open_loops

            source, self._lowering = open_loops(source, func, self.target.name)
            self._start = cast(ModuleOp, source.parent_op()).clone()
        self.function: FuncOp = source
        self._tracker = Tracker(source)
        self._undoing: ExitStack | None = None
        self._is_saved = False

    @property
    def module(self) -> ModuleOp:
        assert isinstance(module := self.function.parent_op(), ModuleOp)
        return module

    @property
    def pipeline(self) -> str:
        """The text for `convopt-opt -p` that leads from the source to these loops."""
        return ",".join([*self._lowering, *(s.as_text(self.function) for s in self._steps)])

    def __str__(self) -> str:
        return print_loops(self.function).rstrip()

    def show(self, clip: int | None = None) -> Page:
        """Pictures of the loops before and after each step, which a notebook displays.

        With `clip`, each loop of the source runs only that many iterations.
        """
        from convopt.pictures import Page, Storyboard  # jinja2 is slow to import.

        name = self.function.sym_name.data
        story = Storyboard((self._start or self.module).clone(), clip, "show(clip={})", name)
        for step in (self._refused or self._steps) if self._start else ():
            story.add(replace(step, func=name))
        return Page(f"@{name}", story)

    def _repr_html_(self) -> str:
        try:
            return self.show()._repr_html_()
        except Error as error:
            return f"<pre>{escape(str(self))}</pre><pre>No pictures: {escape(str(error))}</pre>"

    # Handles

    def loop(self, *loops: LoopLike | ForOp) -> Loop:
        """One handle on all of these."""
        return self._handle(Loop, loops, self._tracker.names.loop)

    def buffer(self, *buffers: BufferLike | SSAValue) -> Buffer:
        return self._handle(Buffer, buffers, self._tracker.names.buffer)

    def _handle(self, kind: type[Handle], given: Sequence[Any], find: Callable[[str], Any]) -> Any:
        names: list[str] = []
        for item in given:
            if isinstance(item, kind):
                if item._tracker is not self._tracker:
                    raise Error(f"{item} belongs to another schedule")
                if item.loss:
                    raise Error(item.loss, self.function)
                if len(given) == 1:
                    return item
                names += item.names
            elif isinstance(item, str | ForOp | SSAValue):
                names.append(item.removeprefix("%") if isinstance(item, str) else name_of(item))
                find(names[-1])
            else:
                hint = "; use its .outer or its .inner" if isinstance(item, Split) else ""
                raise Error(f"expected a {kind.__name__.lower()} or its name, not {item!r}{hint}")
        return kind(self._tracker, names)

    # The order of iterations

    def split(self, loop: LoopLike, factor: int) -> Split:
        outer, inner = self.loop(loop), []
        for name in outer.names:
            halves = self._apply(LoopSplit(name, factor), lambda h, n=name: {n: h.outer})
            inner.append(name_of(halves.inner))
        return Split(outer, Loop(self._tracker, inner))

    def tile(self, loops: Sequence[LoopLike], sizes: Sequence[int]) -> list[Split]:
        outers, inners = list(map(self.loop, loops)), []
        for names in self._nests(outers):
            tiled = self._apply(LoopTile(names, tuple(sizes)), lambda t, n=names: dict(zip(n, t)))
            inners.append(list(map(name_of, tiled[len(names) :])))
        return [Split(o, Loop(self._tracker, names)) for o, names in zip(outers, zip(*inners))]

    def reorder(self, *loops: LoopLike) -> None:
        for names in self._nests(list(map(self.loop, loops))):
            ops = self._tracker.names.distinct_loops(names)
            if not all(map(contains, ops, ops[1:])):
                self._apply(LoopReorder(names))

    def coalesce(self, *loops: LoopLike) -> Loop:
        return self._merge(LoopCoalesce, loops)

    def flatten(self, *loops: LoopLike) -> Loop:
        return self._merge(LoopFlatten, loops)

    def _merge(self, step: Callable[..., Step], loops: Sequence[LoopLike]) -> Loop:
        handles = list(map(self.loop, loops))
        for names in self._nests(handles):
            self._apply(step(names), lambda merged, n=names: dict.fromkeys(n, merged))
        return handles[0]

    def shift(self, loop: LoopLike, offset: int) -> None:
        self._apply_to_each(LoopShift, loop, offset)

    def parallelize(self, loop: LoopLike) -> None:
        self._apply_to_each(LoopParallelize, loop)

    # Merging and parting loops

    def fuse(self, first: LoopLike, second: LoopLike) -> Loop:
        merged = self.loop(first)
        for names in zip(merged.names, self.loop(second).names):
            self._apply(LoopFuse(names), lambda loop, n=names: dict.fromkeys(n, loop))
        return merged

    def fuse_at(self, buffer: BufferLike, at: LoopLike, width: int | None = None) -> None:
        had_loops = list(filter(None, self._tracker.handles))
        for name, loop in self._uses(buffer, at):
            self._apply(LoopFuseAt(name, loop, width))
        for handle in had_loops:
            handle.loss = ""  # A loop of one iteration is as good as split, unrolled or vectorized.

    def slide(self, buffer: BufferLike, at: LoopLike, axis: int | None = None) -> None:
        for name, loop in self._uses(buffer, at):
            self._apply(LoopSlide(name, loop, axis))

    def fission(self, loop: LoopLike) -> list[Loop]:
        cuts = [list(map(name_of, loops)) for loops in self._apply_to_each(LoopFission, loop)]
        return [Loop(self._tracker, names) for names in zip(*cuts)]

    def peel(
        self,
        loop: LoopLike,
        factor: int | None = None,
        inner: LoopLike | None = None,
        at: int | None = None,
    ) -> Loop:
        """Returns the tail. Handles on the loop, and on those in it, include the tail's too."""
        tails: list[str] = []
        for name, *cut_short in self._nests([self.loop(x) for x in (loop, inner) if x is not None]):
            if peeled := self._apply(LoopPeel(name, factor, next(iter(cut_short), None), at)):
                tails.append(name_of(peeled.tail))
        return Loop(self._tracker, tails)

    def peel_partial_tiles(self, *loops: LoopLike) -> None:
        """Peel the loops around `loops` until each copy of these has a constant length.

        No peeling can do that for the tail of a loop whose length is a symbol, so that is left.
        """
        inside, tails = self.loop(*loops), set[str]()

        def outside_tails(copies: Loop) -> list[ForOp]:
            return [op for op in copies.ops if tails.isdisjoint(map(name_of, enclosing_loops(op)))]

        while found := next(_cut_short(outside_tails(inside)), None):
            outer, inner = found
            copies, bounds = self.loop(inner), len(inner.upper)
            peeled = self._apply(LoopPeel(name_of(outer), inner=copies.name))
            if peeled and has_symbols(peeled.tail):
                tails.add(name_of(peeled.tail))
            if any(len(copy.upper) >= bounds for copy in outside_tails(copies)):
                raise Error(f"peeling does not give %{copies.name} a constant length", outer)

    # Registers and vectors

    def unroll(self, loop: LoopLike, factor: int | None = None, late: bool = False) -> None:
        """A handle on nested loops is unrolled from the inside out, which copies none of them."""
        ops = sorted(self.loop(loop).ops, key=lambda op: -len(enclosing_loops(op)))
        for name in list(map(name_of, ops)):
            self._apply(LoopUnroll(name, factor, late))

    def unroll_jam(self, loop: LoopLike, factor: int) -> None:
        self._apply_to_each(LoopUnrollJam, loop, factor)

    def vectorize(
        self, loop: LoopLike, width: int | None = None, stride: int | None = None
    ) -> None:
        """By default as wide as the target's vectors of f32."""
        self._apply_to_each(
            LoopVectorize, loop, self.target.lanes(4) if width is None else width, stride
        )

    def transpose(self, outer: LoopLike, inner: LoopLike, width: int = 16) -> None:
        for names in self._nests([self.loop(outer), self.loop(inner)]):
            self._apply(LoopTranspose(names, width))

    def tensorize(self, loop: LoopLike, gather: bool = False) -> None:
        self._apply_to_each(Tensorize, loop, gather)

    def merge_loads(self, loop: LoopLike, bytes: int = 16) -> None:
        self._apply_to_each(MergeLoads, loop, bytes)

    # Memory

    def stage(
        self, buffer: BufferLike, at: LoopLike, innermost: int | None = None, partial: bool = False
    ) -> Tile:
        tiles, nests = [], []
        for name, loop in self._uses(buffer, at):
            staged = self._apply(StageBuffer(name, loop, innermost, partial))
            tiles.append(name_of(staged.tile))
            nests += [list(map(name_of, loops)) for loops in staged.copies]
        loops = [Loop(self._tracker, names) for names in zip(*map(reversed, nests))]
        return Tile(Buffer(self._tracker, tiles), loops[::-1])

    def hoist(self, loop: LoopLike) -> None:
        self._apply_to_each(LoopHoist, loop)

    def start_sum(self, buffer: BufferLike) -> None:
        for name in self.buffer(buffer).names:
            self._apply(StartSum(name))

    def pad_buffer(self, buffer: BufferLike, axis: int, by: int) -> None:
        for name in self.buffer(buffer).names:
            self._apply(PadBuffer(name, axis, by))

    def prefetch(
        self, buffer: BufferLike, at: LoopLike, distance: int = 8, locality: int = 3
    ) -> None:
        for name, loop in self._uses(buffer, at):
            self._apply(Prefetch(name, loop, distance, locality))

    def prefetch_next(
        self, buffer: BufferLike, at: LoopLike, inner: LoopLike, once: bool = False
    ) -> None:
        for names in self._uses(buffer, at, inner):
            self._apply(PrefetchNext(*names, once=once))

    def prefetch_sweep(
        self, buffer: BufferLike, at: LoopLike, inner: LoopLike, lead: int = 0, lines: int = 0
    ) -> None:
        for name, loop, step in self._uses(buffer, at, inner):
            self._apply(PrefetchSweep(name, loop, step, lead, lines))

    # Applying steps

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """If a step in the block is refused, all of the block's steps are undone."""
        if self._undoing is not None:
            yield
            return
        handles = [(handle, handle.names, handle.loss) for handle in self._tracker.handles]
        count, self._is_saved = len(self._steps), False
        try:
            with ExitStack() as self._undoing:
                yield
        except Error:
            del self._steps[count:]
            self._tracker.names = Names(self.function)
            for handle, names, loss in handles:
                handle.names, handle.loss = names, loss
            raise
        finally:
            self._undoing = None

    def _apply(
        self, step: Step, successors: Callable[[Any], Mapping[str, Any]] | None = None
    ) -> Any:
        """`successors` tells from the step's outcome which loop stands for each that it renamed."""
        with self.atomically(), noting_copies() as copies:
            # Saving the function waits for a step, since most recipes find nothing to do.
            if not self._is_saved and self._undoing is not None:
                self._undoing.enter_context(undone_if_refused(self.function))
                self._is_saved = True
            try:
                outcome = step.run(self._tracker.names)
            except BrokenDependence:
                self._refused = [*self._steps, step]
                raise
        for old, loop in successors(outcome).items() if successors else ():
            self._tracker.rename(old, name_of(loop))
        self._tracker.after_step(step.name, copies)
        self._steps.append(step)
        self._refused = []
        return outcome

    def _apply_to_each(self, step: Callable[..., Step], loop: LoopLike, *options: Any) -> list[Any]:
        return [self._apply(step(name, *options)) for name in self.loop(loop).names]

    def _nests(self, loops: Iterable[Loop]) -> list[tuple[Any, ...]]:
        """The names of the copies of `loops` that lie in one nest, for each such nest."""
        if not (loops := list(filter(None, loops))):
            return []
        nests = []
        for innermost in max(loops, key=lambda loop: loop.depth).ops:
            around = [name_of(op) for op in (*enclosing_loops(innermost), innermost)]
            nests.append([name for loop in loops for name in loop.names if name in around])
        # If they lie in no one nest, the step will say so.
        whole = [tuple(names) for names in nests if len(names) == len(loops)]
        return whole or [tuple(loop.name for loop in loops)]

    def _uses(self, buffer: BufferLike, *loops: LoopLike) -> list[tuple[Any, ...]]:
        """The same, with the copy of `buffer` that each nest uses in front."""
        copies, found = self.buffer(buffer), []
        for nest in self._nests(map(self.loop, loops)):
            outer = self._tracker.names.loop(nest[0])
            used = (name_of(value) for value in copies.values if _is_used_in(value, outer))
            found.append((next(used, copies.name), *nest))
        return found


def _is_used_in(buffer: SSAValue, loop: ForOp) -> bool:
    return is_defined_in(buffer, loop) or any(contains(loop, op) for op in users(buffer))


def _cut_short(loops: Iterable[ForOp]) -> Iterator[tuple[ForOp, ForOp]]:
    """Each loop that is shorter in the last iterations of one around it, after that one."""
    for inner in loops:
        is_open = inner.trip_count is None and not _is_last_tile(inner)
        for outer in reversed(enclosing_loops(inner)) if is_open else ():
            if end_of_full_tiles(outer, [inner]) is not None:
                yield outer, inner


def _is_last_tile(loop: ForOp) -> bool:
    """Whether an earlier peeling has left it with what remains of a symbolic size."""
    tails = (x for x in enclosing_loops(loop) if any(map(is_size, variables_of(x.lower))))
    return any(bound.uses(tail.iv) for tail in tails for bound in loop.upper)
