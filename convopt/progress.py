"""A progress bar for work that turns out to be long, on a terminal only."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 1.0
_may_show = ContextVar("may_show", default=True)


@contextmanager
def without_bars() -> Iterator[None]:
    """For work that has a bar of its own."""
    token = _may_show.set(False)
    try:
        yield
    finally:
        _may_show.reset(token)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    start, done = time.monotonic(), 0
    is_terminal = _may_show.get() and sys.stderr is not None and sys.stderr.isatty()
    while done < len(items) and not (is_terminal and time.monotonic() - start > _PATIENCE_SECONDS):
        yield items[done]
        done += 1
    if done < len(items):
        from rich import console, progress

        terminal = console.Console(stderr=True)
        with progress.Progress(console=terminal, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=len(items), completed=done)
            for item in items[done:]:
                yield item
                bar.advance(task)
