"""The elements that one access touches in a batch, and moving them in and out of memory."""

from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.runtime.interpreter.batch import Batch, CarriedDependence
from convopt.runtime.interpreter.memory import Buffer


@cache
def _opaque(size: int) -> np.dtype[Any]:
    return np.dtype(f"V{size}")


def rows_of(data: NDArray[Any], length: int, start: int = 0) -> NDArray[Any]:
    """Item `i` is the `length` elements from `start + i` on. NumPy moves it with one subscript."""
    count, size = len(data) - start - length + 1, data.itemsize
    return np.ndarray((count,), _opaque(length * size), data.data, start * size, (size,))


def as_rows(values: NDArray[Any], length: int) -> NDArray[Any]:
    return np.ascontiguousarray(values).view(_opaque(length * values.itemsize))


class Footprint:
    """Rows of `length` adjacent elements, at `offsets` from the first of them."""

    def __init__(
        self, buffer: Buffer, batch: Batch, offsets: NDArray[np.int64], length: int, reach: int
    ) -> None:
        self.buffer, self.batch = buffer, batch
        self.offsets, self.length, self.reach = np.ascontiguousarray(offsets), length, reach
        self._shape = (*batch.shape, offsets.shape[-1] * length)

    def read(self, data: NDArray[Any], start: int) -> NDArray[Any]:
        return rows_of(data, self.length, start)[self.offsets].view(data.dtype)

    def write(self, data: NDArray[Any], start: int, values: Any) -> None:
        if values.shape != self._shape:
            values = np.broadcast_to(values, self._shape)
        rows = as_rows(values.astype(data.dtype, copy=False), self.length)
        rows_of(data, self.length, start)[self.targets] = self.active(rows)

    def active(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Of an item for each row in each iteration, those that are not masked."""
        return rows if self.batch.mask is None else rows.reshape(-1)[self._unmasked]

    @cached_property
    def _unmasked(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.spread(self.batch.mask))

    def spread(self, array: Any) -> NDArray[Any]:
        """`array` with an item for each row in each iteration."""
        return np.broadcast_to(array, (*self.batch.shape, self.offsets.shape[-1]))

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """Where a store goes. Most dependent loops show here: they always store to one place."""
        mask = self.batch.mask
        varying = np.broadcast_shapes(self.offsets.shape, () if mask is None else mask.shape)[:-1]
        for depth, count in enumerate(reversed(self.batch.shape)):
            if depth >= len(varying) or varying[-1 - depth] != count:
                raise CarriedDependence(depth)
        return self.active(self.spread(self.offsets))
