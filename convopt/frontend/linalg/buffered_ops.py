"""The ops on tensors that have no loops of their own, as views and as copies between buffers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import Any

from xdsl.dialects import arith, math, tensor
from xdsl.dialects.builtin import f16, f32
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.dialects.constants import number_op
from convopt.dialects.conv.scalar import combine, conversions, identity_of
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.linalg import (
    PackingOp,
    PackOp,
    SoftmaxOp,
    numbered_loops,
)
from convopt.dialects.tensor import listed, sizes_of
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.bufferization import Bufferizer, Translation, is_tensor, positive
from convopt.frontend.linalg.buffers import Size, View, fixed, size_of


def _extract_slice(loops: Bufferizer, op: tensor.ExtractSliceOp) -> View:
    return loops.slice(op, loops.views[op.source], op.result)


def _insert_slice(loops: Bufferizer, op: tensor.InsertSliceOp) -> View:
    if loops.slice(op, loops.views[op.dest], op.source) == loops.views[op.source]:
        return loops.views[op.dest]  # The slice was updated in place.
    dest = loops.writable(op, 1)
    loops.copy(loops.views[op.source], loops.slice(op, dest, op.source))
    return dest


def _extract(loops: Bufferizer, op: tensor.ExtractOp) -> SSAValue:
    return loops.load(loops.views[op.tensor], list(map(loops.index, op.indices)))


def _insert(loops: Bufferizer, op: tensor.InsertOp) -> View:
    dest = loops.writable(op, 1)
    loops.store(loops.scalars[op.scalar], dest, list(map(loops.index, op.indices)))
    return dest


def _dim(loops: Bufferizer, op: tensor.DimOp) -> SSAValue:
    axis, sizes = loops.index(op.index), loops.views[op.source].sizes
    if not axis.is_constant or not 0 <= axis.constant < len(sizes):
        raise Error(f"'{op.name}' needs a constant that is a dimension of its tensor", op)
    return loops.value_of(*sizes[axis.constant])


def _empty(loops: Bufferizer, op: Operation) -> View:
    if copied := list(filter(is_tensor, op.operands)):  # `bufferization.alloc_tensor` may have one.
        return loops.views[copied[0]]
    return loops.uniform(
        loops.sizes(sizes_of(op)), loops.add(number_op(0, element_of(op.results[0])))
    )


def _splat(loops: Bufferizer, op: tensor.SplatOp) -> View:
    return loops.uniform(loops.sizes(sizes_of(op)), loops.scalars[op.input])


def _from_elements(loops: Bufferizer, op: tensor.FromElementsOp) -> View:
    view = loops.new(loops.sizes(shape := shape_of(op.result)), element_of(op.result))
    for number, element in enumerate(op.elements):
        loops.store(loops.scalars[element], view, delinearize(Index(number), shape))
    return view


def _generated(loops: Bufferizer, op: Operation, sizes: Sequence[Size]) -> View:
    def element_at(place: Sequence[Index]) -> SSAValue:
        end = loops.run(op.regions[0].block, list(map(loops.value_of, place)))
        return loops.scalars[end.operands[0]]

    return loops.fill(loops.new(sizes, element_of(op.results[0])), element_at)


def _generate(loops: Bufferizer, op: Operation) -> View:
    return _generated(loops, op, loops.sizes(sizes_of(op)))


def _placed(loops: Bufferizer, source: View, whole: View, corner: Sequence[Index]) -> None:
    place = [Index.of(name) + at for name, at in zip(numbered_loops(len(corner)), corner)]
    loops.copy(source, View(whole.buffer, whole.at(place), source.sizes))


def _pad(loops: Bufferizer, op: tensor.PadOp) -> View:
    source = loops.views[op.source]
    before, after = (
        list(map(loops.index, listed(*side)))
        for side in ((op.static_low, op.low), (op.static_high, op.high))
    )
    sums = [
        tuple(bound for n in size for bound in size_of(n + a + b))
        for size, a, b in zip(source.sizes, before, after)
    ]
    sizes = _as_stated(sums, op.result)
    _placed(loops, source, padded := _generated(loops, op, sizes), before)
    return padded


def _concat(loops: Bufferizer, op: tensor.ConcatOp) -> View:
    axis, pieces = op.dim.value.data, [loops.views[piece] for piece in op.operands]
    starts = list(accumulate((_fixed(piece.sizes[axis], op) for piece in pieces), initial=0))
    sizes = [(Index(starts[-1]),) if a == axis else size for a, size in enumerate(pieces[0].sizes)]
    whole = loops.new(sizes, element_of(op.result))
    for piece, start in zip(pieces, starts):
        _placed(loops, piece, whole, [Index(start * (a == axis)) for a in range(len(sizes))])
    return whole


def _cast(loops: Bufferizer, op: tensor.CastOp) -> View:
    view = loops.views[op.source]
    return replace(view, sizes=_as_stated(view.sizes, op.dest))


def _expand_shape(loops: Bufferizer, op: tensor.ExpandShapeOp) -> View:
    sizes, view = (
        loops.sizes(listed(op.static_output_shape, op.dynamic_output_shape)),
        loops.views[op.src],
    )
    place = [
        linearize([Index.of(f"d{axis}") for axis in group], _radices(sizes, group, op))
        for group in _groups(op)
    ]
    return View(view.buffer, view.at(place), sizes)


def _collapse_shape(loops: Bufferizer, op: tensor.CollapseShapeOp) -> View:
    view, sizes = loops.views[op.src], list[Size]()
    place = [Index()] * len(view.sizes)
    for axis, group in enumerate(_groups(op)):
        group = [a for a in group if fixed(view.sizes[a]) != 1] or group[:1]
        radices = _radices(view.sizes, group, op)
        for member, index in zip(group, delinearize(Index.of(f"d{axis}"), radices)):
            place[member] = index
        sizes.append(tuple(bound * prod(radices[1:]) for bound in view.sizes[group[0]]))
    return View(view.buffer, view.at(place), tuple(sizes))


def _tiles(loops: Bufferizer, op: Any) -> dict[int, int]:
    sizes = listed(op.static_inner_tiles, op.inner_tiles)
    return dict(zip(op.inner_dims_pos.get_values(), (positive(loops.index(n)) for n in sizes)))


def _pack(loops: Bufferizer, op: PackOp) -> View:
    """A view of the source, or of a copy that is padded to whole tiles."""
    tiles, source, sizes = _tiles(loops, op), loops.views[op.source], loops.views[op.dest].sizes
    if op.padding_value:
        counts = sorted(zip(op.outer_order, sizes))
        whole = [tuple(n * tiles.get(axis, 1) for n in count) for axis, count in counts]
        padded = loops.duplicate(loops.uniform(whole, loops.scalars[op.padding_value]))
        _placed(loops, source, padded, [Index()] * len(whole))
        source = padded
    return View(source.buffer, source.at(op.plain_subscripts(tiles)), sizes)


def _unpack(loops: Bufferizer, op: PackingOp) -> View:
    source, dest = (loops.views[operand] for operand in op.operands[:2])
    return View(source.buffer, source.at(op.packed_subscripts(_tiles(loops, op))), dest.sizes)


def _softmax(loops: Bufferizer, op: SoftmaxOp) -> View:
    source, axis, element = loops.views[op.source], op.dimension.value.data, element_of(op.source)
    result, wide = loops.new(source.sizes, element), f32 if element == f16 else element

    def converted(value: SSAValue, to: Attribute) -> SSAValue:
        return [value, *map(loops.add, conversions(value, to))][-1]

    with loops.each([*source.sizes[:axis], *source.sizes[axis + 1 :]]) as outer:

        @contextmanager
        def line() -> Iterator[tuple[list[Index], SSAValue]]:
            with loops.loops({"along": source.sizes[axis]}) as counter:
                place = [*outer[:axis], *counter, *outer[axis:]]
                yield place, converted(loops.load(source, place), wide)

        def reduced(kind: str, term: Callable[[SSAValue], SSAValue]) -> SSAValue:
            total = loops.uniform([], loops.add(number_op(identity_of(kind, wide), wide)))
            with line() as (_, x):
                loops.store(loops.add(combine(kind, loops.load(total, []), term(x))), total, [])
            return loops.load(total, [])

        def power(x: SSAValue) -> SSAValue:
            return loops.add(math.ExpOp(loops.add(arith.SubfOp(x, peak))))

        peak = reduced("max", lambda x: x)
        total = reduced("add", power)
        with line() as (place, x):
            loops.store(converted(loops.add(arith.DivfOp(power(x), total)), element), result, place)
    return result


def _as_stated(sizes: Sequence[Size], result: SSAValue) -> tuple[Size, ...]:
    """A padded last tile has a static type, though its size is a sum that varies in its terms."""
    pairs = list(zip(sizes, shape_of(result), strict=True))
    if any(stated >= 0 and fixed(size) not in (None, stated) for size, stated in pairs):
        found = "x".join("?" if fixed(size) is None else str(fixed(size)) for size in sizes)
        raise Error(f"it gives the shape {found}, not a {result.type}")
    return tuple(size if stated < 0 else (Index(stated),) for size, stated in pairs)


def _groups(op: tensor.ExpandShapeOp | tensor.CollapseShapeOp) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


def _radices(sizes: Sequence[Size], group: Sequence[int], op: Operation) -> list[int]:
    """The sizes of the dimensions that merge. No subscript depends on that of the first."""
    return [2, *(_fixed(sizes[axis], op) or 1 for axis in group[1:])]


def _fixed(size: Size, op: Operation) -> int:
    if (number := fixed(size)) is None:
        raise Error(f"'{op.name}' needs sizes that are the same in every iteration", op)
    return number


TRANSLATIONS: dict[str, Translation] = {
    "bufferization.alloc_tensor": _empty,
    "bufferization.materialize_in_destination": lambda loops, op: loops.views[op.operands[0]],
    "linalg.pack": _pack,
    "linalg.softmax": _softmax,
    "linalg.unpack": _unpack,
    "tensor.cast": _cast,
    "tensor.collapse_shape": _collapse_shape,
    "tensor.concat": _concat,
    "tensor.dim": _dim,
    "tensor.empty": _empty,
    "tensor.expand_shape": _expand_shape,
    "tensor.extract": _extract,
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generate,
    "tensor.insert": _insert,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.splat": _splat,
}
