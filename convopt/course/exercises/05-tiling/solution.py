"""Tiling a 1x1 convolution for the cache. See tiling.md."""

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

    # A block of the filter stays in the cache while all pixels stream past it. Two pixels' rows of
    # the image and the output come between two uses of one of its lines.
    def fits(sizes: tuple[int, int]) -> bool:
        f, c = sizes
        return f * c + 2 * (f + c) < CACHE_FLOATS

    def traffic(sizes: tuple[int, int]) -> int:
        f, c = sizes
        return pixels * (channels * ceil(filters / f) + filters * ceil(channels / c))

    def whole_lines(extent: int) -> range:
        return range(LINE_FLOATS, extent + LINE_FLOATS, LINE_FLOATS)

    f, c = min(filter(fits, product(whole_lines(filters), whole_lines(channels))), key=traffic)
    return [f"loop-tile{{loops=f,c sizes={f},{c}}}", "loop-reorder{order=f_o,c_o,p}"]


@dataclass(frozen=True)
class MyTiling(ModulePass):
    """Tile the nest so that it seldom misses the cache."""

    name = "my-tiling"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        image, filter_, _ = entry_function(op).args
        (pixels, channels), (_, filters) = shape_of(image), shape_of(filter_)
        run_passes(op, parse_pipeline(",".join(schedule(pixels, channels, filters))), ctx)
