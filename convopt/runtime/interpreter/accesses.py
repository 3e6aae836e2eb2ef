"""Loads and stores: their addresses, and the checks on them.

A subscript is split in two. The terms that vary in the batch are arrays, which are costly, but
stay the same while the loops inside run in order; they are worked out once, into a `_Plan`. The
other terms are integers that only move the whole footprint.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from xdsl.ir import Operation, SSAValue

from convopt.dialects.index import Index
from convopt.dialects.layouts import Layout
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.dialects.views import is_static, stated_strides, strides_of
from convopt.errors import Error, naming_node
from convopt.runtime.interpreter.batch import Batch, Cell, value_in
from convopt.runtime.interpreter.footprint import Footprint
from convopt.runtime.interpreter.machine import Machine
from convopt.runtime.interpreter.memory import Either, View, choose


@dataclass(frozen=True)
class _Plan:
    view: View
    batch: Batch
    inputs: Sequence[tuple[Cell, Any]]
    """The plan holds while these cells keep these values."""
    dimensions: Sequence[tuple[Index | None, int, int, int]]
    """The integer terms of each subscript, their least and greatest value in bounds, a stride."""
    start: int
    footprint: Footprint
    is_one_element: bool


class Addressing:
    """What accesses share if they differ only in constants, as those of an unrolled loop do."""

    def __init__(self, memref: SSAValue, terms: Sequence[Index], box: Sequence[int] | None) -> None:
        """An access touches one element, or a `box` of elements that starts there.

        Where the box has a `?`, it spans the whole axis.
        """
        self.memref, self.terms, self._box = memref, terms, box or [1] * len(terms)
        self.is_scalar = box is None
        self._plan: _Plan | None = None
        self._layout: Layout | None = None
        if is_static(memref):
            self._lay_out(shape_of(memref), strides_of(memref))
        else:
            stated_strides(memref)  # Refuses a layout that has none.
            self.box = self._box

    def _lay_out(self, shape: Sequence[int], strides: Sequence[int]) -> None:
        self.shape, self.strides = shape, strides
        self.box = [extent if count < 0 else count for count, extent in zip(self._box, shape)]
        is_adjacent = bool(self.terms) and self.strides[-1] == 1
        self.length = self.box[-1] if is_adjacent else 1
        self.rows = np.zeros(1, np.int64)
        """Where each `length` adjacent elements of the box start."""
        for count, stride in zip(self.box[:-1] if is_adjacent else self.box, self.strides):
            if count > 1:
                self.rows = np.add.outer(self.rows, np.arange(count) * stride).reshape(-1)

    def plan(self, view: View, batch: Batch) -> _Plan:
        plan = self._plan
        if plan is not None and plan.view is view and plan.batch is batch:
            for cell, value in plan.inputs:
                if cell.value is not value:
                    break
            else:
                return plan
        self._plan = self._make_plan(view, batch)
        return self._plan

    def _make_plan(self, view: View, batch: Batch) -> _Plan:
        if view.layout is not None and view.layout != self._layout:
            self._layout = view.layout
            self._lay_out(view.layout.sizes, view.layout.strides)
        inputs: dict[Cell, Any] = {}
        dimensions: list[tuple[Index | None, int, int, int]] = []
        offsets = view.offset
        for index, extent, count, stride in zip(self.terms, self.shape, self.box, self.strides):
            moving, fixed = _split(index)
            least = greatest = 0
            if fixed.terms:
                inputs.update((cell, cell.value) for cell in fixed.variables())
                least, greatest = batch.span(value := fixed.evaluate(value_in))
                offsets = offsets + value * stride
            limits = (-least, extent - count - greatest)
            dimensions.append((moving if moving.terms else None, *limits, stride))
        start, end = batch.span(offsets)
        if not isinstance(offsets, np.ndarray):
            offsets = 0
        elif batch.mask is None:
            offsets = offsets - start
        else:
            offsets = np.where(batch.mask, offsets - start, 0)
        is_one_element = self.is_scalar and type(offsets) is int
        low, high = int(self.rows.min()), int(self.rows.max()) + self.length - 1
        offsets, start, end = offsets + (self.rows - low), start + low, end + high
        footprint = Footprint(view.buffer, batch, offsets, self.length, end - start)
        return _Plan(
            view, batch, list(inputs.items()), dimensions, start, footprint, is_one_element
        )


def _split(index: Index) -> tuple[Index, Index]:
    """The terms that count loops which run in order, and the others."""
    counting = {
        term: factor
        for term, factor in index.terms.items()
        if all(type(cell.value) is int for cell in Index.of(term).variables())
    }
    others = {term: factor for term, factor in index.terms.items() if term not in counting}
    return Index(0, counting), Index(0, others)


class Accessor:
    """The place in a memref that one op reads or writes."""

    def __init__(
        self, machine: Machine, op: Operation, addressing: Addressing, constants: Sequence[int]
    ) -> None:
        self.machine, self.op, self.addressing, self.constants = machine, op, addressing, constants

    def load(self, memref: View | Either, batch: Batch) -> Any:
        if isinstance(memref, Either):
            values = [self.load(*side) for side in _sides(memref, batch)]
            return choose(memref.condition, *values) if len(values) == 2 else values[0]
        plan, start = self._locate(memref, batch, "read")
        buffer, footprint = memref.buffer, plan.footprint
        if (journal := self.machine.journal) and buffer in journal.watched:
            journal.record_read(footprint, start, self.op)
        if plan.is_one_element:
            if buffer.unwritten is not None and buffer.unwritten[start]:
                self._fail("read", memref, "finds uninitialised memory")
            return buffer.data[start]
        if buffer.unwritten is not None and footprint.read(buffer.unwritten, start).any():
            self._fail("read", memref, "finds uninitialised memory")
        return footprint.read(buffer.data, start)

    def store(self, memref: View | Either, batch: Batch, value: Any) -> None:
        if isinstance(memref, Either):
            for side in _sides(memref, batch):
                self.store(*side, value)
            return
        plan, start = self._locate(memref, batch, "write")
        if (buffer := memref.buffer).is_constant:
            self._fail("write", memref, f"would change the constant {buffer.name}")
        footprint = plan.footprint
        # This comes first, since a store that `targets` refuses could not be undone.
        count = footprint.targets.size * footprint.length
        if (journal := self.machine.journal) and buffer in journal.watched:
            journal.record_write(footprint, start, self.op)
        if plan.is_one_element and not batch.shape:
            buffer.data[start] = value
            if buffer.unwritten is not None:
                buffer.unwritten[start] = False
                buffer.count_writes(1)
            return
        footprint.write(buffer.data, start, value)
        if buffer.unwritten is not None:
            footprint.write(buffer.unwritten, start, np.False_)
            buffer.count_writes(count)

    def _locate(self, view: View, batch: Batch, action: str) -> tuple[_Plan, int]:
        if view.buffer.is_freed:
            self._fail(action, view, f"comes after {view.buffer.name} was deallocated")
        plan = self.addressing.plan(view, batch)
        start = plan.start
        for position, (moving, least, greatest, stride) in zip(self.constants, plan.dimensions):
            if moving is not None:
                position += moving.evaluate(value_in)
            if not least <= position <= greatest:
                self._fail(action, view, f"is out of bounds of {self.addressing.memref.type}")
            start += position * stride
        return plan, start

    def _fail(self, action: str, view: View, problem: str) -> NoReturn:
        self.machine.batch.require_order()
        addressing = self.addressing
        firsts = [int(i.evaluate(value_in)) + c for i, c in zip(addressing.terms, self.constants)]
        element = format_element(addressing.memref, firsts, addressing.box)
        is_view = view.buffer.name != f"%{name_of(addressing.memref)}"
        notes = [f"%{name_of(addressing.memref)} is in {view.buffer.name}"] if is_view else []
        raise Error(naming_node(f"the {action} of {element} {problem}", self.op), self.op, notes)


def format_element(memref: SSAValue, firsts: Sequence[int], box: Sequence[int]) -> str:
    """Such as `%tile[2, 8..16]`."""
    parts = (f"{i}..{i + count}" if count > 1 else str(i) for i, count in zip(firsts, box))
    return f"%{name_of(memref)}[{', '.join(parts)}]"


def _sides(memref: Either, batch: Batch) -> list[tuple[View | Either, Batch]]:
    """Each alternative that some iteration picks, with those iterations."""
    sides = (
        (memref.if_true, batch.where(memref.condition)),
        (memref.if_false, batch.where(~memref.condition)),
    )
    return [(side, part) for side, part in sides if part is not None]
