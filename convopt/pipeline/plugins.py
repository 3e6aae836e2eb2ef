"""Passes that are not ours: loading a Python file of them, and reporting their exceptions."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Collection, Mapping
from inspect import isabstract
from pathlib import Path
from types import ModuleType

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.context import adopt
from convopt.dialects.parser import read_source
from convopt.errors import Error, Location
from convopt.pipeline.slips import causes_of, require_whole_subscripts

Plugins = Mapping[str, type[ModulePass]]
NO_PLUGINS: Plugins = {}

_PLUGIN_PREFIX = "convopt_plugin_"


def load_plugin(path: str | Path) -> dict[str, type[ModulePass]]:
    """Run a Python file, and return the passes that it defines, by name."""
    source = read_source(path)
    module = ModuleType(f"{_PLUGIN_PREFIX}{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        place = Location(error.filename or str(path), error.lineno or 1, error.offset or 1)
        raise Error(f"cannot load the plug-in: {error.msg}", place) from error
    except Exception as error:
        place = last_line_in([str(path)], error)
        raise Error(f"cannot load the plug-in: {describe(error)}", place) from error
    passes = {
        value.name: value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, ModulePass)
        if value.__module__ == module.__name__ and hasattr(value, "name") and not isabstract(value)
    }
    if not passes:
        raise Error(
            f"{path} defines no pass; a pass is a subclass of xdsl.passes.ModulePass "
            "with a `name` and an `apply` method"
        )
    return passes


def apply_foreign(current: ModulePass, context: Context, module: ModuleOp) -> None:
    """Apply a pass that is not ours. An exception becomes an `Error` that has it as its cause."""
    file = _file_of(type(current))
    try:
        current.apply(context, module)
        if file:
            require_whole_subscripts(module)
    except Error as error:
        error.notes += causes_of(error, file) if file else ()
        raise
    except Exception as error:
        raise failure_of(type(current), error) from error
    adopt(module, context)


def failure_of(kind: type[ModulePass], error: Exception) -> Error:
    message = f"the pass {kind.name} failed: {describe(error)}"
    if file := _file_of(kind):
        return Error(message, last_line_in([file], error), causes_of(error, file))
    return Error(message)


def _file_of(kind: type[ModulePass]) -> str | None:
    """None for a pass that is in no plug-in, such as one of xDSL's."""
    home = kind.__module__
    return sys.modules[home].__file__ if home.startswith(_PLUGIN_PREFIX) else None


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return type(error).__name__ + (f": {first_line}" if first_line else "")


def last_line_in(files: Collection[str], error: Exception) -> Location | None:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files:
            return Location(frame.filename, frame.lineno or 1, (frame.colno or 0) + 1)
    return None
