"""Holding each packed weight once, however many versions of a model read it."""

from dataclasses import replace
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_intdigest

from convopt.multiples import round_up
from convopt.runtime.native.memory import address_of, lasting_bytes
from convopt.runtime.native.program import Program
from convopt.target import LINE_BYTES

_SAMPLES = 1024  # Of a global's bytes, to find its twin. Reading all would slow the first load.
_WORTH_SHARING = 4096  # A smaller global is not worth keeping another version's memory for.


class WeightPool:
    """It knows the globals of the programs that are alive, and keeps none alive itself."""

    def __init__(self) -> None:
        self._globals = WeakValueDictionary[tuple[int, int], NDArray[np.uint8]]()
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return WeightPool, ()

    def shared(self, program: Program) -> Program:
        """The same program, which reads from earlier ones each global that they have too."""
        with self._lock:
            parts = [program.weights[start : start + size] for start, size in program.extents]
            twins = list(map(self._twin_of, parts))
            weights = program.weights
            if any(twin is not None for twin in twins):
                weights, parts = _with_own_memory(parts, twins)
            for part in parts:
                self._globals.setdefault(_key_of(part), part)
            extents = tuple((address_of(p) - address_of(weights), p.size) for p in parts)
            return replace(program, weights=weights, extents=extents, placed=tuple(parts))

    def _twin_of(self, part: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
        twin = self._globals.get(_key_of(part)) if part.size >= _WORTH_SHARING else None
        return twin if twin is not None and np.array_equal(twin, part) else None


def _key_of(part: NDArray[np.uint8]) -> tuple[int, int]:
    # An odd step meets all bytes of a float.
    return part.size, xxh3_128_intdigest(part[:: part.size // _SAMPLES | 1].tobytes())


def _with_own_memory(
    parts: list[NDArray[np.uint8]], twins: list[NDArray[np.uint8] | None]
) -> tuple[NDArray[np.uint8], list[NDArray[np.uint8]]]:
    """A block for just the parts that have no twin, and where each part now is."""
    own = (part for part, twin in zip(parts, twins) if twin is None)
    memory = lasting_bytes(sum(round_up(part.size, LINE_BYTES) for part in own))
    placed, start = list[NDArray[np.uint8]](), 0
    for part, twin in zip(parts, twins):
        if twin is None:
            (twin := memory[start : start + part.size])[:] = part
            start += round_up(part.size, LINE_BYTES)
        placed.append(twin)
    return memory, placed
