"""Every element that one run of a function touches, in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.calls import functions_of
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes
from convopt.dialects.views import span_of
from convopt.errors import Error, Excess
from convopt.limits import MAX_PICTURED_ELEMENTS
from convopt.runtime.stats.addresses import (
    BUFFER_SPACING,
    Addresses,
    in_program_order,
    transfers_of,
)
from convopt.runtime.stats.visits import Integers, Visits

Path = tuple[ForOp | CallOp, ...]

# Loops may do nothing, or pass over a guard, and still have to be followed.
_MOST_VISITS = 10 * MAX_PICTURED_ELEMENTS


@dataclass(frozen=True, eq=False)
class Site:
    """A load or a store in the text. One in a function that is called twice is two sites."""

    op: Operation
    is_write: bool
    path: Path
    counters: Integers
    """A row for each time that it runs, with a column for each of its `loops`."""
    names: list[str]
    """Of the loops, as they were before a later step renamed them."""

    @cached_property
    def loops(self) -> list[ForOp]:
        return [op for op in self.path if isinstance(op, ForOp)]


class Trace:
    """A *touch* is one element of one access. The arrays have an entry for each touch."""

    def __init__(self, module: ModuleOp, function: FuncOp) -> None:
        self.sites: list[Site] = []
        self.allocations: dict[SSAValue, Path] = {}
        self.passed: dict[SSAValue, SSAValue] = {}
        """What each argument of a called function was given last."""
        self._named, self._placed = Addresses(part_arenas=True), Addresses()
        self._columns, self._count = [np.zeros((4, 0), np.int64)], 0
        for argument in function.args:  # They come first in the pictures.
            self._named.start_of(argument, Visits({}))
        order = in_program_order(function.body.block, Visits(functions_of(module)), self._record)
        self.site, self.run, self.element, self.address = np.hstack(self._columns)[:, order]
        """`run` is the row of the site's counters. Pieces of an arena share an `address` only."""
        self.buffers = self._named.buffers
        self.buffer, self.offset = np.divmod(self.element, BUFFER_SPACING)

    def _record(self, op: Operation, visits: Visits) -> Iterator[Integers]:
        runs = len(visits.parents)
        if runs > _MOST_VISITS:
            raise Excess("too many iterations")
        if op.prev_op is None:
            self.passed |= visits.passed
        if isinstance(op, AnyAlloc):
            self.allocations[op.results[0]] = visits.path
        for transfer in transfers_of(op) if runs else ():
            first, self._count = self._count, self._count + runs * len(transfer.offsets)
            if self._count > MAX_PICTURED_ELEMENTS:
                raise Excess("too many touches")
            elements = self._named.touched(transfer, visits)
            self._require_in_bounds(op, transfer.view, elements, visits)
            loops = [loop for loop in visits.path if isinstance(loop, ForOp)]
            counters = np.array([visits.evaluate(Index.of(loop.iv)) for loop in loops], np.int64)
            names = list(map(name_of, loops))
            site = Site(op, transfer.is_write, visits.path, counters.reshape(-1, runs).T, names)
            addresses = self._placed.touched(transfer, visits)
            columns = len(self.sites), np.arange(runs)[:, None], elements, addresses
            self._columns.append(np.reshape(np.broadcast_arrays(*columns), (4, -1)))
            self.sites.append(site)
            yield np.arange(first, self._count).reshape(elements.shape)

    def _require_in_bounds(
        self, op: Operation, view: SSAValue, elements: Integers, visits: Visits
    ) -> None:
        # A view may itself start a little before its buffer, where a guard keeps the accesses out.
        starts = np.reshape(self._named.start_of(view, visits), (-1, 1))
        numbers = (starts + BUFFER_SPACING // 2) // BUFFER_SPACING
        for number in np.unique(numbers).tolist():
            buffer = self._named.buffers[number]
            offsets = elements - number * BUFFER_SPACING
            is_outside = (offsets < 0) | (offsets >= span_of(buffer) * element_bytes(buffer))
            if (is_outside & (numbers == number)).any():
                raise Error(f"this access goes outside %{name_of(buffer)}", op)

    def counters(self, touches: Integers) -> Integers:
        """Of touches that have one site."""
        return self.sites[self.site[touches[0]]].counters[self.run[touches]]
