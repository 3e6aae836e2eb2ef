"""LLVM instructions for the `arith`, `math` and `vector` ops that touch no memory."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from llvmlite import ir
from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, f32
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_number, to_array
from convopt.dialects.conv.scalar import identity_of
from convopt.dialects.types import element_of, is_float
from convopt.errors import BAD_DIVISION, Error
from convopt.runtime.native.types import (
    BIT,
    INT32,
    Shorthand,
    Value,
    call_external,
    constant,
    frozen,
    llvm_type,
    scalar_of,
    shaped_like,
    type_suffix,
)
from convopt.target import Target


def _table(dialect: str, entries: str) -> dict[str, str]:
    """From `op=llvm` pairs; a lone word is called the same in both."""
    pairs = (entry.split("=") for entry in entries.split())
    return {f"{dialect}.{pair[0]}": pair[-1] for pair in pairs}


_INSTRUCTIONS = _table(
    "arith",
    "addf=fadd subf=fsub mulf=fmul divf=fdiv remf=frem negf=fneg addi=add subi=sub muli=mul "
    "andi=and_ ori=or_ xori=xor shli=shl shrsi=ashr shrui=lshr select",
)
_CASTS = _table(
    "arith",
    "extf=fpext truncf=fptrunc extsi=sext extui=zext trunci=trunc sitofp uitofp fptosi fptoui "
    "bitcast",
)
_INTRINSICS = _table(
    "arith",
    "maximumf=maximum minimumf=minimum maxnumf=maxnum minnumf=minnum "
    "maxsi=smax minsi=smin maxui=umax minui=umin",
) | _table(
    "math",
    "absf=fabs ceil copysign cos ctpop exp exp2 floor fma log log2 log10 powf=pow round roundeven "
    "sin sqrt tanh trunc",
)
# As upstream lowers it: on a CPU without FMA, a product and a sum, not a library call per lane.
_INTRINSICS["vector.fma"] = "fmuladd"
_NATIVE_ON_HALVES = ("fabs", "copysign", "maximum", "minimum", "fma")
_C_FUNCTIONS = _table(
    "math", "acos acosh asin asinh atan atan2 atanh cbrt cosh erf expm1 log1p sinh tan"
)
# These take a flag that would leave the result undefined for zero, or for the least integer.
_FLAGGED_INTRINSICS = _table("math", "absi=abs ctlz cttz")
_DIVISIONS = _table(
    "arith",
    "divsi=sdiv remsi=srem floordivsi=sdiv ceildivsi=sdiv divui=udiv remui=urem ceildivui=udiv",
)
_REDUCTIONS = {
    **{"maximumf": "fmaximum", "minimumf": "fminimum", "maxnumf": "fmax", "minnumf": "fmin"},
    **{"maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin"},
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# When LLVM 22 narrows a vector, it loses a lane's number that is also one of the elements. No
# element has this type.
_LANE_NUMBER = ir.IntType(15)

Require = Callable[[Value, str], None]
"""Ends the run with a message unless a condition holds."""


def emit_arithmetic(
    builder: Any, op: Operation, values: Sequence[Value], require: Require, target: Target
) -> Value:
    name = op.name
    if name == "math.roundeven" and not target.has_rounding:
        # LLVM would call C23's roundeven, which musl lacks. rint rounds ties to even too.
        return _intrinsic(builder, "rint", *values)
    if name in _INSTRUCTIONS:
        return getattr(builder, _INSTRUCTIONS[name])(*values)
    if name in _INTRINSICS:
        call = _intrinsic(builder, _INTRINSICS[name], *values)
        if "nsz" in getattr(op.properties.get("fastmath"), "data", ()):
            call.fastmath.add("nsz")
        return call
    if len(op.results) != 1:
        raise Error(f"'{name}' cannot be executed")
    result = llvm_type(op.results[0].type)
    if isinstance(op, arith.ConstantOp):
        if isinstance(op.value, DenseIntOrFPElementsAttr):
            return ir.Constant(result, to_array(op.value).tolist())
        return ir.Constant(result, constant_number(op.result))
    if name == "arith.fptosi" and _is_rounded(op.operands[0]) and scalar_of(result) == INT32:
        # One instruction rounds and converts. LLVM does not find that on x86.
        unrounded = values[0].args[0]
        suffixes = ".".join(map(type_suffix, (result, unrounded.type)))
        return call_external(builder, f"llvm.lrint.{suffixes}", result, unrounded)
    if name in _CASTS:
        return getattr(builder, _CASTS[name])(values[0], result)
    if name in _DIVISIONS:
        return _divide(builder, name, values[0], values[1], require)
    if name in _C_FUNCTIONS:
        return _call_by_lane(builder, _C_FUNCTIONS[name], *values)
    if name in ("arith.index_cast", "arith.index_castui"):
        extend = builder.zext if name.endswith("ui") else builder.sext
        widens = scalar_of(result).width > scalar_of(values[0].type).width
        return (extend if widens else builder.trunc)(values[0], result)
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        return _compare(builder, op, values[0], values[1])
    if name == "math.rsqrt":
        return builder.fdiv(constant(result, 1), _intrinsic(builder, "sqrt", values[0]))
    if name in _FLAGGED_INTRINSICS:
        return _intrinsic(builder, _FLAGGED_INTRINSICS[name], values[0], ir.Constant(BIT, 0))
    return _vector_op(builder, op, values, result, require)


def _is_rounded(value: SSAValue) -> bool:
    """Whether `math.roundeven` computes it, in the block of its only user."""
    user = value.get_user_of_unique_use()
    is_rounding = isinstance(value.owner, math.RoundEvenOp) and element_of(value) == f32
    return is_rounding and user is not None and user.parent is value.owner.parent


def _intrinsic(builder: Any, name: str, *values: Value) -> Value:
    type_ = values[0].type
    is_half = isinstance(scalar_of(type_), ir.HalfType)
    name = "fma" if is_half and name == "fmuladd" else name  # f16 is always rounded as written.
    if is_half and name not in _NATIVE_ON_HALVES:
        # LLVM would take these lane by lane. The fence keeps it from narrowing them again.
        wide = (builder.fpext(value, shaped_like(type_, ir.FloatType())) for value in values)
        fenced = (_intrinsic(builder, "arithmetic.fence", value) for value in wide)
        return builder.fptrunc(_intrinsic(builder, name, *fenced), type_)
    return call_external(builder, f"llvm.{name}.{type_suffix(type_)}", type_, *values)


def _compare(builder: Any, op: arith.CmpiOp | arith.CmpfOp, lhs: Value, rhs: Value) -> Value:
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        compare = builder.icmp_unsigned if predicate[0] == "u" else builder.icmp_signed
        return compare(_COMPARISONS[predicate[-2:]], lhs, rhs)
    # LLVM spells the float predicates as MLIR does.
    return builder.fcmp_ordered(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data], lhs, rhs)


def _extreme_lane(builder: Any, kind: str, lanes: Value) -> Value:
    """One test for a NaN serves all lanes. On x86, LLVM would make one at each halving."""
    count = lanes.type.count
    # LLVM is quick only on a power of two, and a lane may count twice.
    twice = range(2 * count - (1 << (count - 1).bit_length()), count)
    places = ir.Constant(ir.VectorType(INT32, count + len(twice)), [*range(count), *twice])
    lanes = builder.shuffle_vector(lanes, lanes, places)
    extreme = _reduce(builder, kind, lanes)
    extreme.fastmath.update(("nsz", "nnan"))
    has_nan = _reduce(builder, "or", builder.fcmp_unordered("uno", lanes, lanes))
    return builder.select(has_nan, extreme.type(float("nan")), extreme)


def _reduce(builder: Any, kind: str, *values: Value) -> Value:
    type_ = values[-1].type
    name = f"llvm.vector.reduce.{kind}.{type_suffix(type_)}"
    return call_external(builder, name, type_.element, *values)


def _divide(builder: Any, name: str, lhs: Value, rhs: Value, require: Require) -> Value:
    """The hardware traps on a zero divisor and on overflow, so both are ruled out first."""
    lhs, rhs = frozen(builder, lhs), frozen(builder, rhs)
    type_, instruction = lhs.type, _DIVISIONS[name]
    zero = constant(type_, 0)
    is_safe = builder.icmp_signed("!=", rhs, zero)
    if instruction[0] == "s":
        lowest = constant(type_, -(1 << (scalar_of(type_).width - 1)))
        fits = builder.or_(
            builder.icmp_signed("!=", lhs, lowest),
            builder.icmp_signed("!=", rhs, constant(type_, -1)),
        )
        is_safe = builder.and_(is_safe, fits)
    all_safe = is_safe if is_safe.type == BIT else _reduce(builder, "and", is_safe)
    require(all_safe, BAD_DIVISION)
    quotient = getattr(builder, instruction)(lhs, rhs)
    if "floor" not in name and "ceil" not in name:
        return quotient
    rounds = builder.icmp_signed("!=", builder.mul(quotient, rhs), lhs)
    if instruction[0] == "s":
        side = builder.icmp_signed("<" if "floor" in name else ">=", builder.xor(lhs, rhs), zero)
        rounds = builder.and_(rounds, side)
    return (builder.sub if "floor" in name else builder.add)(quotient, builder.zext(rounds, type_))


def _call_by_lane(builder: Any, name: str, *values: Value) -> Value:
    result = values[0]
    if isinstance(result.type, ir.VectorType):
        for lane in map(INT32, range(result.type.count)):
            elements = (builder.extract_element(value, lane) for value in values)
            result = builder.insert_element(result, _call_by_lane(builder, name, *elements), lane)
        return result
    wide = [builder.fpext(value, ir.DoubleType()) for value in values]
    return builder.fptrunc(call_external(builder, name, ir.DoubleType(), *wide), result.type)


@cache  # Each constant works out its text anew.
def _first_lanes(count: int) -> Value:
    return ir.Constant(ir.VectorType(INT32, count), None)


def _vector_op(
    builder: Any, op: Operation, values: Sequence[Value], result: Any, require: Require
) -> Value:
    if isinstance(op, vector.BroadcastOp):
        source = values[0]
        if source.type == result:
            return source
        if not isinstance(source.type, ir.VectorType):
            if isinstance(source, ir.Constant):
                return Shorthand(result, f"splat ({source})")
            source = builder.insert_element(Shorthand(result, "poison"), source, INT32(0))
        return builder.shuffle_vector(source, source, _first_lanes(result.count))
    if isinstance(op, vector.ShuffleOp):
        mask = [max(lane, 0) for lane in op.mask.get_values()]
        if values[0].type == values[1].type:
            return builder.shuffle_vector(*values, ir.Constant(shaped_like(result, INT32), mask))
    if isinstance(op, vector.ExtractOp | vector.InsertOp) and len(op.static_position) == 1:
        whole = values[isinstance(op, vector.InsertOp)]
        lane = values[-1] if op.dynamic_position else INT32(op.static_position.get_values()[0])
        inside = builder.icmp_unsigned("<", lane, lane.type(whole.type.count))
        require(inside, f"'{op.name}' names a lane that the vector does not have")
        lane = builder.trunc(lane, _LANE_NUMBER) if op.dynamic_position else lane
        if isinstance(op, vector.ExtractOp):
            return builder.extract_element(whole, lane)
        return builder.insert_element(whole, values[0], lane)
    if isinstance(op, vector.ReductionOp):
        kind = op.kind.data.value
        if kind in ("add", "mul") and is_float(op.results[0]):
            start = values[1:] or [result(identity_of(kind, op.results[0].type))]
            total = _reduce(builder, f"f{kind}", start[0], values[0])
            if FastMathFlag.REASSOC in op.fastmath.data:
                total.fastmath.add("reassoc")
            return total
        kind = _REDUCTIONS.get(kind, kind)
        if kind in ("fmaximum", "fminimum") and FastMathFlag.NO_SIGNED_ZEROS in op.fastmath.data:
            total = _extreme_lane(builder, kind, values[0])
        else:
            total = _reduce(builder, kind, values[0])
        for start in values[1:]:
            pair = ir.Constant(ir.VectorType(result, 2), ir.Undefined)
            pair = builder.insert_element(pair, start, INT32(0))
            total = _reduce(builder, kind, builder.insert_element(pair, total, INT32(1)))
        return total
    raise Error(f"'{op.name}' cannot be executed natively")
