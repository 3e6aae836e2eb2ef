"""Memrefs that are views of other memrefs."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, SSAValue

from convopt.dialects.index import Index, Interval, delinearize, linearize
from convopt.dialects.types import element_of, row_major_strides, shape_of
from convopt.errors import Error

ViewOp = memref.SubviewOp | memref.CastOp | memref.CollapseShapeOp | memref.ExpandShapeOp


def is_static(value: SSAValue) -> bool:
    """Whether a memref's type gives its shape and strides."""
    return _static_strides(value) is not None


def _static_strides(value: SSAValue) -> tuple[int, ...] | None:
    type_ = value.type
    if not isinstance(type_, MemRefType) or DYNAMIC_INDEX in (shape := shape_of(type_)):
        return None
    if isinstance(type_.layout, NoneAttr):
        return row_major_strides(shape)
    strides = type_.get_strides()
    return None if strides is None or None in strides else cast(tuple[int, ...], tuple(strides))


def strides_of(value: SSAValue) -> tuple[int, ...]:
    if (strides := _static_strides(value)) is None:
        raise Error(f"{value.type} cannot be executed: it needs a static shape and static strides")
    return strides


def has_dense_rows(value: SSAValue) -> bool:
    """Whether neighbours along a memref's last axis are known to be neighbours in memory."""
    return is_static(value) and strides_of(value)[-1:] == (1,)


def known_extent(value: SSAValue, axis: int) -> int | SSAValue | None:
    """The extent of an axis, if the memref's type or the op that makes it says what it is."""
    shape, op = shape_of(value), value.owner
    if shape[axis] != DYNAMIC_INDEX:
        return shape[axis]
    nth = shape[:axis].count(DYNAMIC_INDEX)
    if isinstance(op, memref.AllocOp | memref.AllocaOp):
        return op.dynamic_sizes[nth]
    if isinstance(op, memref.SubviewOp) and len(op.sizes) == shape.count(DYNAMIC_INDEX):
        return op.sizes[nth]
    if isinstance(op, memref.CastOp) and len(shape_of(op.source)) == len(shape):
        return known_extent(op.source, axis)
    return None


def span_of(value: SSAValue, sizes: Sequence[int] | None = None) -> int:
    """The elements from the first to the last of a memref, or of a box of those `sizes` in it."""
    sizes = shape_of(value) if sizes is None else sizes
    reach = sum((size - 1) * stride for size, stride in zip(sizes, strides_of(value)))
    return reach + 1 if all(sizes) else 0


def offset_of(value: SSAValue, subscripts: Sequence[Index]) -> Index:
    """How many elements lie between the first element of a memref and this one."""
    return sum((index * stride for index, stride in zip(subscripts, strides_of(value))), Index())


def source_subscripts(view: Operation, subscripts: Sequence[Index]) -> list[Index] | None:
    """Where an element of a view is in the view's source. None if that is not affine."""
    source, result = shape_of(view.operands[0]), shape_of(view.results[0])
    if isinstance(view, memref.SubviewOp):
        return _subview_subscripts(view, subscripts)
    if isinstance(view, memref.CastOp):
        return list(subscripts) if len(source) == len(result) else None
    if not isinstance(view, memref.CollapseShapeOp | memref.ExpandShapeOp):
        return None
    if DYNAMIC_INDEX in source + result:
        return None
    groups = [[axis.value.data for axis in group] for group in view.reassociation]
    if isinstance(view, memref.ExpandShapeOp):
        return [linearize([subscripts[a] for a in g], [result[a] for a in g]) for g in groups]
    split = [
        delinearize(i, [source[a] for a in g]) for i, g in zip(subscripts, groups, strict=True)
    ]
    return [index for indices in split for index in indices] or [Index()] * len(source)


def _subview_subscripts(view: memref.SubviewOp, subscripts: Sequence[Index]) -> list[Index] | None:
    if view.strides:
        return None
    offsets = get_dynamic_index_list(view.static_offsets.get_values(), view.offsets, DYNAMIC_INDEX)
    remaining = list(zip(subscripts, shape_of(view.result)))
    found: list[Index] = []
    for offset, size, step in zip(
        offsets, view.static_sizes.get_values(), view.static_strides.get_values(), strict=True
    ):
        # The view may leave out dimensions of size one.
        kept = remaining and remaining[0][1] == size
        if not kept and size != 1:
            raise Error(f"the sizes do not match the result, {view.result.type}", view)
        found.append(Index.of(offset) + (remaining.pop(0)[0] * step if kept else 0))
    if remaining or len(found) != len(shape_of(view.source)):
        raise Error(f"the sizes do not match {view.source.type} and {view.result.type}", view)
    return found


def _verify_ranks(view: Operation) -> None:
    ranks = len(shape_of(view.operands[0])), len(shape_of(view.results[0]))
    if isinstance(view, memref.SubviewOp):
        lists = view.static_offsets, view.static_sizes, view.static_strides
        if any(len(numbers) != ranks[0] for numbers in lists):
            raise Error(f"'{view.name}' needs an offset, a size and a stride for each dimension")
    elif isinstance(view, memref.CollapseShapeOp | memref.ExpandShapeOp):
        narrow, wide = ranks if isinstance(view, memref.ExpandShapeOp) else ranks[::-1]
        axes = [axis.value.data for group in view.reassociation for axis in group]
        if len(view.reassociation) != narrow or (narrow and axes != list(range(wide))):
            raise Error(f"'{view.name}' must put {wide} dimensions into {narrow} groups, in order")


def verify_view(view: Operation) -> None:
    """Back ends address a view by the strides in its type, which xDSL does not check."""
    source, result = view.operands[0], view.results[0]
    _verify_ranks(view)
    if not (is_static(source) and is_static(result)):
        return
    shape = shape_of(result)
    if element_of(source) != element_of(result) or (
        isinstance(view, memref.CastOp) and shape != shape_of(source)
    ):
        raise Error(f"{result.type} is not a view of {source.type}", view)
    extents = {f"d{axis}": extent for axis, extent in enumerate(shape)}
    subscripts = source_subscripts(view, [Index.of(name) for name in extents])
    if subscripts is None:
        return
    offset = offset_of(source, subscripts).simplify(
        lambda v: Interval(0, extents[v] - 1) if v in extents else Interval()
    )
    for (name, extent), stride in zip(extents.items(), strides_of(result)):
        if extent > 1 and offset.slope(name) != stride:
            raise Error(f"the strides of {result.type} are not those of this view", view)
