"""Passes that are not ours: loading a Python file of them, and reporting their exceptions."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Mapping
from inspect import isabstract
from pathlib import Path
from types import ModuleType

from xdsl.passes import ModulePass

from convopt.dialects.parser import read_source
from convopt.errors import Error, Location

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
        place = _last_line_in(str(path), error)
        raise Error(f"cannot load the plug-in: {_describe(error)}", place) from error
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


def failure_of(kind: type[ModulePass], error: Exception) -> Error:
    place = None
    if kind.__module__.startswith(_PLUGIN_PREFIX):
        place = _last_line_in(str(sys.modules[kind.__module__].__file__), error)
    return Error(f"the pass {kind.name} failed: {_describe(error)}", place)


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return type(error).__name__ + (f": {first_line}" if first_line else "")


def _last_line_in(file: str, error: Exception) -> Location | None:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == file:
            return Location(file, frame.lineno or 1, (frame.colno or 0) + 1)
    return None
