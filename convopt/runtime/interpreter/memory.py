"""Buffers, and the run-time values of memrefs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.dialects.layouts import Layout
from convopt.runtime.interpreter.batch import Batch


class Buffer:
    """Flat memory. One that was allocated in a batch holds a copy for each iteration."""

    def __init__(self, name: str, data: NDArray[Any], shape: tuple[int, ...]) -> None:
        self.name, self.data, self.shape = name, data, shape
        self.is_constant = False
        self.is_freed = False
        self.allocated_in: Batch | None = None
        self.unwritten: NDArray[np.bool_] | None = None
        """Which elements are uninitialised. None, so that nothing is checked, once none is."""
        self._writes_until_recount = 0
        self._retyped: dict[np.dtype[Any], Buffer] = {}

    def retyped(self, dtype: np.dtype[Any]) -> Buffer:
        """The same bytes as elements of another type. Each type counts as initialised apart."""
        if dtype not in self._retyped:
            data = self.data[: len(self.data) - len(self.data) % dtype.itemsize].view(dtype)
            self._retyped[dtype] = Buffer(self.name, data, data.shape)
            if self.unwritten is not None:
                self._retyped[dtype].mark_uninitialised(np.ones(len(data), np.bool_))
        return self._retyped[dtype]

    def mark_uninitialised(self, unwritten: NDArray[np.bool_]) -> None:
        self.unwritten = unwritten
        self._writes_until_recount = int(np.count_nonzero(unwritten))

    def count_writes(self, count: int) -> None:
        self._writes_until_recount -= count
        if self._writes_until_recount <= 0 and self.unwritten is not None:
            left = int(np.count_nonzero(self.unwritten))
            # Padding is never written; do not scan the buffer for it at every store.
            self._writes_until_recount = max(left, len(self.data) // 8)
            if not left:
                self.unwritten = None


@dataclass(frozen=True, eq=False)
class View:
    """A memref: where its first element is."""

    buffer: Buffer
    offset: Any = 0
    layout: Layout | None = None
    """None if its type gives the shape and the strides."""


@dataclass(frozen=True, eq=False)
class Either:
    """A memref that is in different buffers in different iterations of a batch."""

    condition: NDArray[np.bool_]
    if_true: View | Either
    if_false: View | Either


def allocate(
    name: str, shape: tuple[int, ...], length: int, dtype: np.dtype[Any], batch: Batch
) -> View:
    buffer = Buffer(name, np.zeros(batch.size * length, dtype), shape)
    buffer.allocated_in = batch
    unwritten = np.empty((*batch.shape, length), np.bool_)
    unwritten[...] = True if batch.mask is None else batch.mask
    buffer.mark_uninitialised(unwritten.reshape(-1))
    return View(buffer, batch.numbered() * length if batch.shape else 0)


def buffers_in(memref: View | Either) -> Iterator[Buffer]:
    if isinstance(memref, View):
        yield memref.buffer
    else:
        yield from buffers_in(memref.if_true)
        yield from buffers_in(memref.if_false)


def map_views(memref: View | Either, change: Callable[[View], View]) -> View | Either:
    if isinstance(memref, View):
        return change(memref)
    return Either(
        memref.condition, map_views(memref.if_true, change), map_views(memref.if_false, change)
    )


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true` where `condition` holds and `if_false` elsewhere, for values of any type."""
    if not isinstance(condition, np.ndarray):
        return if_true if condition else if_false
    if not isinstance(if_true, View | Either):
        return np.where(condition, if_true, if_false)
    if (
        isinstance(if_true, View)
        and isinstance(if_false, View)
        and if_true.buffer is if_false.buffer
        and if_true.layout == if_false.layout
    ):
        return replace(if_true, offset=np.where(condition, if_true.offset, if_false.offset))
    return Either(condition, if_true, if_false)
