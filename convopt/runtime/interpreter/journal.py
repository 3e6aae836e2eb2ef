"""The record of what some iterations touched: to find a dependence, and to undo their writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from convopt.runtime.interpreter.footprint import Footprint, as_rows, rows_of
from convopt.runtime.interpreter.memory import Buffer

_ELEMENTS_AT_ONCE = 1 << 16
_NOBODY = -1


class Entry(NamedTuple):
    op: Operation
    old_values: Any = None
    old_unwritten: Any = None
    unwritten: NDArray[np.bool_] | None = None


class Journal:
    """Records the accesses to `watched`, the buffers that a loop around them may write."""

    def __init__(self, watched: Iterable[Buffer], parent: Journal | None) -> None:
        self.watched: set[Buffer] = {*watched, *(parent.watched if parent else ())}
        self.parent = parent
        self.entries: dict[tuple[Footprint, int, bool], Entry] = {}

    def record_read(self, footprint: Footprint, start: int, op: Operation) -> None:
        if (touch := (footprint, start, False)) not in self.entries:
            self.entries[touch] = Entry(op)

    def record_write(self, footprint: Footprint, start: int, op: Operation) -> None:
        if (touch := (footprint, start, True)) not in self.entries:
            data, unwritten = footprint.buffer.data, footprint.buffer.unwritten
            was_unwritten = None if unwritten is None else footprint.read(unwritten, start)
            self.entries[touch] = Entry(op, footprint.read(data, start), was_unwritten, unwritten)

    def commit(self) -> None:
        """Hand the entries to the loop around this one, which may yet be undone."""
        if parent := self.parent:
            for touch, entry in self.entries.items():
                if touch[0].buffer in parent.watched:
                    parent.entries.setdefault(touch, entry)

    def undo(self) -> None:
        for (footprint, start, is_write), entry in reversed(self.entries.items()):
            if is_write:
                footprint.write(footprint.buffer.data, start, entry.old_values)
            if entry.unwritten is not None:
                footprint.write(entry.unwritten, start, entry.old_unwritten)
                footprint.buffer.unwritten = entry.unwritten
        self.entries.clear()


@dataclass(frozen=True)
class Conflict:
    """The iteration `writer` writes an element that `op` touches in the iteration `other`."""

    buffer: Buffer
    address: int
    writer: int
    other: int
    op: Operation
    is_write: bool


@dataclass
class _Accesses:
    """Accesses that differ only in where they start."""

    footprint: Footprint
    iterations: NDArray[np.int64]
    is_write: bool
    ops: dict[int, Operation]

    def pieces(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int32]]]:
        """Where rows lie, with a column for each start; and the iteration of each line of that."""
        footprint = self.footprint
        offsets, iterations = (
            footprint.active(footprint.spread(array)).reshape(-1, 1)
            for array in (footprint.offsets, self.iterations.astype(np.int32))
        )
        starts = np.array(list(self.ops))
        step = max(1, _ELEMENTS_AT_ONCE // (len(starts) * footprint.length))
        for first in range(0, len(offsets), step):
            yield offsets[first : first + step] + starts, iterations[first : first + step]


def find_conflict(runs: Sequence[tuple[Journal, NDArray[np.int64]]]) -> Conflict | None:
    """Test independence exactly. Each journal comes with the numbers of its iterations."""
    by_buffer: dict[Buffer, list[_Accesses]] = defaultdict(list)
    for journal, iterations in runs:
        grouped: dict[tuple[Footprint, bool], dict[int, Operation]] = defaultdict(dict)
        for (footprint, start, is_write), entry in journal.entries.items():
            grouped[footprint, is_write][start] = entry.op
        for (footprint, is_write), ops in grouped.items():
            by_buffer[footprint.buffer].append(_Accesses(footprint, iterations, is_write, ops))
    conflicts = (_conflict_in(buffer, accesses) for buffer, accesses in by_buffer.items())
    return next(filter(None, conflicts), None)


def _conflict_in(buffer: Buffer, accesses: Sequence[_Accesses]) -> Conflict | None:
    """Let each element name one iteration that writes it. No other iteration may touch it."""
    if not (writes := [access for access in accesses if access.is_write]):
        return None
    first = min(min(write.ops) for write in writes)
    last = max(max(write.ops) + write.footprint.reach for write in writes)
    reads = [
        read
        for read in accesses
        if not read.is_write
        and min(read.ops) <= last
        and max(read.ops) + read.footprint.reach >= first
    ]
    # Only the elements in use are set, so a small loop over a large buffer stays cheap.
    writers = np.empty(len(buffer.data), np.int32)
    for access in (*reads, *writes):
        rows = rows_of(writers, length := access.footprint.length)
        for places, iterations in access.pieces():
            names = iterations if access.is_write else np.array([_NOBODY], np.int32)
            rows[places] = as_rows(names.repeat(length, -1), length)
    for access in (*writes, *reads):
        rows = rows_of(writers, length := access.footprint.length)
        for places, iterations in access.pieces():
            found = rows[places].view(np.int32)
            if (clash := (found != iterations) & (found != _NOBODY)).any():
                line, element = np.argwhere(clash)[0]
                column, lane = divmod(element, length)
                address, op = int(places[line, column] + lane), list(access.ops.values())[column]
                writer, other = int(found[line, element]), int(iterations[line, 0])
                return Conflict(buffer, address, writer, other, op, access.is_write)
    return None
