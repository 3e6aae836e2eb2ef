"""`vector.transfer_read` and `transfer_write`, as loads and stores.

A transfer moves lanes along any one axis, and leaves out those that a mask turns off or that lie
beyond the end of the axis. Where all lanes are adjacent and inside, one vector is moved:

    if i + 8 <= extent:
        v = A[i:+8]
    else:
        v = splat(padding)
        for lane in 0..min(8, extent - i):
            v[lane] = A[i + lane]
"""

from collections.abc import Callable
from typing import Any

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, VectorType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr

from convopt.dialects.affine import INDEX
from convopt.dialects.types import element_of, is_memref, lanes_of, shape_of
from convopt.dialects.views import has_dense_rows
from convopt.errors import Error
from convopt.frontend.loops.writer import Expansion, Values, Writer

Transfer = vector.TransferReadOp | vector.TransferWriteOp


def _require_one_dimension(value: SSAValue) -> None:
    if len(shape_of(value)) != 1:
        raise Error(f"vectors must have one dimension, which {value.type} has not")


def _transfer(w: Writer, op: Transfer) -> Values:
    is_read = isinstance(op, vector.TransferReadOp)
    moved: Any = op.result if is_read else op.vector
    _require_one_dimension(moved)
    if not is_memref(op.source) or element_of(op.source) != element_of(moved):
        raise Error(f"it needs a memref of {element_of(moved)}, not a {op.source.type}")
    (along,) = op.permutation_map.data.results
    if not isinstance(along, AffineDimExpr):
        return [w.emit(vector.BroadcastOp(w.load(op.source, op.indices), moved.type))]
    axis, lanes = along.position, lanes_of(moved)
    is_inside = bool(op.in_bounds.data[0].value.data)
    room = w.compute(arith.SubiOp, w.extent(op.source, axis), op.indices[axis])

    def at_once(w: Writer) -> Values:
        if is_read:
            return [w.emit(vector.LoadOp(op.source, op.indices, moved.type))]
        w.add(vector.StoreOp(moved, op.source, op.indices))
        return []

    def by_lane(w: Writer) -> Values:
        count = lanes if is_inside else w.compute(arith.MinSIOp, lanes, room)
        inits = (
            [w.emit(vector.BroadcastOp(op.padding, moved.type))]
            if isinstance(op, vector.TransferReadOp)
            else []
        )
        body, (lane, *carried), results = w.loop("lane", 0, count, 1, inits)
        place = list(op.indices)
        place[axis] = body.compute(arith.AddiOp, place[axis], lane)

        def move(w: Writer) -> Values:
            if is_read:
                return [w.emit(vector.InsertOp(w.load(op.source, place), carried[0], [lane]))]
            w.store(_lane(w, moved, lane), op.source, place)
            return []

        if op.mask is None:
            body.give(*move(body))
        else:
            body.give(*_either(body, _lane(body, op.mask, lane), op, move, lambda _: carried))
        return results

    if op.mask is not None or axis != len(op.indices) - 1 or not has_dense_rows(op.source):
        return by_lane(w)
    return (
        at_once(w) if is_inside else _either(w, w.compare(room, "sge", lanes), op, at_once, by_lane)
    )


def _lane(w: Writer, value: SSAValue, lane: SSAValue) -> SSAValue:
    return w.emit(vector.ExtractOp(value, [lane], element_of(value)))


def _either(
    w: Writer, condition: SSAValue, op: Transfer, *ways: Callable[[Writer], Values]
) -> Values:
    *branches, results = w.branch(condition, op.result_types)
    for branch, way in zip(branches, ways):
        branch.give(*way(branch))
    return results


def _create_mask(w: Writer, op: vector.CreateMaskOp) -> Values:
    _require_one_dimension(mask := op.results[0])
    type_ = VectorType(INDEX, shape_of(mask))
    numbers = DenseIntOrFPElementsAttr.from_list(type_, list(range(lanes_of(mask))))
    sides = w.emit(arith.ConstantOp(numbers)), w.emit(vector.BroadcastOp(op.operands[0], type_))
    is_on = w.compare(sides[0], "slt", sides[1])
    is_on._type = mask.type  # xDSL gives every comparison a scalar result.
    return [is_on]


EXPANSIONS: dict[str, Expansion] = {
    "vector.create_mask": _create_mask,
    "vector.transfer_read": _transfer,
    "vector.transfer_write": _transfer,
}
