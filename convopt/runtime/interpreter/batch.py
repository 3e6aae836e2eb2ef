"""Many iterations of a loop nest, run as one.

In a batch, a value is an array with one axis per batched loop, the innermost first, and a last
axis for vector lanes. An axis along which the value does not vary has size one or is left out, so
NumPy's broadcasting does the rest. Outside any batch, a scalar is a NumPy scalar.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

_INDEX_RANGE = np.iinfo(np.int64)


class Cell:
    """Holds the current value of one SSA value."""

    __slots__ = ("value",)

    def __init__(self) -> None:
        self.value: Any = None


def value_in(cell: Cell) -> Any:
    return cell.value


class Retry(Exception):
    """Something went wrong in a batch. Only running in order can show whether it is an error."""


class CarriedDependence(Exception):
    """Two iterations of a batched loop touch one element, and one of them writes it."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.depth = depth
        """How many batched loops are around that loop."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The iterations that are running. Those where `mask` is false compute values never used."""

    shape: tuple[int, ...] = ()
    mask: NDArray[np.bool_] | None = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    def numbered(self) -> NDArray[np.int64]:
        """A different number for each iteration. The outermost loop is the lowest digit."""
        return np.arange(self.size).reshape(*self.shape, 1)

    def widened(self, count: int) -> Batch:
        return Batch((count, *self.shape), self.mask)

    def along_new_axis(self, numbers: range) -> NDArray[np.int64]:
        return np.arange(numbers.start, numbers.stop).reshape(-1, *[1] * (len(self.shape) + 1))

    def where(self, condition: Any) -> Batch | None:
        """The iterations in which `condition` holds; None if there are none."""
        if not isinstance(condition, np.ndarray):
            return self if condition else None
        if condition.all():
            return self
        mask = condition if self.mask is None else condition & self.mask
        return Batch(self.shape, mask) if mask.any() else None

    def span(self, index: Any) -> tuple[int, int]:
        """The least and the greatest value of an index."""
        if not isinstance(index, np.ndarray):
            return int(index), int(index)
        if self.mask is None:
            return int(index.min()), int(index.max())
        least = np.where(self.mask, index, _INDEX_RANGE.max).min()
        return int(least), int(np.where(self.mask, index, least).max())

    def require_order(self) -> None:
        if self.shape:
            raise Retry
