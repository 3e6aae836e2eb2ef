"""The addresses that loop IR touches, in the order in which it touches them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import Buffer, as_load_or_store
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, element_bytes, shape_of
from convopt.dialects.views import offset_of, strides_of
from convopt.runtime.stats.visits import REINTERPRETATIONS, Integers, Unknown, Visits

BUFFER_SPACING = 1 << 40

Recorder = Callable[[Operation, Visits], Iterable[Integers]]


class Transfer(NamedTuple):
    """A load, a store, or one side of a copy. Its distances are in bytes."""

    view: SSAValue
    is_write: bool
    start: Index
    """From the first element of the view."""
    offsets: Integers
    """From the start."""


def transfers_of(op: Operation, grain: int = 1) -> list[Transfer]:
    """A vector has an offset for each element, or just enough to reach every `grain` bytes."""
    if isinstance(op, memref.CopyOp):
        sides = (op.source, False), (op.destination, True)
        return [Transfer(view, writes, Index(), _element_offsets(view)) for view, writes in sides]
    if not (access := as_load_or_store(op)):
        return []
    size, element = bytes_of(access.value), element_bytes(access.view)
    start = offset_of(access.view, access.subscripts) * element
    offsets = np.unique([*range(0, size, max(grain, element)), size - element])
    return [Transfer(access.view, access.is_write, start, offsets)]


def _element_offsets(view: SSAValue) -> Integers:
    subscripts = np.indices(shape_of(view))
    offsets = np.tensordot(np.array(strides_of(view), np.int64), subscripts, 1)
    return offsets.reshape(-1) * element_bytes(view)


class Addresses:
    """Buffer n starts at n * BUFFER_SPACING. With `part_arenas`, so does each piece of an arena."""

    def __init__(self, part_arenas: bool = False) -> None:
        self.buffers: list[SSAValue] = []
        self._numbers: dict[Buffer, int] = {}
        self._part_arenas = part_arenas

    def touched(self, transfer: Transfer, visits: Visits) -> Integers:
        """A row of addresses for each visit."""
        starts = self.start_of(transfer.view, visits) + visits.evaluate(transfer.start)
        return np.add.outer(starts, transfer.offsets)

    def start_of(self, view: SSAValue, visits: Visits) -> Integers | int:
        if view in visits.passed:
            return self.start_of(visits.passed[view], visits)
        op = view.owner
        if isinstance(op, REINTERPRETATIONS):
            return self.start_of(op.operands[0], visits)
        if isinstance(op, memref.ViewOp) and not self._part_arenas:
            return self.start_of(op.source, visits) + visits.evaluate(Index.of(op.byte_shift))
        if isinstance(op, memref.SubviewOp):
            corner = get_dynamic_index_list(
                op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX
            )
            offset = offset_of(op.source, list(map(Index.of, corner))) * element_bytes(view)
            return self.start_of(op.source, visits) + visits.evaluate(offset)
        if isinstance(op, arith.SelectOp):
            choices = self.start_of(op.lhs, visits), self.start_of(op.rhs, visits)
            return np.where(visits.evaluate(Index.of(op.cond)), *choices)
        if not isinstance(op, Block | AnyAlloc | memref.GetGlobalOp | memref.ViewOp):
            raise Unknown(f"the address of %{name_of(view)} depends on the data", op)
        buffer = op.name_ if isinstance(op, memref.GetGlobalOp) else view
        if buffer not in self._numbers:
            self._numbers[buffer] = len(self.buffers)
            self.buffers.append(view)
        return self._numbers[buffer] * BUFFER_SPACING


def in_program_order(block: Block, visits: Visits, record: Recorder) -> Integers:
    """`record` gives, for an op, tables with a row for each visit. This interleaves all rows."""
    return _interleave(block, visits, record)[1]


def _interleave(block: Block, visits: Visits, record: Recorder) -> tuple[Integers, Integers]:
    """The visit that each recorded number belongs to, and the numbers."""
    owners, numbers = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for op in block.ops:
        for table in record(op, visits):
            owners.append(np.repeat(np.arange(len(table)), table.shape[1]))
            numbers.append(table.reshape(-1))
        for inner_block, inner in visits.inside(op, lambda counter: True):
            inner_owners, inner_numbers = _interleave(inner_block, inner, record)
            owners.append(inner.parents[inner_owners])
            numbers.append(inner_numbers)
    if len(numbers) == 2:
        return owners[1], numbers[1]
    order = np.argsort(all_owners := np.concatenate(owners), kind="stable")
    return all_owners[order], np.concatenate(numbers)[order]
