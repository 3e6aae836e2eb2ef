"""A program that is loaded and can be called."""

import ctypes
from collections.abc import Sequence
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convopt.dialects.types import row_major_strides
from convopt.errors import Error
from convopt.runtime.native.codegen import link
from convopt.runtime.native.memory import address_of, lasting_bytes, take_over
from convopt.runtime.native.module import ENTRY, OFFSETS
from convopt.runtime.native.program import Program
from convopt.runtime.native.table import ARENA_TOO_SMALL
from convopt.runtime.native.threads import POOL
from convopt.runtime.native.workspaces import Arena, IdleWorkspaces

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p)


@cache
def _words(count: int) -> Struct:
    return Struct(f"{count}Q")


def _descriptor_of(array: NDArray[Any]) -> NDArray[np.int64]:
    """What native code takes for a contiguous memref that has a `?`."""
    return np.array([address_of(array), *array.shape, *row_major_strides(array.shape)], np.int64)


class _Workspace(NamedTuple):
    memory: NDArray[Any]
    slots: tuple[int, ...]
    arena: Arena


class Executable:
    """Safe to call from several threads: each call has a workspace to itself."""

    def __init__(self, program: Program, threads: int = 1) -> None:
        self.program, self.threads = program, threads if program.is_parallel else 1
        self._library = link(program.code, ENTRY, *[OFFSETS] * bool(program.extents))
        if program.extents:
            offsets = (ctypes.c_int64 * len(program.extents)).from_address(self._library[OFFSETS])
            offsets[:] = [offset for offset, _ in program.extents]
        self._entry = _Entry(self._library[ENTRY])
        self._idle_workspaces = IdleWorkspaces(self._new_workspace())

    def _new_workspace(self) -> _Workspace:
        shared, private = self.program.workspace_bytes, self.program.private_bytes
        start = address_of(memory := lasting_bytes(shared + self.threads * private))
        slots = address_of(self.program.weights), start, start + shared, private, self.threads
        return _Workspace(memory, slots, Arena())

    def run(self, arrays: list[NDArray[Any]], clock: int = 0) -> list[NDArray[Any]]:
        """`arrays` are the arguments and then the results, all contiguous. They are returned.

        A result whose size only the code knows gives its rank and dtype, and is replaced.
        """
        if not (described := self.program.described):
            self._run(arrays, clock)
            return arrays
        passed = [_descriptor_of(a) if n in described else a for n, a in enumerate(arrays)]
        self._run(passed, clock)
        return [
            array if described.get(n, True) else take_over(passed[n], array.dtype)
            for n, array in enumerate(arrays)
        ]

    def _run(self, arrays: Sequence[NDArray[Any]], clock: int) -> None:
        workspace = self._idle_workspaces.take() or self._new_workspace()
        pool, arena = POOL.address(self.threads), workspace.arena
        table = (*workspace.slots, pool, clock, *map(address_of, arrays), arena.address)
        while (status := self._entry(_words(len(table)).pack(*table))) == ARENA_TOO_SMALL:
            arena.grow()
        self._idle_workspaces.put(workspace)
        if status:
            failure = self.program.failures[status - 1]
            raise Error(failure.message, failure.location)

    def time_calls(self, arrays: list[NDArray[Any]]) -> NDArray[np.float64]:
        """Run once. Returns the seconds that each of the entry function's calls took."""
        times = np.zeros((self.program.timed_calls + 1, 2), np.int64)
        self.run(arrays, address_of(times))
        return np.diff(times, axis=0) @ [1, 1e-9]
