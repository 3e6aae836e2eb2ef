"""Simulating a cache: fully associative, and evicting the line that was used longest ago.

Each buffer starts on a line of its own. A store fetches its line as a load does.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from convopt.analysis.calls import entry_function, functions_of
from convopt.errors import Error
from convopt.ir.unrolling import with_marked_loops_unrolled
from convopt.runtime.stats.addresses import Addresses, in_program_order, transfers_of
from convopt.runtime.stats.counts import count_operations, is_in_registers
from convopt.runtime.stats.visits import Integers, Visits

CACHE_BYTES = 32 * 1024
LINE_BYTES = 64
# About a second and half a gigabyte.
MOST_ACCESSES = 6_000_000


def count_misses(module: ModuleOp, cache_bytes: int = CACHE_BYTES) -> int:
    """For one call of the entry function, starting with an empty cache."""
    counts = count_operations(module := with_marked_loops_unrolled(module))
    if (length := max(counts.loads + counts.stores, counts.loop_iterations)) > MOST_ACCESSES:
        raise Error(f"{length:,} accesses are too many to simulate; the limit is {MOST_ACCESSES:,}")
    addresses, in_registers = Addresses(), cache(is_in_registers)

    def lines_of(op: Operation, visits: Visits) -> Iterator[Integers]:
        for transfer in transfers_of(op, LINE_BYTES):
            if not in_registers(transfer.view):
                yield addresses.touched(transfer, visits) // LINE_BYTES

    body = entry_function(module).body.block
    lines = in_program_order(body, Visits(functions_of(module)), lines_of)
    # Python's memoizer is just such a cache, and is written in C.
    touch = lru_cache(maxsize=cache_bytes // LINE_BYTES)(int)
    for piece in np.array_split(lines, len(lines) // 100_000 + 1):
        deque(map(touch, piece.tolist()), maxlen=0)
    return touch.cache_info().misses


def find_misses(lines: Integers, capacity: int) -> NDArray[np.bool_]:
    """Which of these touches miss in a cache that holds `capacity` lines."""
    fetches = count()
    touch = lru_cache(maxsize=capacity)(lambda _: next(fetches))
    # A miss is the first touch to see the number of its fetch.
    seen = np.fromiter(map(touch, lines.tolist()), np.int64, len(lines))
    return np.diff(np.maximum.accumulate(seen), prepend=-1) > 0
