"""Making loads and stores, and pointing them at another buffer."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import DenseArrayBase, VectorType, i64
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store, direct_users
from convopt.analysis.nesting import users
from convopt.analysis.ranges import is_affine, resolve, simplified
from convopt.dialects import affine
from convopt.dialects.affine import INDEX, ForOp
from convopt.dialects.constants import number_op
from convopt.dialects.index import Division, Index, SemiAffine, variables_of
from convopt.dialects.memref import allocate
from convopt.dialects.names import name_of
from convopt.dialects.nominal import is_size
from convopt.dialects.types import element_of, is_vector, lanes_of, shape_of
from convopt.dialects.views import ViewOp, known_extent, source_subscripts
from convopt.errors import Error
from convopt.ir.editing import (
    Namer,
    drop_deallocation,
    emit,
    erase,
    insert_before,
    nest,
    replace,
)


def load_at(
    before: Operation, view: SSAValue, subscripts: Sequence[Index], lanes: int | None = None
) -> SSAValue:
    """An affine load, or a plain one if a subscript depends on data."""
    if is_affine(*subscripts):
        return emit(before, affine.load(view, subscripts, lanes))
    values = [_compute(before, index) for index in subscripts]
    if lanes is None:
        return emit(before, memref.LoadOp.get(view, values))
    return emit(before, vector.LoadOp(view, values, VectorType(element_of(view), [lanes])))


def shuffled(before: Operation, first: SSAValue, second: SSAValue, mask: Sequence[int]) -> SSAValue:
    lanes, result = DenseArrayBase.from_list(i64, mask), VectorType(element_of(first), [len(mask)])
    return emit(before, vector.ShuffleOp(first, second, lanes, result_type=result))


def load_strided(
    before: Operation, view: SSAValue, subscripts: Sequence[Index], lanes: int, stride: int
) -> SSAValue:
    """Every `stride`th element, picked from whole vectors that end with the last of them."""
    *leading, first = subscripts
    picked, places = load_at(before, view, subscripts, lanes), range(0, lanes * stride, stride)
    held = [place if place < lanes else 0 for place in places]
    for start in range(lanes, places[-1] + 1, lanes):
        start = min(start, places[-1] + 1 - lanes)
        more = load_at(before, view, [*leading, first + start], lanes)
        mask = [lanes + p - start if 0 <= p - start < lanes else h for p, h in zip(places, held)]
        picked, held = shuffled(before, picked, more, mask), list(range(lanes))
    return picked


def store_at(
    before: Operation, value: SSAValue, view: SSAValue, subscripts: Sequence[Index]
) -> None:
    if is_affine(*subscripts):
        return insert_before(before, affine.store(value, view, subscripts))
    values = [_compute(before, index) for index in subscripts]
    kind = vector.StoreOp if is_vector(value) else memref.StoreOp
    insert_before(before, kind.build(operands=[value, view, values]))


def _compute(before: Operation, index: Index) -> SSAValue:
    """`index` as an SSA value. What MLIR allows in no affine map is done in `arith`."""

    def apply(kind: Callable[..., Operation], value: SSAValue, number: int) -> SSAValue:
        return emit(before, kind(value, emit(before, number_op(number, INDEX))))

    if isinstance(term := index.single_term, SSAValue):
        return term
    if is_affine(index):
        return emit(before, affine.ApplyOp.get(index))
    if isinstance(term, SemiAffine):
        raise Error("a size cannot multiply or divide an index that depends on the data", before)
    if isinstance(term, Division):
        dividend = _compute(before, term.dividend)
        quotient = apply(arith.FloorDivSIOp, dividend, term.divisor)
        if not term.remainder:
            return quotient
        return emit(before, arith.SubiOp(dividend, apply(arith.MuliOp, quotient, term.divisor)))
    term, factor = next(item for item in index.terms.items() if not is_affine(Index.of(item[0])))
    part, rest = _compute(before, Index.of(term)), index - Index.of(term) * factor
    part = part if factor == 1 else apply(arith.MuliOp, part, factor)
    return part if rest == 0 else emit(before, arith.AddiOp(part, _compute(before, rest)))


def subscripts_of(op: Operation) -> list[Index]:
    """The subscripts of a load, a store or a prefetch."""
    if isinstance(op, affine.AccessOp):
        return list(map(resolve, op.get_indices()))
    return [resolve(value) for value in op.operands[1 if op.results else 2 :]]


def retarget(op: Operation, view: SSAValue, subscripts: Sequence[Index]) -> None:
    """Make a load, a store or a prefetch use another element. It may be replaced by a new op."""
    if isinstance(op, affine.AccessOp) and is_affine(*subscripts):
        return op.retarget(view, subscripts)
    if op.results:
        lanes = lanes_of(op.results[0]) if is_vector(op.results[0]) else None
        return replace(op, [load_at(op, view, subscripts, lanes)])
    if access := as_load_or_store(op):
        store_at(op, access.value, view, subscripts)
    erase(op)


def element_users(buffer: SSAValue, within: Operation | None, purpose: str) -> list[Operation]:
    """The loads, stores and prefetches of `buffer`, once views and copies are rewritten as such.

    Refuses if anything else uses it, such as a call.
    """
    _use_directly(buffer, within)
    using = direct_users(buffer, within)
    if other := next((op for op in using if not _names_element(op, buffer)), None):
        raise Error(
            f"cannot {purpose} %{name_of(buffer)}: '{other.name}' uses it, and is no load or store",
            other,
        )
    return using


def _names_element(op: Operation, buffer: SSAValue) -> bool:
    access = as_load_or_store(op)
    return access.view is buffer if access else isinstance(op, affine.PrefetchOp)


def _use_directly(buffer: SSAValue, within: Operation | None) -> None:
    for view in (op for op in users(buffer) if isinstance(op, ViewOp)):
        result = view.results[0]
        _use_directly(result, within)
        for op in direct_users(result, within):
            if _names_element(op, result) and (found := _in_source(op, view)) is not None:
                retarget(op, buffer, found)
        if result.first_use is None:
            erase(view)
    for op in direct_users(buffer, within):
        if isinstance(op, memref.CopyOp) and min(shape_of(op.source), default=0) >= 0:
            _copy_by_element(op)


def _in_source(op: Operation, view: Operation) -> list[Index] | None:
    """The subscripts of `op` in the source of `view`. A vector must stay along the last axis."""
    subscripts = subscripts_of(op)
    if (access := as_load_or_store(op)) and is_vector(access.value):
        lanes = source_subscripts(view, [*subscripts[:-1], subscripts[-1] + Index.of("lane")])
        slopes = [index.slope("lane") for index in lanes or ()]
        if slopes != [0] * (len(slopes) - 1) + [1]:
            return None
    found = source_subscripts(view, subscripts)
    return found and list(map(simplified, found))


def _copy_by_element(copy: memref.CopyOp) -> None:
    fresh, name = Namer(copy), name_of(copy.destination)
    loops = [
        ForOp.get(fresh(f"{name}_copy{axis}"), [0], [extent])
        for axis, extent in enumerate(shape_of(copy.source))
    ]
    end, at = nest(loops, copy), [Index.of(loop.iv) for loop in loops]
    store_at(end, load_at(end, copy.source, at), copy.destination, at)
    erase(copy)


def has_fixed_sizes(allocation: Operation) -> bool:
    """Whether each `?` of it, if it has any, is made of the symbolic sizes of a kernel."""
    return all(map(is_size, variables_of(map(resolve, allocation.operands))))


def reallocate(
    buffer: SSAValue,
    shape: Sequence[int],
    before: Operation,
    move: Callable[[list[Index]], Sequence[Index]],
    purpose: str,
) -> SSAValue:
    """Replace an allocation by scratch of another shape, in another place. A `?` stays as long."""
    allocation = buffer.owner
    assert isinstance(allocation, Operation)
    if allocation.operands and not has_fixed_sizes(allocation):
        raise Error(f"cannot {purpose} %{name_of(buffer)}: its size is not static", allocation)
    sizes: Any = [known_extent(buffer, axis) for axis, extent in enumerate(shape) if extent < 0]
    new = emit(before, allocate(name_of(buffer), shape, element_of(buffer), True, sizes))
    for op in element_users(buffer, None, purpose):
        retarget(op, new, move(subscripts_of(op)))
    drop_deallocation(buffer)
    erase(allocation)
    return new
