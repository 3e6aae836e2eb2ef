"""Memory for the results of a call."""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.limits import MAX_MEMORY_BYTES, require_bytes
from convopt.ports import Port
from convopt.runtime.native.memory import aligned_allocator, aligned_array

WORTH_RECYCLING = 16 << 20
_SMALL_RESULT_BYTES = 16 << 10  # Aligning one this small takes longer than it saves.


class ResultAllocator:
    """Each call gives new, uninitialised arrays. An extent that is still open is 0."""

    def __init__(self, ports: Sequence[Port]) -> None:
        for port in ports:
            require_bytes(f"the result '{port.name}', {port},", port.bytes, MAX_MEMORY_BYTES)
        self._allocators = list(map(_allocator, ports))

    def __call__(self) -> list[NDArray[Any]]:
        return [allocate() for allocate in self._allocators]


def _allocator(port: Port) -> Callable[[], NDArray[Any]]:
    shape = tuple(max(extent, 0) for extent in port.shape)
    if port.bytes >= WORTH_RECYCLING:
        return partial(Recycler(), shape, port.dtype)
    if port.bytes > _SMALL_RESULT_BYTES:
        return aligned_allocator(shape, port.dtype)
    return partial(np.empty, shape, port.dtype)


class Recycler:
    """Memory for a large result, which is used again once the caller has let go of it.

    The C library maps such a block afresh each time, and then the system clears every page.
    A recycler serves results of one size, and keeps at most one block that is not in use.
    """

    def __init__(self) -> None:
        self._spare: deque[NDArray[Any]] = deque(maxlen=1)

    def __call__(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        size = prod(shape) * np.dtype(dtype).itemsize
        try:
            block = self._spare.pop()
        except IndexError:
            block = aligned_array((size,), np.uint8)
        # The result and every view of it keep the lease alive.
        lease = (ctypes.c_char * size).from_buffer(block.data)
        weakref.finalize(lease, self._spare.append, block)
        return np.ndarray(shape, dtype, memoryview(lease))
