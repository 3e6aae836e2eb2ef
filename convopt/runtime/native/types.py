"""LLVM's types and constants for MLIR's. A static memref is a pointer to its first element."""

from functools import cache
from typing import Any

from llvmlite import ir
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute

from convopt.dialects.types import dtype_of, shape_of
from convopt.dialects.views import is_static
from convopt.errors import Error

# llvmlite has no type annotations: its values and types are `Any` here.
Value = Any

BIT, BYTE, INT32, INDEX = (ir.IntType(width) for width in (1, 8, 32, 64))
POINTER = ir.PointerType()

_SCALARS = {
    "bool": BIT,
    "int8": BYTE,
    "int16": ir.IntType(16),
    "int32": INT32,
    "int64": INDEX,
    "float16": ir.HalfType(),
    "float32": ir.FloatType(),
    "float64": ir.DoubleType(),
}


def llvm_type(type_: Attribute) -> Any:
    if type(type_) is MemRefType:
        fields = [POINTER, *[INDEX] * (2 * len(shape_of(type_)))]
        return POINTER if is_static(type_) else ir.LiteralStructType(fields)
    if type(type_) is not VectorType:
        if shape_of(type_):
            raise Error(f"{type_} has no native form; convert-conv-to-affine turns it into memory")
        return _SCALARS[dtype_of(type_).removeprefix("u")]
    if len(shape := shape_of(type_)) != 1:
        raise Error(f"{type_} cannot be executed: vectors must have one dimension")
    return _vector_type(dtype_of(type_).removeprefix("u"), shape[0])


@cache  # Each object works out its text anew.
def _vector_type(dtype: str, lanes: int) -> Any:
    return ir.VectorType(_SCALARS[dtype], lanes)


def scalar_of(type_: Any) -> Any:
    return type_.element if isinstance(type_, ir.VectorType) else type_


def shaped_like(type_: Any, scalar: Any) -> Any:
    return ir.VectorType(scalar, type_.count) if isinstance(type_, ir.VectorType) else scalar


def stored_type(type_: Any) -> Any:
    """In memory an i1 takes a byte, as in NumPy."""
    return shaped_like(type_, BYTE) if scalar_of(type_) == BIT else type_


def constant(type_: Any, number: float) -> Value:
    """`number`, in every lane if `type_` is a vector."""
    if not isinstance(type_, ir.VectorType):
        return ir.Constant(type_, number)
    return ir.Constant(type_, [ir.Constant(type_.element, number)] * type_.count)


class Shorthand(ir.FormattedConstant):
    """A vector constant in one word, such as `poison`. llvmlite would write out every lane."""

    def __init__(self, type_: Any, text: str) -> None:
        self.type, self.constant = type_, text


class _Freeze(ir.Instruction):
    """llvmlite lacks this instruction."""

    def descr(self, buf: list[str]) -> None:
        buf.append(f"freeze {self.type} {self.operands[0].get_reference()}\n")


def frozen(builder: Any, value: Value) -> Value:
    """LLVM may take an undefined value for another number at each use, but not a frozen one."""
    if isinstance(value, ir.Constant):
        return value
    builder._insert(instruction := _Freeze(builder.block, value.type, "freeze", [value]))
    return instruction


def call_external(builder: Any, name: str, result: Any, *arguments: Value) -> Value:
    """Call an intrinsic, or a function of the C library."""
    if (function := builder.module.globals.get(name)) is None:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def type_suffix(type_: Any) -> str:
    """How an intrinsic's name spells a type, such as `v16f32`."""
    lanes = f"v{type_.count}" if isinstance(type_, ir.VectorType) else ""
    return lanes + scalar_of(type_).intrinsic_name
