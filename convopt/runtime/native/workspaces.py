"""The workspaces that no call is using. Those that a burst of callers leaves behind are freed.

A call takes the workspace that came back last, so the surplus sinks to the bottom. While there is
a surplus, a timer sweeps: it frees what the previous sweep set aside and nobody has asked for
since, and sets aside all but one of the rest. So a call reads no clock, and waits for no lock.
"""

import os
from collections import deque
from contextlib import suppress
from threading import Lock, Timer
from typing import Any, Generic, TypeVar
from weakref import WeakSet, ref

import numpy as np
from numpy.typing import NDArray

from convopt.runtime.native.memory import address_of, lasting_bytes

SWEEP_SECONDS = 2.0


Workspace = TypeVar("Workspace")
"""The memory, and the numbers by which a call tells the code of it."""


class Arena:
    """For a model with symbolic sizes. It is as large as the largest call so far has needed."""

    def __init__(self) -> None:
        self._memory: NDArray[Any] | None = None
        self._record = np.zeros(2, np.int64)
        self.address = address_of(self._record)
        """Of the record that the code reads."""

    def grow(self) -> None:
        """To the size that a run has asked for."""
        self._memory = None  # So that the old and the new are never held together.
        self._memory = lasting_bytes(int(self._record[1]))
        self._record[0] = address_of(self._memory)


class IdleWorkspaces(Generic[Workspace]):
    def __init__(self, first: Workspace) -> None:
        self._recent = deque([first])
        self._set_aside: list[Workspace] = []
        self._sweep_is_due = Lock()
        _EVERY.add(self)

    def take(self) -> Workspace | None:
        try:
            return self._recent.pop()
        except IndexError:
            with suppress(IndexError):
                return self._set_aside.pop()

    def put(self, workspace: Workspace) -> None:
        self._recent.append(workspace)
        if len(self._recent) > 1:
            self._sweep_later()

    def _sweep_later(self) -> None:
        if not self._sweep_is_due.acquire(False):
            return
        # The timer keeps neither a dropped model's memory nor the interpreter alive.
        weak = ref(self)
        timer = Timer(SWEEP_SECONDS, lambda: (alive := weak()) and alive._sweep())
        timer.name, timer.daemon = "convopt-sweep", True
        try:
            timer.start()
        except RuntimeError:  # Python is shutting down, or the process may have no more threads.
            self._free_surplus()

    def _sweep(self) -> None:
        self._set_aside.clear()
        self._set_surplus_aside()
        self._sweep_is_due.release()  # Before looking, so that no `put` goes unnoticed.
        if self._set_aside or len(self._recent) > 1:
            self._sweep_later()

    def _set_surplus_aside(self) -> None:
        with suppress(IndexError):  # Callers may take them meanwhile.
            for _ in range(len(self._recent) - 1):
                self._set_aside.append(self._recent.popleft())

    def _free_surplus(self) -> None:
        """At once, because no timer is running."""
        self._sweep_is_due = Lock()  # First, so that no `put` goes unnoticed.
        self._set_surplus_aside()
        self._set_aside.clear()


_EVERY: WeakSet[IdleWorkspaces[Any]] = WeakSet()


def _after_fork() -> None:
    """A forked child has neither its parent's timers nor its callers."""
    for workspaces in _EVERY:
        workspaces._free_surplus()


os.register_at_fork(after_in_child=_after_fork)
