"""The Python API: from a source to something that can be called on arrays."""

from convopt.model.model import Model, compile
from convopt.model.runner import Layer

__all__ = ["Layer", "Model", "compile"]
