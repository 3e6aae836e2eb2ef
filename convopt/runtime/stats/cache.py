"""Simulating a cache: fully associative, and evicting the line that was used longest ago.

Each buffer starts on a line of its own. A store fetches its line as a load does.
"""

from collections import deque
from functools import cache, lru_cache

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import Buffer, as_load_or_store
from convopt.analysis.calls import entry_function, functions_of
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, element_bytes, shape_of
from convopt.dialects.views import offset_of, strides_of
from convopt.errors import Error
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.runtime.stats.counts import count_operations, is_in_registers
from convopt.runtime.stats.visits import Integers, Visits

CACHE_BYTES = 32 * 1024
LINE_BYTES = 64
# About a second and half a gigabyte.
MOST_ACCESSES = 6_000_000

_BUFFER_SPACING = 1 << 40
_REINTERPRETATIONS = (memref.CastOp, memref.CollapseShapeOp, memref.ExpandShapeOp)


def count_misses(module: ModuleOp, cache_bytes: int = CACHE_BYTES) -> int:
    """For one call of the entry function, starting with an empty cache."""
    counts = count_operations(module := with_marked_loops_unrolled(module))
    if (length := max(counts.loads + counts.stores, counts.loop_iterations)) > MOST_ACCESSES:
        raise Error(f"{length:,} accesses are too many to simulate; the limit is {MOST_ACCESSES:,}")
    _, lines = _Tracer().trace(entry_function(module).body.block, Visits(functions_of(module)))
    # Python's memoizer is just such a cache, and is written in C.
    touch = lru_cache(maxsize=cache_bytes // LINE_BYTES)(int)
    for piece in np.array_split(lines, len(lines) // 100_000 + 1):
        deque(map(touch, piece.tolist()), maxlen=0)
    return touch.cache_info().misses


class _Tracer:
    def __init__(self) -> None:
        self._starts: dict[Buffer, int] = {}
        self._in_registers = cache(is_in_registers)

    def trace(self, block: Block, visits: Visits) -> tuple[Integers, Integers]:
        """Every line that the block touches, in program order, and the visit that touches it."""
        owners, lines = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for op in block.ops:
            for address, offsets in self._accesses(op, visits):
                touched = np.add.outer(visits.evaluate(address), offsets) // LINE_BYTES
                owners.append(np.repeat(np.arange(len(touched)), len(offsets)))
                lines.append(touched.reshape(-1))
            for inner_block, inner in visits.inside(op, lambda counter: True):
                inner_owners, inner_lines = self.trace(inner_block, inner)
                owners.append(inner.parents[inner_owners])
                lines.append(inner_lines)
        if len(lines) == 2:
            return owners[1], lines[1]
        order = np.argsort(all_owners := np.concatenate(owners), kind="stable")
        return all_owners[order], np.concatenate(lines)[order]

    def _accesses(self, op: Operation, visits: Visits) -> list[tuple[Index, Integers]]:
        """Each an address, and enough offsets from it to reach all the lines that it touches."""
        if isinstance(op, memref.CopyOp):
            return [(self._address(view, visits), _element_offsets(view)) for view in op.operands]
        if not (access := as_load_or_store(op)) or self._in_registers(access.view):
            return []
        size, element = bytes_of(access.value), element_bytes(access.view)
        offset = offset_of(access.view, access.subscripts) * element
        offsets = np.unique([*range(0, size, LINE_BYTES), size - element])
        return [(self._address(access.view, visits) + offset, offsets)]

    def _address(self, view: SSAValue, visits: Visits) -> Index:
        """Of the first element, in bytes."""
        if view in visits.passed:
            return self._address(visits.passed[view], visits)
        op = view.owner
        if isinstance(op, _REINTERPRETATIONS):
            return self._address(op.operands[0], visits)
        if isinstance(op, memref.ViewOp):
            return self._address(op.source, visits) + Index.of(op.byte_shift)
        if isinstance(op, memref.SubviewOp):
            corner = get_dynamic_index_list(
                op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX
            )
            offset = offset_of(op.source, list(map(Index.of, corner))) * element_bytes(view)
            return self._address(op.source, visits) + offset
        if not isinstance(op, Block | AnyAlloc | memref.GetGlobalOp):
            raise Error(f"the address of %{name_of(view)} depends on the data", op)
        buffer = op.name_ if isinstance(op, memref.GetGlobalOp) else view
        return Index(self._starts.setdefault(buffer, len(self._starts) * _BUFFER_SPACING))


def _element_offsets(view: SSAValue) -> Integers:
    subscripts = np.indices(shape_of(view))
    return np.tensordot(strides_of(view), subscripts, 1).reshape(-1) * element_bytes(view)
