"""`convert-linalg-to-conv`: from `linalg` and `tensor` ops to the `conv` dialect.

What no stage can express moves to a function of plain loops.
[front-ends.md](front-ends.md#what-the-ops-become) lists what each op becomes.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.names import walk
from convopt.frontend.signless import make_signless
from convopt.frontend.upstream import needs_converting


@dataclass(frozen=True)
class ConvertLinalgToConv(ModulePass):
    """Rewrite linalg and tensor ops into conv ops or loops, and make integers signless."""

    name = "convert-linalg-to-conv"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        make_signless(op)
        if any(map(needs_converting, walk(op))):
            # Every compilation runs this pass, and most need not load the linalg dialect.
            from convopt.frontend.linalg.convert import convert

            convert(op)
