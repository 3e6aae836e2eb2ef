"""Handles, which follow a loop or a buffer through the steps that come after them.

Steps rebuild loops, so a handle holds names and not ops. When peeling or unrolling copies a loop,
the handle stands for all the copies, and a step that is given the handle applies to each of them:

    for i_o in 0..3:                             for i_o in 0..2:    for i_i in 0..4
        for i_i in 0..min(4, 10 - 4 * i_o)  ->   for i_o_t in 2..3:  for i_i_t in 0..2

A handle on `i_i` now means `i_i` and `i_i_t`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakSet

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import likely_trip_count
from convopt.dialects.affine import ForOp
from convopt.errors import Error
from convopt.ir.lookup import Names


class Tracker:
    """Keeps the handles on one function up to date."""

    def __init__(self, function: FuncOp) -> None:
        self.names = Names(function)
        self.handles: WeakSet[Handle] = WeakSet()

    def after_step(self, step: str, copies: Sequence[Mapping[str, str]]) -> None:
        """`copies` gives, for each op that the step has copied, the new names by the old ones."""
        self.names = Names(self.names.function)
        alive = self.names.loops.keys() | self.names.buffers.keys()
        for handle in filter(None, self.handles):
            names = handle.names
            for renamed in copies:
                names = [*names, *(renamed[name] for name in names if name in renamed)]
            if not (remaining := [name for name in names if name in alive]):
                handle.loss = f"%{names[0]} is gone: {step} has removed it"
            handle.names = remaining

    def rename(self, old: str, new: str) -> None:
        for handle in self.handles:
            if old in handle.names:
                handle.names = list(dict.fromkeys(new if n == old else n for n in handle.names))


class Handle:
    def __init__(self, tracker: Tracker, names: Iterable[str]) -> None:
        self.names = list(dict.fromkeys(names))
        self.loss = ""
        """Why nothing is left. If a handle is empty for no such reason, steps just skip it."""
        self._tracker = tracker
        tracker.handles.add(self)

    def __bool__(self) -> bool:
        return bool(self.names)

    def __iter__(self) -> Iterator[Self]:
        """A handle on each copy."""
        return iter([type(self)(self._tracker, [name]) for name in self.names])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.names)})"

    @property
    def name(self) -> str:
        """Of the first copy."""
        if not self.names:
            raise Error(self.loss or "this handle is empty", self._tracker.names.function)
        return self.names[0]


class Loop(Handle):
    """Fusion removes a loop that it leaves with one iteration. Its handle is then empty."""

    @property
    def op(self) -> ForOp:
        return self._tracker.names.loop(self.name)

    @property
    def ops(self) -> list[ForOp]:
        return list(map(self._tracker.names.loop, self.names))

    @property
    def extent(self) -> int:
        """The most iterations that the first copy runs, if symbolic sizes are nominal."""
        if (count := likely_trip_count(self.op) if self else 1) is None:
            raise Error(f"%{self.name} has no known length", self.op)
        return count

    @property
    def depth(self) -> int:
        return len(enclosing_loops(self.op))


class Buffer(Handle):
    @property
    def value(self) -> SSAValue:
        return self._tracker.names.buffer(self.name)

    @property
    def values(self) -> list[SSAValue]:
        return list(map(self._tracker.names.buffer, self.names))


@dataclass(frozen=True)
class Split:
    """The two halves of a loop. A handle on the whole loop now means the outer half."""

    outer: Loop
    inner: Loop


@dataclass(frozen=True)
class Tile:
    """What `stage` has made."""

    buffer: Buffer
    loops: Sequence[Loop]
    """Those that copy the tile in and out: one handle for each of its axes."""
