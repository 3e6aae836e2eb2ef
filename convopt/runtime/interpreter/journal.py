"""The record of what some iterations touched: to find a dependence, and to undo their writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from convopt.runtime.interpreter.batch import Batch
from convopt.runtime.interpreter.memory import Buffer

_ADDRESSES_AT_ONCE = 1 << 20
_NOBODY = -1


class Dependence(Exception):
    """Two iterations of a batched loop touch one element, and one of them writes it."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.depth = depth
        """How many batched loops are around that loop."""


class Footprint:
    """The elements that an access touches in a batch, as offsets from the first of them."""

    def __init__(self, buffer: Buffer, batch: Batch, offsets: Any, reach: int) -> None:
        self.buffer, self.batch, self.offsets, self.reach = buffer, batch, offsets, reach
        self.targets: Any = None
        """The offsets in the iterations that are not masked, once a store has needed them."""

    def active(self, values: Any) -> Any:
        """`values` in the iterations that are not masked, in the order of `targets`."""
        if (mask := self.batch.mask) is None:
            return values
        shape = np.broadcast_shapes(np.shape(self.offsets), np.shape(values), mask.shape)
        return np.broadcast_to(values, shape)[np.broadcast_to(mask, shape)]

    def prepare_store(self) -> None:
        """Most dependent loops show here, at once: they store to the same place every time."""
        mask, shape = self.batch.mask, self.batch.shape
        varying = np.shape(self.offsets if mask is None else self.offsets + mask)[:-1]
        for depth, count in enumerate(reversed(shape)):
            if depth >= len(varying) or varying[-1 - depth] != count:
                raise Dependence(depth)
        self.targets = self.active(self.offsets)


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
            was_unwritten = None if unwritten is None else unwritten[start:].take(footprint.targets)
            old_values = data[start:].take(footprint.targets)
            self.entries[touch] = Entry(op, old_values, was_unwritten, unwritten)

    def commit(self) -> None:
        """Hand the entries to the loop around this one, which may yet be undone."""
        if parent := self.parent:
            for touch, entry in self.entries.items():
                if touch[0].buffer in parent.watched:
                    parent.entries.setdefault(touch, entry)

    def undo(self) -> None:
        for (footprint, start, is_write), entry in reversed(self.entries.items()):
            if is_write:
                footprint.buffer.data[start:][footprint.targets] = entry.old_values
            if entry.unwritten is not None:
                entry.unwritten[start:][footprint.targets] = entry.old_unwritten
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

    def pieces(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]]:
        """A column of starts, a row of offsets, and the iteration that each offset is from."""
        offsets, iterations = (
            self.footprint.active(array).reshape(-1)
            for array in np.broadcast_arrays(self.footprint.offsets, self.iterations)
        )
        starts = np.array(list(self.ops)).reshape(-1, 1)
        rows = max(1, _ADDRESSES_AT_ONCE // len(offsets))
        for first in range(0, len(starts), rows):
            yield starts[first : first + rows], offsets, iterations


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
        for starts, offsets, iterations in access.pieces():
            writers[starts + offsets] = iterations if access.is_write else _NOBODY
    for access in (*writes, *reads):
        for starts, offsets, iterations in access.pieces():
            found = writers.take(starts + offsets)
            if (clash := (found != iterations) & (found != _NOBODY)).any():
                row, column = np.argwhere(clash)[0]
                start = int(starts[row, 0])
                address, op = start + int(offsets[column]), access.ops[start]
                writer, other = int(found[row, column]), int(iterations[column])
                return Conflict(buffer, address, writer, other, op, access.is_write)
    return None
