"""Moving a vector of an odd length in one instruction. Left to itself, LLVM moves it in pieces."""

from typing import Any

from llvmlite import ir

from convopt.runtime.native.types import BIT, INT32, Value, call_external, type_suffix
from convopt.target import Target


def wants_mask(type_: Any, target: Target) -> bool:
    is_odd = isinstance(type_, ir.VectorType) and type_.count.bit_count() > 1
    return is_odd and type_.element != BIT and {"avx512bw", "avx512vl"} <= target.features


def _whole(type_: Any) -> Any:
    return ir.VectorType(type_.element, 1 << type_.count.bit_length())


def _mask(type_: Any) -> Value:
    count = _whole(type_).count
    return ir.Constant(ir.VectorType(BIT, count), [lane < type_.count for lane in range(count)])


def _resized(builder: Any, value: Value, count: int) -> Value:
    lanes = [min(lane, value.type.count) for lane in range(count)]
    anything, picked = ir.Constant(value.type, ir.Undefined), ir.VectorType(INT32, count)
    return builder.shuffle_vector(value, anything, ir.Constant(picked, lanes))


def masked_load(builder: Any, address: Value, type_: Any) -> Value:
    whole = _whole(type_)
    name, others = f"llvm.masked.load.{type_suffix(whole)}.p0", ir.Constant(whole, None)
    loaded = call_external(builder, name, whole, address, INT32(1), _mask(type_), others)
    return _resized(builder, loaded, type_.count)


def masked_store(builder: Any, value: Value, address: Value) -> None:
    whole = _resized(builder, value, _whole(value.type).count)
    name = f"llvm.masked.store.{type_suffix(whole.type)}.p0"
    call_external(builder, name, ir.VoidType(), whole, address, INT32(1), _mask(value.type))
