"""Boxes of a stage's iterations, and the elements that a box reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from convopt.dialects.index import Index, Interval

# Stages run slab by slab, so that their temporaries stay small beside a large result.
SLAB_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class Slab:
    """A range of each loop. Its arrays have an axis per loop, of size one if they do not vary."""

    ranges: Mapping[str, range]

    @staticmethod
    def of(loops: Mapping[str, int]) -> Slab:
        return Slab({name: range(extent) for name, extent in loops.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.ranges.values()))

    def slices(self, loops: Collection[str]) -> tuple[slice, ...]:
        return tuple(slice(self.ranges[name].start, self.ranges[name].stop) for name in loops)

    def split(self, loops: Collection[str], arrays: Sequence[Collection[str]]) -> Iterator[Slab]:
        """Cut along `loops` until each array, given by the loops that it varies in, is small."""
        for varying in arrays:
            longer = [name for name in loops if name in varying and len(self.ranges[name]) > 1]
            if longer and prod(len(self.ranges[name]) for name in varying) > SLAB_ELEMENTS:
                whole = self.ranges[longer[0]]
                for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
                    yield from Slab({**self.ranges, longer[0]: half}).split(loops, arrays)
                return
        yield self

    def evaluate(self, index: Index) -> NDArray[Any]:
        def counter(name: str) -> NDArray[Any]:
            shape = [-1 if other == name else 1 for other in self.ranges]
            return np.arange(self.ranges[name].start, self.ranges[name].stop).reshape(shape)

        return np.array(index.evaluate(counter), copy=None, ndmin=len(self.ranges))

    def gather(
        self, source: NDArray[Any], subscripts: Sequence[Index], fill: float = 0
    ) -> NDArray[Any]:
        """`source[subscripts]` in each iteration, or `fill` out of bounds. It may be a view."""
        if (view := self._strided(source, subscripts)) is not None:
            return view
        wanted = [self.evaluate(index) for index in subscripts]
        nearest = [np.clip(index, 0, extent - 1) for index, extent in zip(wanted, source.shape)]
        gathered = np.asarray(source[tuple(nearest)])
        for index, clipped in zip(wanted, nearest):
            if (outside := index != clipped).any():
                np.copyto(gathered, np.array(fill).astype(source.dtype), where=outside)
        return gathered

    def _strided(self, source: NDArray[Any], subscripts: Sequence[Index]) -> NDArray[Any] | None:
        """Subscripts that are linear and in bounds need no copy, only other strides."""
        strides = dict.fromkeys(self.ranges, 0)
        for index, extent, stride in zip(subscripts, source.shape, source.strides):
            span = index.interval(lambda v: Interval(self.ranges[v][0], self.ranges[v][-1]))
            if not span.within(extent) or any(term not in strides for term in index.terms):
                return None
            for name, factor in index.terms.items():
                strides[name] += factor * stride
        corner = [slice(i.evaluate(lambda v: self.ranges[v][0]), None) for i in subscripts]
        shape = [size if stride else 1 for size, stride in zip(self.shape, strides.values())]
        return as_strided(source[(*corner, ...)], shape, list(strides.values()), writeable=False)
