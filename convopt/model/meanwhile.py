"""Writing a large file while other work goes on."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def meanwhile(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` beside the block. That pays if it spends its time in system calls."""
    with ThreadPoolExecutor(1, "convopt-write") as thread:
        try:
            finish = thread.submit(task).result
        except RuntimeError:  # Python is shutting down, or the process may have no more threads.
            finish = task
        yield
        finish()
