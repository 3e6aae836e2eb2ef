"""The Python API: from a source to something that can be called on arrays."""

from convopt.model.compiling import compile
from convopt.model.model import Model
from convopt.model.runner import Layer

__all__ = ["Layer", "Model", "compile"]
