"""The table of 64-bit words that a run starts from.

First come the `Slot`s, then a pointer to each argument and to each result. The code holds no
address of its own, so it can be cached and moved.

With symbolic sizes, a last pointer leads to two words: the address and the size of an arena. If
that is too small, the run puts the size that it needs there, and returns `ARENA_TOO_SMALL` at once.
"""

from enum import IntEnum
from typing import Any

from convopt.runtime.native.indices import advance
from convopt.runtime.native.types import INDEX, POINTER, Value

ARENA_TOO_SMALL = -1


class Slot(IntEnum):
    WEIGHTS = 0
    WORKSPACE = 1
    PRIVATE = 2
    """Scratch for parallel loops: `PRIVATE_BYTES` for each thread."""
    PRIVATE_BYTES = 3
    THREADS = 4
    POOL = 5
    """Null for one thread."""
    CLOCK = 6
    """Null, or room for a `timespec` at the start and after each of the entry's calls."""


def table_entry(builder: Any, table: Value, position: int, type_: Any = POINTER) -> Value:
    return builder.load(advance(builder, table, INDEX(int(position)), INDEX), typ=type_)
