"""The one pool of workers that all models of a process share."""

import ctypes
import os
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import ir

from convopt.errors import Error
from convopt.runtime.native.codegen import link, to_object
from convopt.runtime.native.memory import address_of, aligned_array
from convopt.runtime.native.pool import POOL_BYTES, Field, emit_pool
from convopt.runtime.native.thread_settings import (
    spin_microseconds,
)
from convopt.target import find_target


@cache
def _library() -> Any:
    emit_pool(module := ir.Module("pool"), host := find_target("host"))
    code = to_object(str(module), host)
    return keep_forever(link([code], "convopt_pool_run", "convopt_pool_start"))


def keep_forever(thing: Any) -> Any:
    """Workers still use their code and memory while Python shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


class _Pool:
    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        """A forked child has no workers, and perhaps a locked mutex; so it starts afresh."""
        self._address, self._threads, self._lock = 0, 1, Lock()

    def rest(self) -> None:
        """Idle workers stop spinning now, since other threads are about to need their CPUs."""
        if self._address:
            ctypes.c_uint64.from_address(self._address + Field.IS_RESTING).value = 1

    def address(self, threads: int) -> int:
        """Of a pool that has workers enough for `threads`."""
        if threads > self._threads:
            with self._lock:
                self._grow(threads)
        return self._address

    def _grow(self, threads: int) -> None:
        if not self._address:
            words = keep_forever(aligned_array((POOL_BYTES // 8,), np.uint64))
            words[:] = 0
            words[Field.RUN // 8] = _library()["convopt_pool_run"]
            words[Field.SPIN_NANOSECONDS // 8] = spin_microseconds() * 1000
            self._address = address_of(words)
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)
        while self._threads < threads:
            start, worker = signature(_library()["convopt_pool_start"]), self._threads
            self._threads += 1  # First: after Ctrl-C, two workers must not get the same scratch.
            if failure := start(self._address, worker):
                self._threads = worker
                raise Error(f"cannot start {threads} threads: {os.strerror(failure)}")


POOL = _Pool()
