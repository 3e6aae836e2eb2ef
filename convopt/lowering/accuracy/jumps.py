"""Whether a comparison makes a result jump.

Exporters write many activations as a choice between pieces that meet. Noise may flip such a
comparison, but the result stays where it is:

    x > 0 ? x : exp(x) - 1      at x = 0 both pieces give 0: no jump
    x > 0 ? x : -1              at x = 0 they give 0 and -1: a jump

So the code is run at the tie, once with each outcome of the comparison.
"""

from math import isclose, isfinite

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_number
from convopt.lowering.accuracy.scalar_code import evaluate, origin, readers, statement_of

Known = dict[SSAValue, float]

_ARBITRARY = 0.37  # What the tie leaves open gets this value, which is special to no function.
_DEPTH = 32  # No activation has a longer chain of ops.
_LINEAR = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.extf", "arith.truncf")
_MASKING = ("arith.uitofp", "arith.sitofp", "arith.extui", "arith.xori", "arith.andi", "arith.ori")


def makes_a_jump(comparison: arith.CmpfOp) -> bool:
    moving, fixed = map(origin, comparison.operands)
    if constant_number(moving) is not None:
        moving, fixed = fixed, moving
    level = _value(fixed, {})
    if comparison.lhs is comparison.rhs or not isfinite(level):
        return False  # It tests for NaN or infinity, which noise does not bring about.
    tie, result = _solve(moving, level), comparison.result
    return not _pieces_meet(result, tie | {result: 0}, tie | {result: 1})


def _value(value: SSAValue, known: Known, depth: int = _DEPTH) -> float:
    """This adds what it computes to `known`."""
    if (value := origin(value)) not in known:
        if (number := constant_number(value)) is not None:
            known[value] = number
        elif depth and (op := statement_of(value)):
            known[value] = evaluate(op, [_value(v, known, depth - 1) for v in op.operands])
        else:
            known[value] = _ARBITRARY
    return known[value]


def _solve(value: SSAValue, level: float, depth: int = _DEPTH) -> Known:
    """What holds where `value` is at `level`. If `2 * x` is 20, then `x` is 10."""
    op = statement_of(value)
    if depth and op and op.name in _LINEAR:
        unknowns = [v for v in map(origin, op.operands) if constant_number(v) is None]
        if len(unknowns) == 1:
            at_0, at_1 = (_value(value, {unknowns[0]: number}) for number in (0, 1))
            if isfinite(slope := at_1 - at_0) and slope:
                return _solve(unknowns[0], (level - at_0) / slope, depth - 1) | {value: level}
    return {value: level}


def _picks_a_constant(op: Operation) -> bool:
    """Such a choice turns a mask into a factor, as in `x * (x > 0 ? 1 : 0)`."""
    pieces = (constant_number(origin(value)) for value in op.operands[1:])
    return isinstance(op, arith.SelectOp) and None not in pieces


def _pieces_meet(mask: SSAValue, if_false: Known, if_true: Known) -> bool:
    """Whether all that is computed from `mask` is the same for both outcomes."""

    def is_the_same(op: Operation) -> bool:
        if not op.results or not statement_of(result := op.results[0]):
            return False
        if op.name in _MASKING or _picks_a_constant(op):
            return _pieces_meet(result, if_false, if_true)
        pieces = _value(result, if_false), _value(result, if_true)
        return isclose(*pieces, rel_tol=1e-4, abs_tol=1e-6)

    return all(map(is_the_same, readers(mask)))
