"""`shorten-sums`: the one recipe that a kernel needs even if it is not to be fast."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import ALGORITHM, functions_of
from convopt.lowering.recipes.partial_sums import shorten_long_sums
from convopt.schedule import Schedule


@dataclass(frozen=True)
class ShortenSums(ModulePass):
    """Cut each kernel's long sums of f32 into partial sums. `auto-schedule` does this too."""

    name = "shorten-sums"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op).values():
            if ALGORITHM in function.attributes:
                shorten_long_sums(Schedule(function))
