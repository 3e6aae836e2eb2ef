"""`expand-math`: exp and tanh on vectors of f32 as plain arithmetic, and f16 by way of f32.

LLVM would call the C library once for each lane, which makes a sigmoid cost more than the
convolution before it. The results here are within three units in the last place.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from math import factorial, log

from xdsl.context import Context
from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import ModuleOp, VectorType, f16, f32, i32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.dialects.constants import number_op
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_vector, shape_of
from convopt.ir.editing import emit, replace

_LOG2_HEAD = 0.693359375  # So few bits that its product with any exponent is exact.
_DEGREE = 7
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
# Adding this rounds to an integer, and leaves that integer in the lowest bits.
_ROUNDER = 1.5 * 2**_MANTISSA_BITS

Operand = SSAValue | float
Splats = dict[Hashable, SSAValue]
"""The constant vectors that earlier ops have made, each for the rest of its block."""


_vector_type = cache(VectorType)  # xDSL verifies each type that it makes.


class _Code:
    """Inserts ops before `op`. A number among the operands becomes a vector of the same length."""

    def __init__(self, op: Operation, splats: Splats) -> None:
        self._op, self._splats = op, splats

    def _type(self, element: Attribute) -> Attribute:
        return _vector_type(element, shape_of(self._op.results[0]))

    def __call__(self, kind: type[Operation], *operands: Operand, to: Attribute = f32) -> SSAValue:
        values = [v if isinstance(v, SSAValue) else self._splat(v, to) for v in operands]
        return emit(self._op, kind.build(operands=values, result_types=[self._type(to)]))  # pyright: ignore[reportAttributeAccessIssue]

    def _splat(self, number: float, element: Attribute) -> SSAValue:
        if (key := (self._op.parent, number, self._type(element))) not in self._splats:
            scalar = emit(self._op, number_op(number, element))
            self._splats[key] = self(vector.BroadcastOp, scalar, to=element)
        return self._splats[key]

    def clamped(self, x: SSAValue, low: float, high: float) -> SSAValue:
        return self(arith.MinimumfOp, self(arith.MaximumfOp, x, low), high)

    def reduced(self, x: SSAValue) -> tuple[SSAValue, SSAValue]:
        """Range reduction: an integer `n` and a small `p` such that exp(x) = 2^n (1 + p)."""
        n = self(arith.SubfOp, self(vector.FMAOp, x, 1 / log(2), _ROUNDER), _ROUNDER)
        r = self(vector.FMAOp, n, _LOG2_HEAD - log(2), self(vector.FMAOp, n, -_LOG2_HEAD, x))
        series: Operand = 1 / factorial(_DEGREE)
        for power in reversed(range(1, _DEGREE)):
            series = self(vector.FMAOp, series, r, 1 / factorial(power))
        return n, self(arith.MulfOp, series, r)

    def power_of_two(self, n: SSAValue) -> SSAValue:
        bits = self(arith.BitcastOp, self(arith.AddfOp, n, _ROUNDER + _EXPONENT_BIAS), to=i32)
        return self(arith.BitcastOp, self(arith.ShLIOp, bits, _MANTISSA_BITS, to=i32))


def _exp(code: _Code, x: SSAValue) -> SSAValue:
    n, p = code.reduced(code.clamped(x, -104, 89))
    # 2^n may be outside the range of f32, so it is applied as two factors that are inside it.
    half = code(arith.SubfOp, code(vector.FMAOp, n, 0.5, _ROUNDER), _ROUNDER)
    first, second = code.power_of_two(half), code.power_of_two(code(arith.SubfOp, n, half))
    return code(arith.MulfOp, code(vector.FMAOp, first, p, first), second)


def _tanh(code: _Code, x: SSAValue) -> SSAValue:
    n, p = code.reduced(code(arith.MulfOp, code.clamped(x, -10, 10), 2))
    scale = code.power_of_two(n)
    expm1 = code(vector.FMAOp, scale, p, code(arith.SubfOp, scale, 1))
    return code(arith.DivfOp, expm1, code(arith.AddfOp, expm1, 2))


_EXPANSIONS = {math.ExpOp.name: _exp, math.TanhOp.name: _tanh}
_EXTREMES = arith.MaximumfOp | arith.MinimumfOp
_ARITHMETIC = arith.AddfOp | arith.SubfOp | arith.MulfOp | arith.DivfOp


def _in_f32(op: Operation) -> Operation:
    """Replace an op on vectors of f16 by one on f32, which is returned, and a rounding.

    Rounding keeps the order of numbers. So a maximum or a minimum may take its operands unrounded,
    and a ReLU costs no conversions.
    """
    code = _Code(op, {})

    def widened(value: SSAValue) -> SSAValue:
        source = value.owner.input if isinstance(value.owner, arith.TruncFOp) else value
        if isinstance(op, _EXTREMES) and element_of(source) == f32:
            return source
        return code(arith.ExtFOp, value)

    wide = code(type(op), *map(widened, op.operands))
    assert isinstance(wide.owner, Operation)
    wide.owner.properties.update(op.properties)
    replace(op, [code(arith.TruncFOp, wide, to=f16)])
    return wide.owner


@dataclass(frozen=True)
class ExpandMath(ModulePass):
    """Compute on vectors of f16 in f32, and replace math.exp and math.tanh by polynomials."""

    name = "expand-math"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kinds = _EXTREMES | _ARITHMETIC | math.ExpOp | math.TanhOp
        splats: Splats = {}
        for inner in [i for i in walk(op) if isinstance(i, kinds) and is_vector(i.results[0])]:
            inner = _in_f32(inner) if element_of(inner.results[0]) == f16 else inner
            if inner.name in _EXPANSIONS and element_of(x := inner.operands[0]) == f32:
                replace(inner, [_EXPANSIONS[inner.name](_Code(inner, splats), x)])
