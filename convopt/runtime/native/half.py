"""The conversions of f16 that LLVM calls on x86, which Python and older C libraries lack."""

from typing import Any

from llvmlite import ir

from convopt.runtime.native.plain_builder import PlainBuilder
from convopt.runtime.native.types import INDEX, INT32, POINTER, Value, call_external

_HALF, _FLOAT, _DOUBLE, _INT16 = ir.HalfType(), ir.FloatType(), ir.DoubleType(), ir.IntType(16)


def emit_half_conversions(module: Any) -> None:
    functions = [_emit_widening(module)]
    for name, source in (("__truncsfhf2", _FLOAT), ("__truncdfhf2", _DOUBLE)):
        b = PlainBuilder(module, name, ir.FunctionType(_HALF, [source]))
        b.ret(_narrow(b, b.fpext(b.arguments[0], _DOUBLE)))
        functions.append(b.function)
    # The calls appear only after the optimizer has removed all that seems unused.
    used: Any = ir.GlobalVariable(
        module, ir.ArrayType(POINTER, len(functions)), "llvm.compiler.used"
    )
    used.linkage, used.section = "appending", "llvm.metadata"
    used.initializer = ir.Constant(used.value_type, functions)


def _emit_widening(module: Any) -> Any:
    b: Any = PlainBuilder(module, "__extendhfsf2", ir.FunctionType(_FLOAT, [_HALF]))
    bits = b.zext(b.bitcast(b.arguments[0], _INT16), INT32)
    size = b.and_(bits, INT32(0x7FFF))
    moved = b.shl(size, INT32(13))
    subnormal = b.bitcast(b.fmul(b.sitofp(size, _FLOAT), _FLOAT(2.0**-24)), INT32)
    finite = b.select(b.test(size, "<", 0x400), subnormal, b.add(moved, INT32((127 - 15) << 23)))
    wide = b.select(b.test(size, "<", 0x7C00), finite, b.or_(moved, INT32(0xFF << 23)))
    b.ret(b.bitcast(b.or_(wide, b.shl(b.xor(bits, size), INT32(16))), _FLOAT))
    return b.function


def _narrow(b: Any, value: Value) -> Value:
    """Adding a number whose last place is the result's lets the hardware do the rounding."""
    size = call_external(b, "llvm.fabs.f64", _DOUBLE, value)
    size = b.select(b.fcmp_ordered("<", size, _DOUBLE(65536)), size, _DOUBLE(65536))
    least = INDEX(1023 - 14)
    exponent = b.lshr(b.bitcast(size, INDEX), INDEX(52))
    exponent = b.select(b.test(exponent, "<", least), least, exponent)
    rounder = b.shl(b.add(exponent, INDEX(52 - 10)), INDEX(52))
    steps = b.sub(b.bitcast(b.fadd(size, b.bitcast(rounder, _DOUBLE)), INDEX), rounder)
    bits = b.add(b.shl(b.sub(exponent, least), INDEX(10)), steps)
    bits = b.select(b.fcmp_ordered("==", value, value), bits, INDEX(0x7E00))
    sign = b.and_(b.lshr(b.bitcast(value, INDEX), INDEX(48)), INDEX(0x8000))
    return b.bitcast(b.trunc(b.or_(bits, sign), _INT16), _HALF)
