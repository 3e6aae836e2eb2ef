"""Doing a task on a thread while other work goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread


@contextmanager
def meanwhile(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` beside the block. That pays if it spends its time outside Python's lock.

    `concurrent.futures` would refuse to work once the program's main thread has ended.
    """
    failures: list[Exception] = []

    def run() -> None:
        try:
            task()
        except Exception as failure:
            failures.append(failure)

    thread = Thread(target=run, name="convopt-meanwhile")
    try:
        thread.start()
    except RuntimeError:  # The process may have no more threads.
        run()
    try:
        yield
    finally:
        if thread.is_alive():
            thread.join()
    if failures:
        raise failures[0]
