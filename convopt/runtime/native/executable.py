"""A program that is loaded and can be called."""

import ctypes
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convopt.errors import Error
from convopt.runtime.native.codegen import link
from convopt.runtime.native.memory import address_of, lasting_bytes
from convopt.runtime.native.module import ENTRY
from convopt.runtime.native.program import Program
from convopt.runtime.native.threads import POOL

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p)


class Executable:
    """Safe to call from several threads: each call has a workspace to itself."""

    def __init__(self, program: Program, threads: int = 1) -> None:
        self.program, self.threads = program, threads if program.is_parallel else 1
        self._library = link(program.code, ENTRY)
        self._entry = _Entry(self._library[ENTRY])
        self._idle_workspaces = [self._new_workspace()]

    def _new_workspace(self) -> tuple[NDArray[Any], tuple[int, ...]]:
        """The memory, and the slots of the table up to `THREADS`."""
        shared, private = self.program.workspace_bytes, self.program.private_bytes
        start = address_of(memory := lasting_bytes(shared + self.threads * private))
        return memory, (
            address_of(self.program.weights),
            start,
            start + shared,
            private,
            self.threads,
        )

    def run(self, arrays: Sequence[NDArray[Any]], clock: int = 0) -> None:
        """`arrays` are the arguments and then the results, all contiguous."""
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            workspace = self._new_workspace()
        table = (*workspace[1], POOL.address(self.threads), clock, *map(address_of, arrays))
        status = self._entry(array("Q", table).tobytes())
        self._idle_workspaces.append(workspace)
        if status:
            failure = self.program.failures[status - 1]
            raise Error(failure.message, failure.location)

    def time_calls(self, arrays: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        """Run once. Returns the seconds that each of the entry function's calls took."""
        times = np.zeros((self.program.timed_calls + 1, 2), np.int64)
        self.run(arrays, address_of(times))
        return np.diff(times, axis=0) @ [1, 1e-9]
