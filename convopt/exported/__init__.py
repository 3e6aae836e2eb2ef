"""`convopt.load`: running a folder from `convopt export`, with no part of the compiler."""

from convopt.exported.model import ExportedModel, load

__all__ = ["ExportedModel", "load"]
