"""`conv.dot` as the target's dot-product instruction, or as narrower products where it has none."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from convopt.dialects.conv import DotOp
from convopt.dialects.types import element_bytes, lanes_of
from convopt.runtime.native.types import INT32, Value, call_external, constant
from convopt.target import Target
from convopt.target.dot_products import DotProduct, dot_products


def emit_dot(builder: Any, op: DotOp, values: Sequence[Value], target: Target) -> Value:
    """Each group is handled as the i32 that its elements fill."""
    lanes = lanes_of(op.total)
    *factors, total = (
        builder.bitcast(value, ir.VectorType(INT32, _bits(value.type) // 32)) for value in values
    )
    sides = [
        (_pick(builder, words, [lane % words.type.count for lane in range(lanes)]), is_unsigned)
        for words, is_unsigned in zip(factors, op.unsigned)
    ]
    # The instructions take an unsigned factor first, and a repeated one last.
    if factors[0].type.count < factors[1].type.count:
        sides.reverse()
    sides.sort(key=lambda side: not side[1])
    result = _dot(builder, dot_products(target), 8 * element_bytes(op.lhs), sides, total)
    return builder.bitcast(result, values[2].type)


def _bits(type_: Any) -> int:
    return type_.count * type_.element.width if isinstance(type_, ir.VectorType) else type_.width


def _pick(builder: Any, vector: Value, lanes: Sequence[int], other: Value = None) -> Value:
    if list(lanes) == list(range(vector.type.count)):
        return vector
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if other is None else other, mask)


def _dot(
    builder: Any,
    available: Sequence[DotProduct],
    bits: int,
    sides: Sequence[tuple[Value, bool]],
    total: Value,
) -> Value:
    (lhs, lhs_unsigned), (rhs, rhs_unsigned) = sides
    if bits == 32:
        return builder.add(total, builder.mul(lhs, rhs))
    kind = bits // 8, (lhs_unsigned, rhs_unsigned)
    if fitting := [d for d in available if (d.element_bytes, d.unsigned) == kind]:
        wide_enough = [d for d in fitting if d.lanes >= total.type.count]
        chosen = min(wide_enough, key=lambda d: d.lanes, default=fitting[0])
        return _in_pieces(builder, chosen, lhs, rhs, total)
    # The even elements and the odd ones, each extended in place to twice its width.
    wide = ir.VectorType(ir.IntType(2 * bits), total.type.count * 16 // bits)
    shift = constant(wide, bits)
    for is_even in (True, False):
        halves = []
        for words, is_unsigned in sides:
            pairs = builder.bitcast(words, wide)
            high = builder.shl(pairs, shift) if is_even else pairs
            extended = (builder.lshr if is_unsigned else builder.ashr)(high, shift)
            halves.append((builder.bitcast(extended, total.type), False))
        total = _dot(builder, available, 2 * bits, halves, total)
    return total


def _in_pieces(builder: Any, dot: DotProduct, lhs: Value, rhs: Value, total: Value) -> Value:
    """For any number of lanes: a last piece is filled up with lanes that are dropped again."""
    count, result = total.type.count, total
    elements = ir.VectorType(ir.IntType(8 * dot.element_bytes), 4 * dot.lanes // dot.element_bytes)
    for start in range(0, count, dot.lanes):
        lanes = [min(lane, count - 1) for lane in range(start, start + dot.lanes)]
        factors = [builder.bitcast(_pick(builder, side, lanes), elements) for side in (lhs, rhs)]
        piece = _pick(builder, total, lanes)
        if dot.accumulates:
            piece = call_external(builder, dot.intrinsic, piece.type, piece, *factors)
        else:
            piece = builder.add(piece, call_external(builder, dot.intrinsic, piece.type, *factors))
        piece = _pick(builder, piece, [lane % dot.lanes for lane in range(count)])
        merged = [lane + count * (lane not in lanes) for lane in range(count)]
        result = _pick(builder, piece, merged, result)
    return result
