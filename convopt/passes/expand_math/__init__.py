"""`expand-math`: math functions on vectors of f32 as plain arithmetic, and f16 by way of f32.

LLVM would call the C library once for each lane, which makes a GELU cost twenty times as much as
the convolution before it. The code here has no branch and no table.
[numerics.md](numerics.md#math-functions) gives its errors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import mul

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import ModuleOp, f16, f32
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.passes import ModulePass

from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_vector
from convopt.ir.editing import replace
from convopt.passes.expand_math import error_function, exponentials, remainder, trigonometry
from convopt.passes.expand_math.activations import expand_activation, splat_number
from convopt.passes.expand_math.lanes import Lanes, Splats


def _exp(x: Lanes) -> Lanes:
    assert isinstance(op := x.anchor, math.ExpOp)
    if op.fastmath and FastMathFlag.APPROX_FUNC in op.fastmath.data:
        return mul(*exponentials.quick_exp_factors(x))
    return exponentials.exp(x)


def _powf(x: Lanes, y: Lanes) -> Lanes:
    """Up to the fourth power, products round no worse than the general way."""
    exponent = splat_number(y.value)
    return x ** int(exponent) if exponent in (1, 2, 3, 4) else exponentials.powf(x, y)


EXPANSIONS: dict[str, Callable[..., Lanes]] = {
    f"math.{name}": getattr(module, name)
    for module, names in (
        (exponentials, "exp2 expm1 log log2 log10 log1p cbrt sinh cosh tanh asinh acosh atanh"),
        (trigonometry, "sin cos tan asin acos atan atan2"),
        (error_function, "erf"),
    )
    for name in names.split()
} | {math.ExpOp.name: _exp, math.PowFOp.name: _powf, "arith.remf": remainder.remf}
_EXTREMES = arith.MaximumfOp | arith.MinimumfOp
_ARITHMETIC = arith.AddfOp | arith.SubfOp | arith.MulfOp | arith.DivfOp


def _in_f32(op: Operation) -> Operation:
    """Replace an op on vectors of f16 by one on f32, which is returned, and a rounding.

    Rounding keeps the order of numbers. So a maximum or a minimum may take its operands unrounded,
    and a ReLU costs no conversions.
    """

    def widened(value: SSAValue) -> Lanes:
        source = value.owner.input if isinstance(value.owner, arith.TruncFOp) else value
        if isinstance(op, _EXTREMES) and element_of(source) == f32:
            return Lanes(source, op, {})
        return Lanes(value, op, {}).apply(arith.ExtFOp, to=f32)

    first, *others = map(widened, op.operands)
    assert isinstance(op, IRDLOperation)
    wide = first.apply(type(op), *others, to=f32, **op.properties)
    assert isinstance(wide.value.owner, Operation)
    replace(op, [wide.apply(arith.TruncFOp, to=f16).value])
    return wide.value.owner


@dataclass(frozen=True)
class ExpandMath(ModulePass):
    """Compute on vectors of f16 in f32, and replace math functions on vectors by polynomials."""

    name = "expand-math"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        found = [
            inner
            for inner in walk(op)
            if inner.name in EXPANSIONS or isinstance(inner, _EXTREMES | _ARITHMETIC)
            if is_vector(inner.results[0])
        ]
        wide = [_in_f32(i) if element_of(i.results[0]) == f16 else i for i in found]
        splats: Splats = {}
        for call in [i for i in wide if i.name in EXPANSIONS and element_of(i.results[0]) == f32]:
            if not expand_activation(call, splats):
                operands = (Lanes(operand, call, splats) for operand in call.operands)
                replace(call, [EXPANSIONS[call.name](*operands).value])
