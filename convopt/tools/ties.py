"""Moving the ties of a quantised model, to see how far a right result may stray.

A float that is 3.5 steps to within its error may be quantised to 3 or to 4, and later layers spread
that step. No formula says how far, so `convopt check` tries it: it runs the source again with each
such float pushed up or down by the error that it may have.
"""

from collections.abc import Sequence

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import ModuleOp, VectorType, i16
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from convopt.analysis.calls import entry_function
from convopt.analysis.nesting import users
from convopt.dialects.constants import number_op
from convopt.dialects.conv import ConcatOp, ConvolutionOp, ElementwiseOp, ReduceOp, WindowOp
from convopt.dialects.conv.scalar import yielded_by
from convopt.dialects.names import walk
from convopt.dialects.types import dtype_of, element_of, is_float
from convopt.ir.editing import emit

_ROUNDINGS = math.RoundEvenOp | math.RoundOp
_EXACT_MATH = math.AbsFOp | math.CeilOp | math.FloorOp | math.FmaOp | math.SqrtOp


def inexact_roundings(module: ModuleOp) -> dict[Operation, set[str]]:
    """The roundings whose operand a pass may change, with the float types that it has come through.

    Requantising a sum of integers is not among them: every pass has to leave that as it is.
    """
    found: dict[Operation, set[str]] = {}
    for op in walk(module):
        if isinstance(op, _ROUNDINGS):
            seen, pending, is_exact = set(op.operands), list(op.operands), True
            while pending:
                sources = _exact_sources(pending.pop(), module)
                is_exact &= sources is not None
                pending += (new := set(filter(is_float, sources or ())) - seen)
                seen |= new
            if not is_exact:
                found[op] = set(map(dtype_of, seen))
    return found


def _exact_sources(value: SSAValue, module: ModuleOp) -> Sequence[SSAValue] | None:
    """The values that fix `value` to the last bit; None for a sum, an `exp` or anything unknown."""
    if isinstance(value, BlockArgument):
        holder = value.block.parent_op()
        if isinstance(holder, ElementwiseOp):
            return [holder.operands[value.index]]
        if isinstance(holder, ConvolutionOp) and value.index > 0:
            return [holder.extras[value.index - 1]]
        return [] if isinstance(holder, FuncOp) and holder is entry_function(module) else None
    op = value.owner
    assert isinstance(op, Operation)
    if isinstance(op, ElementwiseOp | ConvolutionOp):
        return yielded_by(op.regions[0])
    if isinstance(op, _ROUNDINGS):  # Its own ties are moved, if they have to be.
        return []
    picks = isinstance(op, ReduceOp) and op.kind.data in ("max", "min")
    is_exact = isinstance(op, WindowOp | ConcatOp | _EXACT_MATH) or op.dialect_name() == "arith"
    return op.operands if picks or is_exact else None


def push(rounding: Operation, share: float) -> None:
    """Add this share of the quantised range to what `rounding` rounds."""
    (value,) = rounding.operands
    amount = emit(rounding, number_op(share * _steps(rounding), element_of(value)))
    if isinstance(value.type, VectorType):
        amount = emit(rounding, vector.BroadcastOp(amount, value.type))
    rounding.operands[0] = emit(rounding, arith.AddfOp(value, amount))


def _steps(rounding: Operation) -> int:
    """Quantisation has 8 bits, unless the scalar code after the rounding narrows to 16."""
    op = rounding
    while op.dialect_name() in ("arith", "math") and len(readers := users(op.results[0])) == 1:
        if isinstance(op, arith.TruncIOp | arith.FPToSIOp) and element_of(op.results[0]) == i16:
            return 1 << 16
        op = readers[0]
    return 1 << 8
