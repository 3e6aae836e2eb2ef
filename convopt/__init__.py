"""convopt: a compiler for convolutions. `convopt.compile` is the way in."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from convopt.errors import Error

if TYPE_CHECKING:
    from convopt.exported import load
    from convopt.model import Layer, Model, compile
    from convopt.schedule import Schedule

__all__ = ["Error", "Layer", "Model", "Schedule", "compile", "load"]
_HOMES = {"Schedule": "schedule", "load": "exported"}


def __getattr__(name: str) -> Any:
    # NumPy and LLVM load on first use, so that `convopt-opt` starts without them.
    if name in __all__:
        return getattr(import_module(f"convopt.{_HOMES.get(name, 'model')}"), name)
    raise AttributeError(f"module 'convopt' has no attribute {name!r}")
