"""Applying passes to a module."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.context import new_context
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.pipeline.plugins import apply_foreign


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    context: Context | None = None,
    after: Callable[[ModulePass], None] | None = None,
    verify_each: bool = True,
) -> None:
    """Apply `passes` to `module` in place, calling `after` with each when it has run."""
    context = context or new_context()
    for current in passes:
        if type(current).__module__.startswith("convopt."):
            current.apply(context, module)  # An exception here is our bug, and keeps its traceback.
        else:
            apply_foreign(current, context, module)
        if verify_each:
            try:
                verify(module)
            except Error as error:
                message = f"the pass {current.name} left invalid IR: {error.message}"
                raise Error(message, error.location, error.notes) from None
        if after:
            after(current)
