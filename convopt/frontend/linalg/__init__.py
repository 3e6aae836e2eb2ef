"""`convert-linalg-to-conv`: from `linalg` and `tensor` ops to the `conv` dialect."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.names import walk
from convopt.frontend.signless import make_signless


@dataclass(frozen=True)
class ConvertLinalgToConv(ModulePass):
    """Rewrite linalg and tensor ops on static tensors into conv ops, and make integers signless."""

    name = "convert-linalg-to-conv"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        make_signless(op)
        if found := [inner for inner in walk(op) if inner.dialect_name() in ("linalg", "tensor")]:
            # Every compilation runs this pass, and most need not load the linalg dialect.
            from convopt.frontend.linalg.convert import convert

            convert(found)
