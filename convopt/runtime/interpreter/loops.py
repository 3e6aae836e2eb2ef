"""Running a loop: as a batch where that gives the same result, and otherwise in order.

A batch is a bet. Its accesses go into a journal, and if the journal shows that two iterations
met at an element which one of them wrote, the batch is undone and the loop runs in order. So the
result rests only on the addresses that were really used, never on an analysis or on a mark.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith, memref
from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import is_memref
from convopt.dialects.views import ViewOp
from convopt.errors import Error, locate
from convopt.multiples import ceil_div
from convopt.runtime.interpreter.batch import Batch, CarriedDependence, Cell, Retry, value_in
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.journal import Conflict, Journal, find_conflict
from convopt.runtime.interpreter.machine import Code
from convopt.runtime.interpreter.memory import buffers_in, choose
from convopt.runtime.interpreter.memrefs import LOADS

# A batch costs about as much to set up and to check as this many ops do in order.
LEAST_WORK = 200
# With this many elements in a batch, Python's cost per op is small beside NumPy's.
ENOUGH_ELEMENTS = 1 << 15
# With more, the arrays leave the cache.
MOST_ELEMENTS = 1 << 18
MOST_BYTES = 1 << 28

Run = tuple[Journal, NDArray[np.int64]]


def extreme(indices: Sequence[Index], pick: Callable[[Any, Any], Any]) -> Any:
    """The least or the greatest of some indices: an `int`, unless it varies in the batch."""
    value = reduce(pick, [index.evaluate(value_in) for index in indices])
    return value if isinstance(value, np.ndarray) else int(value)


class Loop:
    def __init__(self, frame: Frame, op: affine.ForOp, counter: Cell, body: Code) -> None:
        self.frame, self.machine, self.op = frame, frame.machine, op
        self.counter, self.body, self.stride = counter, body, op.stride
        self.lower, self.upper = ([frame.index(i) for i in side] for side in (op.lower, op.upper))
        self.inits, self.carried, self.results = (
            [frame.cell(value) for value in values]
            for values in (op.inits, op.block.args[1:], op.results)
        )
        self.is_parallel = op.is_parallel
        self.widest = 1 if self.carried or op in frame.storing_registers else MOST_ELEMENTS
        """The most iterations to try at once. It shrinks when a bet is lost, and stays so."""
        self.first: Any = 0
        self.limit: Any = 0

    def __call__(self) -> None:
        self.first, self.limit = extreme(self.lower, np.maximum), extreme(self.upper, np.minimum)
        count = ceil_div(self.machine.batch.span(self.limit - self.first)[1], self.stride)
        for cell, init in zip(self.carried, self.inits):
            cell.value = init.value
        runs: list[Run] = []
        done = 0
        while done < count:
            width = self._width(count - done)
            if width == 1 and not self.is_parallel:
                self._run_in_order(range(done, count))
                break
            if (run := self._attempt(range(done, done + width))) is None:
                continue
            done += width
            if self.is_parallel:
                runs.append(run)
                # Most races show between the first two runs.
                if len(runs) == 2 or (done == count and len(runs) > 2):
                    self._report_race(find_conflict(runs))
        for result, cell in zip(self.results, self.carried):
            result.value = cell.value

    def _width(self, remaining: int) -> int:
        """How many iterations to run at once."""
        if self.widest == 1 or remaining * self.body.work < LEAST_WORK:
            return 1
        # Inner loops have the first claim, because their elements lie close together.
        around = self.machine.batch.size
        elements = around * self.body.breadth * self.frame.lanes
        if elements >= ENOUGH_ELEMENTS and not self.is_parallel:
            return 1
        room = min(MOST_ELEMENTS // elements, MOST_BYTES // (self.body.memory + 1) // around)
        pieces = ceil_div(remaining, max(1, min(room, self.widest)))
        return ceil_div(remaining, pieces)

    def _run_in_order(self, numbers: range) -> None:
        outer = self.machine.batch
        is_uniform = type(self.first) is int and type(self.limit) is int
        for number in numbers:
            self.counter.value = position = self.first + number * self.stride
            if is_uniform:
                yielded = self.body.run()
            else:
                runs = position < self.limit
                # A copy, since accesses take a counter to be of one kind throughout a batch.
                yielded = self.machine.run_in(replace(outer.where(runs) or outer), self.body)
                yielded = [choose(runs, new, old.value) for new, old in zip(yielded, self.carried)]
            for cell, value in zip(self.carried, yielded):
                cell.value = value

    def _attempt(self, numbers: range) -> Run | None:
        """Run these iterations under a journal. None if that was undone and has to be repeated."""
        machine, outer = self.machine, self.machine.batch
        written = [buffer for cell in self._written for buffer in buffers_in(cell.value)]
        journal = machine.journal = Journal([*written, *machine.mutable_globals], machine.journal)
        iterations = outer.along_new_axis(numbers) * outer.size + outer.numbered()
        run = journal, iterations if len(numbers) > 1 else iterations[0]
        try:
            if len(numbers) == 1:
                self._run_in_order(numbers)
            else:
                self._run_at_once(numbers, run)
            return run
        except CarriedDependence as dependence:
            if len(numbers) == 1 or dependence.depth != len(outer.shape):
                raise
            self.widest = 1
            journal.undo()
        except (Retry, Error):
            # Halving the outermost batch closes in on the first error in program order.
            if len(numbers) == 1 or outer.shape:
                raise
            self.widest = len(numbers) // 2
            journal.undo()
        finally:
            machine.journal = journal.parent
            journal.commit()
        return None

    def _run_at_once(self, numbers: range, run: Run) -> None:
        outer = self.machine.batch
        self.counter.value = self.first + outer.along_new_axis(numbers) * self.stride
        batch = outer.widened(len(numbers))
        self.machine.run_in(batch.where(self.counter.value < self.limit) or batch, self.body)
        if conflict := find_conflict([run]):
            raise CarriedDependence(_depth_of(conflict, outer))

    @cached_property
    def _written(self) -> list[Cell]:
        """The memrefs from outside the loop that it may write through."""
        inside = set(walk(self.op))
        used = {value for op in inside for value in op.operands if is_memref(value)}
        return [
            self.frame.cell(value)
            for value in used
            if _definer(value) not in inside and _may_write(value, inside)
        ]

    def _report_race(self, conflict: Conflict | None) -> None:
        if conflict is None:
            return
        self.machine.batch.require_order()
        name, buffer = f"%{name_of(self.op)}", conflict.buffer
        writer, other = (self.first + n * self.stride for n in (conflict.writer, conflict.other))
        place = np.unravel_index(conflict.address % prod(buffer.shape), buffer.shape)
        raise Error(
            f"the loop {name} is marked parallel, but has a race: {name} = {writer} writes "
            f"{buffer.name}[{', '.join(map(str, place))}], and {name} = {other} "
            f"{'writes' if conflict.is_write else 'reads'} it",
            self.op,
            [f"the second access is at {at}"] if (at := locate(conflict.op)) else [],
        )


def _depth_of(conflict: Conflict, outer: Batch) -> int:
    """The outermost batched loop in which the two iterations differ."""
    size = 1
    for depth, count in enumerate(reversed(outer.shape)):
        size *= count
        if (conflict.writer - conflict.other) % size:
            return depth
    return len(outer.shape)


def _definer(value: SSAValue) -> Operation | None:
    return value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()


def _may_write(value: SSAValue, ops: Collection[Operation]) -> bool:
    for use in value.uses:
        if (op := use.operation) not in ops or isinstance(op, (*LOADS, affine.PrefetchOp)):
            continue
        if isinstance(op, ViewOp | arith.SelectOp):
            if _may_write(op.results[0], ops):
                return True
        elif not (isinstance(op, memref.CopyOp) and use.index == 0):
            return True
    return False
