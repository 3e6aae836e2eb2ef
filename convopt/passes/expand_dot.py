"""`expand-dot`: dot products in upstream ops, for tools that do not know `conv.dot`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import ModuleOp, VectorType, i32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from convopt.dialects.conv import DotOp
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_vector, lanes_of
from convopt.ir.editing import emit, replace
from convopt.ir.loads_and_stores import shuffled


def _member(op: DotOp, factor: SSAValue, is_unsigned: bool, position: int) -> SSAValue:
    """The element at `position` of each lane's group, as an i32."""
    lanes, element = lanes_of(op.total), element_of(factor)
    if is_vector(op.total):
        picked = [(lane * op.group + position) % lanes_of(factor) for lane in range(lanes)]
        member = shuffled(op, factor, factor, picked)
    else:
        member = emit(op, vector.ExtractOp(factor, [position], element))
    wide = VectorType(i32, [lanes]) if is_vector(op.total) else i32
    extension = arith.ExtUIOp if is_unsigned else arith.ExtSIOp
    return emit(op, extension.build(operands=[member], result_types=[wide]))


@dataclass(frozen=True)
class ExpandDot(ModulePass):
    """Replace each conv.dot by the upstream ops that it means.

    Scheduled integer kernels then hold nothing that mlir-opt does not know. The result is the
    same, but slower, so the default pipeline leaves this out.
    """

    name = "expand-dot"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for dot in [inner for inner in walk(op) if isinstance(inner, DotOp)]:
            total: SSAValue = dot.total
            for position in range(dot.group):
                sides = zip((dot.lhs, dot.rhs), dot.unsigned)
                lhs, rhs = (_member(dot, *side, position) for side in sides)
                total = emit(dot, arith.AddiOp(total, emit(dot, arith.MuliOp(lhs, rhs))))
            replace(dot, [total])
