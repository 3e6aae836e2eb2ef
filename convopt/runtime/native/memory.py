"""Memory that native code works in."""

import ctypes
import mmap
import weakref
from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.errors import Error
from convopt.target import LINE_BYTES

HUGE_PAGE = 2 << 20
WORTH_HUGE_PAGES = HUGE_PAGE // 8
_word_at = ctypes.c_size_t.from_address
_DATA_OFFSET = object.__basicsize__  # NumPy's ABI puts the pointer right after Python's own header.


def address_of(array: NDArray[Any]) -> int:
    """It reads what `PyArray_DATA` reads, in a tenth of the time of `array.ctypes.data`."""
    assert isinstance(array, np.ndarray)
    return _word_at(id(array) + _DATA_OFFSET).value


class _Foreign:
    """Memory that NumPy may use but does not own."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        fields = {"data": (address, False), "shape": shape, "typestr": dtype.str}
        self.__array_interface__ = {"version": 3, **fields}


def take_over(descriptor: NDArray[np.int64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array that native code has allocated and described. It is freed with its last view."""
    address, *numbers = descriptor.tolist()
    memory = _Foreign(address, tuple(numbers[: len(numbers) // 2]), dtype)
    weakref.finalize(memory, ctypes.CDLL(None).free, ctypes.c_void_p(address)).atexit = False
    return np.asarray(memory)


def aligned_array(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Uninitialised, and starting on a cache line, so that no vector straddles two."""
    return aligned_allocator(shape, np.dtype(dtype))()


def aligned_allocator(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]]:
    """Each call gives a new `aligned_array`."""
    count, size = prod(shape), dtype.itemsize
    with_slack = count + LINE_BYTES // size

    def allocate() -> NDArray[Any]:
        try:
            raw = np.empty(with_slack, dtype)
        except (MemoryError, ValueError):
            raise Error(f"cannot allocate {count * size} bytes") from None
        start = -address_of(raw) % LINE_BYTES // size
        return raw[start : start + count].reshape(shape)

    return allocate


def return_free_memory() -> None:
    """Compiling makes copies of the weights, and glibc keeps what is freed."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))


def lasting_bytes(size: int) -> NDArray[np.uint8]:
    """For weights and workspaces. Huge pages spare the TLB, and spread evenly over the cache."""
    if size < WORTH_HUGE_PAGES or not hasattr(mmap, "MADV_HUGEPAGE"):
        return aligned_array((size,), np.uint8)
    try:
        pages = mmap.mmap(-1, size + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    except (OSError, OverflowError):
        raise Error(f"cannot allocate {size} bytes") from None
    with suppress(OSError):  # The kernel may be built without them.
        pages.madvise(mmap.MADV_HUGEPAGE)
    raw = np.frombuffer(pages, np.uint8)
    return raw[-address_of(raw) % HUGE_PAGE :][:size]
