"""Scheduling a 3x3 convolution. See peak.md."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import entry_function, shape_of
from convopt.pipeline import parse_pipeline, run_passes

LANES = 8


def schedule(height: int, width: int, channels: int, filters: int) -> list[str]:
    """The passes to run on the nest `for oh: for ow: for f: for kh: for kw: for c`."""
    # 6 pixels by 2 vectors of filters fill 12 registers, and take 8 loads for 12 multiplications.
    pixels, vectors = 6, 2
    across, down = ["out_in2", "f_i", "out_out2"], ["out_in1", "ow_i", "out_out1"]
    return [
        f"loop-split{{loop=ow factor={pixels}}}",
        f"loop-split{{loop=f factor={vectors * LANES}}}",
        # With f_o outermost, one block of filters stays in the cache for the whole image.
        "loop-reorder{order=f_o,oh,ow_o,kh,kw,c,ow_i,f_i}",
        "stage-buffer{buffer=out loop=ow_o}",
        *(f"loop-vectorize{{loop={loop} width={LANES}}}" for loop in across),
        *(f"loop-unroll{{loop={loop}}}" for loop in across + down),
    ]


@dataclass(frozen=True)
class MyPeak(ModulePass):
    """Schedule the nest for a core with 8 lanes and 16 vector registers."""

    name = "my-peak"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        image, _, out = entry_function(op).args
        (height, width, filters), channels = shape_of(out), shape_of(image)[-1]
        run_passes(op, parse_pipeline(",".join(schedule(height, width, channels, filters))), ctx)
