"""1 + exp, 1 + tanh and 1 + erf, of which Sigmoid, SiLU and both forms of GELU are made.

The sum rounds away the last bits of a small term, so they need not be computed. Constant factors
before and after the function go into its polynomial. That halves the instructions, and it finds an
activation however an exporter has spelt it.
"""

from xdsl.dialects import arith, math, vector
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_number
from convopt.ir.editing import emit, erase, replace
from convopt.passes.expand_math.error_function import one_plus_erf
from convopt.passes.expand_math.exponentials import quick_exp_factors
from convopt.passes.expand_math.lanes import Lanes, Splats

# A factor beyond this, or below its inverse, could take a coefficient out of the range of f32.
_LARGEST_SCALE = 256


def splat_number(value: SSAValue) -> float | None:
    """The number in all lanes of a constant vector."""
    op = value.owner
    return constant_number(op.source) if isinstance(op, vector.BroadcastOp) else None


def _only_user(value: SSAValue, kind: type[Operation]) -> tuple[Operation, SSAValue] | None:
    """The one op that uses `value`, if it is a `kind` in the same block, and its other operand."""
    user = value.get_user_of_unique_use()
    if not isinstance(user, kind) or user.parent is not value.owner.parent:
        return None
    return user, user.operands[user.operands[0] is value]


def _as_multiple(value: SSAValue) -> tuple[SSAValue, float]:
    """An `x` and a constant `scale` such that `value` is scale * x."""
    op, x, scale = value.owner, value, None
    if isinstance(op, arith.NegfOp):
        x, scale = op.operand, -1
    elif isinstance(op, arith.MulfOp):
        x, factor = op.operands if splat_number(op.lhs) is None else op.operands[::-1]
        scale = splat_number(factor)
    elif isinstance(op, arith.DivfOp) and (divisor := splat_number(op.rhs)):
        x, scale = op.lhs, 1 / divisor
    if scale is not None:
        x, inner = _as_multiple(x)
        if 1 / _LARGEST_SCALE <= abs(scale * inner) <= _LARGEST_SCALE:
            return x, scale * inner
    return value, 1


def _take_half(value: SSAValue) -> bool:
    """Remove a factor of 1/2 from the product that alone uses `value`, if there is one."""
    if not (found := _only_user(value, arith.MulfOp)):
        return False
    product, other = found
    if splat_number(other) == 0.5:
        replace(product, [value])
        return True
    x, scale = _as_multiple(other)
    if scale == 0.5:
        product.operands = [x, value]
        return True
    return _take_half(product.results[0])


def _one_plus_exp(x: Lanes, scale: float) -> Lanes:
    first, second = quick_exp_factors(x, scale, least=-30)  # Denormals would be slow.
    return first.fma(second, 1)


def _divide_once(quotient: Operation | None) -> None:
    """x * (1 / d) becomes x / d."""
    if not isinstance(quotient, arith.DivfOp) or splat_number(quotient.lhs) != 1:
        return
    if found := _only_user(quotient.result, arith.MulfOp):
        product, x = found
        replace(product, [emit(product, arith.DivfOp(x, quotient.rhs))])
        erase(quotient)


def expand_activation(op: Operation, splats: Splats) -> bool:
    """Replace `op` and the sum after it, if they are one of the three. Returns whether they are."""
    is_known = isinstance(op, math.ExpOp | math.TanhOp | math.ErfOp)
    found = _only_user(op.results[0], arith.AddfOp) if is_known else None
    if not found or splat_number(found[1]) != 1:
        return False
    total, (operand, scale) = found[0], _as_multiple(op.operands[0])
    x = Lanes(operand, op, splats)
    if isinstance(op, math.ExpOp):
        result = divisor = _one_plus_exp(x, scale)
    else:
        height = 0.5 if _take_half(total.results[0]) else 1
        if isinstance(op, math.ErfOp):
            result, divisor = one_plus_erf(x, scale, height), None
        else:
            result = 2 * height / (divisor := _one_plus_exp(x, -2 * scale))
    replace(total, [result.value])
    erase(op)
    if divisor:
        _divide_once(divisor.value.get_user_of_unique_use())
    return True
