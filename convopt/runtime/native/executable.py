"""A program that is loaded and can be called."""

import ctypes
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from convopt.errors import Error
from convopt.runtime.native.codegen import host_machine
from convopt.runtime.native.memory import address_of, lasting_bytes
from convopt.runtime.native.module import ENTRY
from convopt.runtime.native.program import Program

_library_numbers = count()
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


@cache
def _linker() -> Any:
    host_machine()
    return binding.create_lljit_compiler()


class Executable:
    """Safe to call from several threads: each call has a workspace to itself."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._library = (
            binding.JITLibraryBuilder()
            .add_object_img(program.code)
            .add_current_process()
            .export_symbol(ENTRY)
            .link(_linker(), f"convopt{next(_library_numbers)}")
        )
        self._entry = _Entry(self._library[ENTRY])
        self._weights = lasting_bytes(
            max((at + len(data) for at, data in program.weights), default=0)
        )
        for at, data in program.weights:
            self._weights[at : at + len(data)] = np.frombuffer(data, np.uint8)
        self._weights_address = address_of(self._weights)
        self._idle_workspaces: list[tuple[NDArray[Any], int]] = []

    def run(self, arrays: Sequence[NDArray[Any]], clock: int = 0) -> None:
        """`arrays` are the arguments and then the results, all contiguous."""
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            memory = lasting_bytes(self.program.workspace_bytes)
            workspace = memory, address_of(memory)
        pointers = (self._weights_address, workspace[1], clock, *map(address_of, arrays))
        status = self._entry((ctypes.c_void_p * len(pointers))(*pointers))
        self._idle_workspaces.append(workspace)
        if status:
            failure = self.program.failures[status - 1]
            raise Error(failure.message, failure.location)

    def time_calls(self, arrays: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        """Run once. Returns the seconds that each of the entry function's calls took."""
        times = np.zeros((self.program.timed_calls + 1, 2), np.int64)
        self.run(arrays, address_of(times))
        return np.diff(times, axis=0) @ [1, 1e-9]
