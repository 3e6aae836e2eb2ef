"""Tiling a 1x1 convolution for the cache. See tiling.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass
from itertools import product
from math import ceil

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import entry_function, shape_of
from convopt.pipeline import parse_pipeline, run_passes

CACHE_FLOATS = 32 * 1024 // 4
LINE_FLOATS = 16


def schedule(pixels: int, channels: int, filters: int) -> list[str]:
    """The passes to run on the nest `for p: for f: for c`."""
    # Your code goes here.
    raise NotImplementedError("schedule is not written yet; see tiling.md")


@dataclass(frozen=True)
class MyTiling(ModulePass):
    """Tile the nest so that it seldom misses the cache."""

    name = "my-tiling"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        image, filter_, _ = entry_function(op).args
        (pixels, channels), (_, filters) = shape_of(image), shape_of(filter_)
        run_passes(op, parse_pipeline(",".join(schedule(pixels, channels, filters))), ctx)
