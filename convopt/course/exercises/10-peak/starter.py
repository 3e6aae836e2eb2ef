"""Scheduling a 3x3 convolution. See peak.md."""

# ruff: noqa: F401 (the imports are for the code that you will write)

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import entry_function, shape_of
from convopt.pipeline import parse_pipeline, run_passes

LANES = 8


def schedule(height: int, width: int, channels: int, filters: int) -> list[str]:
    """The passes to run on the nest `for oh: for ow: for f: for kh: for kw: for c`."""
    # Your code goes here.
    raise NotImplementedError("schedule is not written yet; see peak.md")


@dataclass(frozen=True)
class MyPeak(ModulePass):
    """Schedule the nest for a core with 8 lanes and 16 vector registers."""

    name = "my-peak"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        image, _, out = entry_function(op).args
        (height, width, filters), channels = shape_of(out), shape_of(image)[-1]
        run_passes(op, parse_pipeline(",".join(schedule(height, width, channels, filters))), ctx)
