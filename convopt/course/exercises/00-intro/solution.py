"""A first pass: multiplications that need no multiplier. See intro.md."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.ir import constant_number, emit, replace


def cheapen(module: ModuleOp) -> None:
    """Get rid of each multiplication by the constant 1 or 2."""
    for op in list(module.walk()):
        if isinstance(op, arith.MulfOp):
            for value, factor in [(op.lhs, op.rhs), (op.rhs, op.lhs)]:
                if constant_number(factor) == 1:
                    replace(op, [value])
                    break
                if constant_number(factor) == 2:
                    replace(op, [emit(op, arith.AddfOp(value, value))])
                    break


# This class gives your function a name on the command line. You need not change it.
@dataclass(frozen=True)
class MyIntro(ModulePass):
    """Replace `x * 1` by `x`, and `x * 2` by `x + x`."""

    name = "my-intro"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        cheapen(op)
