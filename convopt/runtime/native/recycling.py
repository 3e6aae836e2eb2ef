"""Memory for a large result, which is used again once the caller has let go of it.

The C library maps such a block afresh each time, and then the system clears every page.
"""

import ctypes
import weakref
from collections import deque
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.runtime.native.memory import aligned_array

WORTH_RECYCLING = 16 << 20


class Recycler:
    """For results of one size. It keeps at most one block that is not in use."""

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
