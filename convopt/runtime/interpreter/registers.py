"""Small scratch buffers that are kept as values, as a native compiler keeps them in registers.

A register tile is loaded and stored around every multiplication, so this halves the work.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.nesting import enclosing_loops, is_defined_in, users
from convopt.dialects.affine import ForOp
from convopt.dialects.types import is_vector, lanes_of, shape_of
from convopt.dialects.views import span_of, strides_of
from convopt.runtime.interpreter.batch import Batch


class Register:
    """Some adjacent elements of a buffer, which are only ever moved together."""

    def __init__(self, corner: list[int], box: list[int]) -> None:
        self.corner, self.box = corner, box
        self.value: Any = None
        self.unwritten: Any = True
        """The iterations in which it is uninitialised."""
        self._allocated_in = Batch()

    def allocate(self, batch: Batch) -> None:
        self.value, self.unwritten, self._allocated_in = None, True, batch

    def store(self, batch: Batch, value: Any) -> None:
        if (mask := batch.mask) is None or mask is self._allocated_in.mask:
            self.value, self.unwritten = value, False
            return
        self.value = value if self.value is None else np.where(mask, value, self.value)
        self.unwritten = self.unwritten is not False and self.unwritten & ~mask


def registers_of(buffer: SSAValue) -> dict[Operation, Register]:
    """The register of each access. None has one unless all are to fixed, separate places."""
    shape, strides = shape_of(buffer), strides_of(buffer)
    if not shape or strides[-1] != 1 or span_of(buffer) != np.prod(shape):
        return {}
    places: dict[tuple[int, int, bool], Register] = {}
    registers: dict[Operation, Register] = {}
    for op in users(buffer):
        if (access := as_load_or_store(op)) is None:
            return {}
        indices, lanes = access.subscripts, lanes_of(access.value)
        corner, box = [index.constant for index in indices], [*[1] * (len(shape) - 1), lanes]
        if any(index.terms for index in indices) or not all(
            0 <= first <= extent - count for first, count, extent in zip(corner, box, shape)
        ):
            return {}
        # Races are found among accesses to memory.
        if any(loop.is_parallel for loop in loops_between(buffer, op)):
            return {}
        start = sum(first * stride for first, stride in zip(corner, strides))
        place = start, start + lanes, is_vector(access.value)
        registers[op] = places.setdefault(place, Register(corner, box))
    return {} if any(a[1] > b[0] for a, b in pairwise(sorted(places))) else registers


def loops_between(buffer: SSAValue, access: Operation) -> list[ForOp]:
    """The loops around `access` whose iterations all see the same `buffer`."""
    return [loop for loop in enclosing_loops(access) if not is_defined_in(buffer, loop)]
