"""`convert-linalg-to-conv`: from `linalg` and `tensor` ops to the `conv` dialect.

What no stage can express moves to a function of plain loops. Each `?` of the entry function's
tensors becomes a [symbolic size](architecture.md#symbolic-sizes).
[front-ends.md](front-ends.md#what-the-ops-become) lists what each op becomes.
"""

from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.analysis.calls import entry_function
from convopt.dialects.names import walk
from convopt.errors import Error
from convopt.frontend.linalg.tensor_shapes import has_unnamed_sizes, name_sizes
from convopt.frontend.signless import make_signless
from convopt.frontend.upstream import needs_converting


def _is_open(module: ModuleOp) -> bool:
    """Whether it has an entry function, and that has a tensor with a plain `?`."""
    with suppress(Error):
        return has_unnamed_sizes(entry_function(module))
    return False


@dataclass(frozen=True)
class ConvertLinalgToConv(ModulePass):
    """Rewrite linalg and tensor ops into conv ops or loops, and make integers signless."""

    name = "convert-linalg-to-conv"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if _is_open(op):
            return name_sizes(op)
        make_signless(op)
        if any(map(needs_converting, walk(op))):
            # Every compilation runs this pass, and most need not load the linalg dialect.
            from convopt.frontend.linalg.convert import convert

            convert(op)
