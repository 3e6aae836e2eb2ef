"""`linalg.softmax`, `pack` and `unpack`, and `arith` and `math` ops on whole tensors."""

from collections.abc import Callable
from typing import Any

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, f16, f32
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_number
from convopt.dialects.conv import ReduceOp
from convopt.dialects.conv.scalar import softmax_exp
from convopt.dialects.conv.stages import Read
from convopt.dialects.linalg import PackingOp, PackOp, SoftmaxOp
from convopt.dialects.tensor import listed
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.elementwise import compute
from convopt.frontend.linalg.moves import loops_over, whole, window
from convopt.frontend.linalg.nest import NoStage
from convopt.frontend.linalg.tensor_ops import known
from convopt.multiples import ceil_div
from convopt.sizes import agree


def convert_arithmetic(builder: Builder, op: Operation) -> SSAValue:
    shapes = [shape_of(value) for value in op.operands if isinstance(value.type, TensorType)]
    are_alike = (len(s) == len(shapes[0]) and all(map(agree, s, shapes[0])) for s in shapes)
    if not shapes or not all(are_alike) or len(op.results) != 1:
        raise Error("it must have one result, and tensors of one shape")
    loops, types = loops_over(shapes.pop()), [element_of(op.results[0])]
    reads = [whole(value, loops if shape_of(value) else {}) for value in op.operands]

    def on_elements(*elements: SSAValue) -> Operation:
        return op.create(operands=elements, result_types=types, properties=dict(op.properties))

    return compute(builder, reads, loops, on_elements)


def _softmax(builder: Builder, op: SoftmaxOp) -> SSAValue:
    loops = loops_over(shape_of(op.source))
    others = {x: n for axis, (x, n) in enumerate(loops.items()) if axis != op.dimension.value.data}
    along = {x: n for x, n in loops.items() if x not in others}

    def each(make: Callable[..., Operation], *reads: Read) -> Read:
        return whole(compute(builder, reads, loops, make), loops)

    def reduced(kind: str, read: Read) -> Read:
        return whole(builder.insert(ReduceOp.get(read, others, along, kind)).result, others)

    x, is_half = whole(op.source, loops), element_of(op.source) == f16
    x = each(lambda half: arith.ExtFOp(half, f32), x) if is_half else x
    powers = each(softmax_exp, each(arith.SubfOp, x, reduced("max", x)))
    shares = each(arith.DivfOp, powers, reduced("add", powers))
    return (each(lambda wide: arith.TruncFOp(wide, f16), shares) if is_half else shares).tensor


def _tiles_of(op: Any) -> dict[int, int]:
    """The size of the tiles along each plain dimension that has them, in their packed order."""
    sizes = known(listed(op.static_inner_tiles, op.inner_tiles))
    tiles = dict(zip(op.inner_dims_pos.get_values(), sizes))
    if min(sizes, default=1) < 1:
        raise Error(f"its tiles must have positive sizes, not {sizes}")
    plain, packed = op.plain_and_packed
    needed = [ceil_div(shape_of(plain)[axis], tiles.get(axis, 1)) for axis in op.outer_order]
    found = list(shape_of(packed))
    if found[len(needed) :] != sizes or any(a < b for a, b in zip(found, needed)):
        raise Error(f"{packed.type} does not hold {plain.type} in tiles of {sizes}")
    return tiles


def _pack(builder: Builder, op: PackOp) -> SSAValue:
    tiles, loops = _tiles_of(op), loops_over(shape_of(op.dest))
    if (fill := constant_number(op.padding_value) if op.padding_value else 0) is None:
        raise NoStage
    return window(builder, Read(op.source, op.plain_subscripts(tiles)), loops, fill)


def _unpack(builder: Builder, op: PackingOp) -> SSAValue:
    source, dest = op.operands[:2]
    subscripts = op.packed_subscripts(_tiles_of(op))
    return window(builder, Read(source, subscripts), loops_over(shape_of(dest)))


CONVERTERS: dict[str, Callable[[Builder, Any], SSAValue]] = {
    "linalg.pack": _pack,
    "linalg.softmax": _softmax,
    "linalg.unpack": _unpack,
}
