"""What each `arith` and `math` op computes, element by element on NumPy values.

Integers are held in signed dtypes, and `i1` as `bool`. An unsigned op reinterprets the bits.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue

from convopt.analysis.accesses import is_division
from convopt.dialects.constants import to_array
from convopt.dialects.types import dtype_of, is_float
from convopt.dialects.unknown import refusal_of
from convopt.errors import BAD_DIVISION, Error
from convopt.runtime.interpreter.fma import fused_multiply_add

Function = Callable[..., Any]


def storage_type(subject: SSAValue | Attribute, wide: bool = False) -> np.dtype[Any]:
    """The dtype of the elements. With `wide`, every float is a float64."""
    return np.dtype("float64" if wide and is_float(subject) else dtype_of(subject))


def _signed(value: Any) -> Any:
    return -value.astype(np.int8) if value.dtype == np.bool_ else value


def as_unsigned(value: Any) -> Any:
    return value.view(f"u{value.itemsize}")


def convert(value: Any, to: np.dtype[Any]) -> Any:
    """Change the type, taking integers as signed and dropping the bits that do not fit."""
    if value.dtype == to:
        return value
    if to == np.bool_:
        return value.astype(np.int64) & 1 != 0
    return _signed(value).astype(to)


def _on_unsigned(function: Function) -> Function:
    return lambda a, b: function(as_unsigned(a), as_unsigned(b)).view(a.dtype)


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(whole + np.sign(x) * (np.abs(x - whole) >= 0.5), x)


def _count_ones(x: Any) -> Any:
    return np.bitwise_count(as_unsigned(x)).astype(x.dtype)


def _count_leading_zeros(x: Any) -> Any:
    bits = as_unsigned(x)
    for doubling in range((8 * x.itemsize).bit_length() - 1):
        bits = bits | bits >> (1 << doubling)  # The highest one spreads to all lower bits.
    return _count_ones((~bits).view(x.dtype))


def _extreme(function: Function, negative: Function) -> Function:
    """IEEE 754 orders -0 before +0; NumPy returns either."""

    def extreme(a: Any, b: Any) -> Any:
        result = function(a, b)
        sign = np.where(negative(np.signbit(a), np.signbit(b)), -1, 1).astype(result.dtype)
        return np.copysign(result, sign)

    return extreme


_erf = np.vectorize(math.erf, otypes=[np.float64])

FUNCTIONS: dict[str, Function] = {
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": operator.truediv,
    "arith.remf": np.fmod,
    "arith.negf": operator.neg,
    "arith.maximumf": _extreme(np.maximum, operator.and_),
    "arith.minimumf": _extreme(np.minimum, operator.or_),
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.divui": _on_unsigned(operator.floordiv),
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: a // b + (a % b != 0),
    "arith.ceildivui": _on_unsigned(lambda a, b: a // b + (a % b != 0)),
    "arith.remsi": np.fmod,
    "arith.remui": _on_unsigned(operator.mod),
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.minui": _on_unsigned(np.minimum),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.shrui": _on_unsigned(operator.rshift),
    "arith.select": lambda condition, a, b: np.where(condition, a, b)[()],
    "math.absf": np.abs,
    "math.absi": np.abs,
    "math.acos": np.arccos,
    "math.acosh": np.arccosh,
    "math.asin": np.arcsin,
    "math.asinh": np.arcsinh,
    "math.atan": np.arctan,
    "math.atan2": np.arctan2,
    "math.atanh": np.arctanh,
    "math.cbrt": np.cbrt,
    "math.ceil": np.ceil,
    "math.copysign": np.copysign,
    "math.cos": np.cos,
    "math.cosh": np.cosh,
    "math.ctlz": _count_leading_zeros,
    "math.ctpop": _count_ones,
    "math.cttz": lambda x: _count_ones(~x & (x - 1)),
    "math.erf": lambda x: _erf(x).astype(x.dtype)[()],
    "math.exp": np.exp,
    "math.exp2": np.exp2,
    "math.expm1": np.expm1,
    "math.floor": np.floor,
    "math.fma": fused_multiply_add,
    "math.log": np.log,
    "math.log1p": np.log1p,
    "math.log2": np.log2,
    "math.log10": np.log10,
    "math.powf": np.power,
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.sin": np.sin,
    "math.sinh": np.sinh,
    "math.sqrt": np.sqrt,
    "math.tan": np.tan,
    "math.tanh": np.tanh,
    "math.trunc": np.trunc,
    "vector.fma": fused_multiply_add,
}

_CASTS: dict[str, Callable[[Any, np.dtype[Any]], Any]] = {
    "arith.extf": convert,
    "arith.truncf": convert,
    "arith.extsi": convert,
    "arith.trunci": convert,
    "arith.index_cast": convert,
    "arith.index_castui": lambda x, to: convert(as_unsigned(x), to),
    "arith.sitofp": convert,
    "arith.fptosi": convert,
    "arith.extui": lambda x, to: as_unsigned(x).astype(to),
    "arith.uitofp": lambda x, to: as_unsigned(x).astype(to),
    "arith.fptoui": lambda x, to: convert(x.astype(np.uint64), to),
}

_RELATIONS: dict[str, Function] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def _integer_comparison(predicate: str) -> Function:
    relation, read = _RELATIONS[predicate[-2:]], as_unsigned if predicate[0] == "u" else _signed
    return lambda a, b: relation(read(a), read(b))


def _float_comparison(predicate: str) -> Function:
    if_unordered = predicate == "true" or predicate[0] == "u"
    relation = _RELATIONS.get(predicate[1:], lambda a, b: predicate in ("true", "ord"))
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), if_unordered, relation(a, b))[()]


def _on_bits(name: str) -> Function:
    """An op on `i1`, done in eight bits."""
    if name in ("math.ctlz", "math.cttz"):  # These would count the seven other bits too.
        return np.logical_not
    if name == "math.ctpop":
        return lambda x: x
    function, widen = FUNCTIONS[name], as_unsigned if name.endswith("ui") else _signed
    return lambda *operands: convert(function(*map(widen, operands)), np.dtype(np.bool_))


def function_named(name: str, dtype: np.dtype[Any]) -> Function:
    return _on_bits(name) if dtype == np.bool_ and name != "arith.select" else FUNCTIONS[name]


def constant_value(op: arith.ConstantOp, wide: bool = False) -> Any:
    if isinstance(op.value, DenseIntOrFPElementsAttr):
        value = to_array(op.value)
    elif isinstance(op.value, FloatAttr | IntegerAttr):
        value = np.array(op.value.value.data).astype(dtype_of(op.result))
    else:
        raise Error("only numbers and dense constants can be executed", op)
    return value.astype(storage_type(op.result, wide), copy=False)[()]


def semantics(op: Operation, wide: bool = False) -> Function:
    """The function from the op's operands to its result."""
    if isinstance(op, arith.ConstantOp):
        value = constant_value(op, wide)
        return lambda: value
    if isinstance(op, arith.CmpiOp):
        return _integer_comparison(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data])
    if isinstance(op, arith.CmpfOp):
        return _float_comparison(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data])
    if isinstance(op, arith.BitcastOp):
        source, target = dtype_of(op.input), dtype_of(op.result)
        stored = storage_type(op.result, wide)
        return lambda x: x.astype(source).view(target).astype(stored)
    if op.name in _CASTS:
        cast, to = _CASTS[op.name], storage_type(op.results[0], wide)
        return lambda x: cast(x, to)
    if op.name in FUNCTIONS:
        return function_named(op.name, storage_type(op.results[0]))
    raise refusal_of(op, "the interpreter cannot execute {}")


def has_no_quotient(op: Operation, a: Any, b: Any) -> Any:
    """Where an integer division is by zero, or overflows. NumPy would give a number."""
    if op.name.endswith("ui"):
        return b == 0
    lowest = -1 if a.dtype == np.bool_ else np.iinfo(a.dtype).min
    return (b == 0) | (_signed(a) == lowest) & (_signed(b) == -1)


def run_scalar_code(
    code: Region, arguments: Sequence[Any], wide: bool, runs: Any = True
) -> list[Any]:
    """Run an epilogue, or the body of a stage, on whole arrays. It fails only where it `runs`."""
    values: dict[SSAValue, Any] = dict(zip(code.block.args, arguments, strict=True))
    *ops, terminator = code.block.ops
    for op in ops:
        operands = [values[operand] for operand in op.operands]
        if is_division(op) and np.any(has_no_quotient(op, *operands) & runs):
            raise Error(BAD_DIVISION, op)
        values[op.results[0]] = semantics(op, wide)(*operands)
    return [values[value] for value in terminator.operands]
