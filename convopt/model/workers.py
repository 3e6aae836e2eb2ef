"""Doing jobs in other processes, and in this one.

A worker is a new Python that imports convopt and never the user's program, which therefore needs
no `__main__` guard. It reads pickled jobs from a pipe, and writes their results to another.

Workers only help. This process does whatever they have not started, and does again whatever they
have failed at. So a job's exception is raised here, and a killed worker loses nothing.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import SimpleQueue
from threading import Condition, Thread
from typing import IO, Any, Self

from convopt.model import cache
from convopt.pipeline import default_passes
from convopt.progress import track

Job = Callable[[], Any]

# Ctrl-C reaches every process of a terminal's group. A worker leaves it to its parent.
_START = """
import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]
import gc; gc.disable()
from convopt.model.workers import serve; serve()
"""
OBJECTS_BETWEEN_COLLECTIONS = 400_000
"""More than most kernels make, so that their objects are searched once, as garbage."""
_PIPE_BYTES = 1 << 16


class Workers:
    """They end with the `with` block."""

    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._threads: list[Thread] = []
        self._waiting: deque[Job] = deque()
        self._failed: deque[Job] = deque()
        self._results: dict[Job, Any] = {}
        self._submitted, self._has_ended = 0, False
        self._change = Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        with self._change:
            self._has_ended = True
            self._change.notify_all()
        for process in self._processes:
            process.wait()
        for thread in self._threads:
            thread.join()
        for pipe in (pipe for p in self._processes for pipe in (p.stdin, p.stdout) if pipe):
            with suppress(OSError):  # Half a job may be left to write.
                pipe.close()

    def grow_to(self, count: int) -> None:
        with suppress(OSError, RuntimeError):  # The system may allow no more processes or threads.
            while len(self._processes) < count and _may_have_children():
                self._processes.append(process := _start_worker())
                name = "convopt-compile"
                (thread := Thread(None, self._feed, name, [process], daemon=True)).start()
                self._threads.append(thread)

    def submit(self, jobs: Iterable[Job]) -> None:
        """They are started in this order."""
        with self._change:
            self._waiting += (jobs := list(jobs))
            self._submitted += len(jobs)
            self._change.notify_all()

    def finish(self, description: str) -> dict[Job, Any]:
        """The result of every job that was submitted."""
        for done in track(range(self._submitted), description):
            while len(self._results) <= done:
                with self._change:
                    if not (jobs := self._failed or self._waiting):
                        self._change.wait_for(lambda n=done: self._failed or len(self._results) > n)
                        continue
                    job = jobs.popleft()
                self._results[job] = job()
                if gc.isenabled():
                    gc.collect(0)  # Left to the end, this would keep the other cores waiting.
        return self._results

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        """Keep one worker busy, for as long as it answers."""
        assert process.stdin and process.stdout
        job = None
        try:
            # It differs if convopt was upgraded or the CPUs were changed since we started.
            is_like_us = pickle.load(process.stdout) == cache.key_of()
            while is_like_us and (job := self._take()):
                _send(job, process.stdin)
                result = pickle.load(process.stdout)
                with self._change:
                    self._results[job], job = result, None
                    self._change.notify_all()
        except (OSError, EOFError, pickle.UnpicklingError):
            pass
        finally:
            process.kill()
            with self._change:
                self._failed += [job] if job else []
                self._change.notify_all()

    def _take(self) -> Job | None:
        with self._change:
            self._change.wait_for(lambda: self._waiting or self._has_ended)
            return None if self._has_ended else self._waiting.popleft()


def _may_have_children() -> bool:
    """A daemonic process may not. In a frozen or embedding program, the executable is no Python."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_daemon = multiprocessing is not None and multiprocessing.current_process().daemon
    is_python = "python" in os.path.basename(sys.executable or "").lower()
    return is_python and not is_daemon and not getattr(sys, "frozen", False)


def _start_worker() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *(p for p in sys.path if isinstance(p, str))],
        _PIPE_BYTES,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its idle threads would spin.
    )


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """The life of a worker."""
    jobs: SimpleQueue[Job] = SimpleQueue()

    def listen() -> None:
        """The pipe closes when the parent dies, also in the middle of a job."""
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            os.kill(os.getpid(), signal.SIGKILL)

    answers = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # Whatever a library prints must not get among the answers.
    Thread(target=listen, daemon=True).start()
    try:
        default_passes()  # This imports them.
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        _send(cache.key_of(), answers)
        while True:
            _send(jobs.get()(), answers)
            gc.collect(0)  # While the next job is on its way.
    finally:
        os._exit(1)
