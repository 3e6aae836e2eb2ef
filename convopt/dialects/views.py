"""Memrefs that are views of other memrefs."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.dialects.index import Index, Interval, delinearize, linearize
from convopt.dialects.types import element_of, row_major_strides, shape_of
from convopt.errors import Error

ViewOp = memref.SubviewOp | memref.CastOp | memref.CollapseShapeOp | memref.ExpandShapeOp


def is_static(value: SSAValue | Attribute) -> bool:
    """Whether a memref's type gives its shape and strides."""
    strides = _stated_strides(value)
    return strides is not None and None not in strides and DYNAMIC_INDEX not in shape_of(value)


def is_dynamic(value: SSAValue | Attribute) -> bool:
    """Whether it is a memref whose shape or strides are known only when the program runs."""
    return isinstance(getattr(value, "_type", value), MemRefType) and not is_static(value)


def _stated_strides(value: SSAValue | Attribute) -> tuple[int | None, ...] | None:
    if not isinstance(type_ := getattr(value, "_type", value), MemRefType):
        return None
    if not isinstance(type_.layout, NoneAttr):
        return None if (strides := type_.get_strides()) is None else tuple(strides)
    if DYNAMIC_INDEX not in (shape := shape_of(type_)):
        return row_major_strides(shape)
    inner = (shape[axis + 1 :] for axis in range(len(shape)))
    return tuple(None if DYNAMIC_INDEX in extents else prod(extents) for extents in inner)


def stated_strides(value: SSAValue) -> tuple[int | None, ...]:
    """None for each stride that is known only when the program runs."""
    if (strides := _stated_strides(value)) is None:
        raise Error(f"{value.type} cannot be executed: it needs a rank, and strides for a layout")
    return strides


def strides_of(value: SSAValue) -> tuple[int, ...]:
    if None in (strides := stated_strides(value)):
        raise Error(f"the strides of {value.type} are not static")
    return cast(tuple[int, ...], strides)


def has_plain_layout(value: SSAValue) -> bool:
    """Whether a memref is surely row-major, and starts where its allocation does."""
    if not isinstance(type_ := value.type, MemRefType):
        return False
    is_dense = is_static(value) and strides_of(value) == row_major_strides(shape_of(value))
    return isinstance(type_.layout, NoneAttr) or (is_dense and type_.get_offset() == 0)


def may_be_row_major(value: SSAValue) -> bool:
    """Whether the strides that a memref's type states are right for any contiguous array."""
    shape = shape_of(value)
    plain = _stated_strides(MemRefType(element_of(value), shape)) or ()
    return all(
        n in (0, 1) or a in (None, b) for n, a, b in zip(shape, stated_strides(value), plain)
    )


def has_dense_rows(value: SSAValue) -> bool:
    """Whether neighbours along a memref's last axis are known to be neighbours in memory."""
    return (_stated_strides(value) or ())[-1:] == (1,)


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
    if DYNAMIC_INDEX in sizes:
        raise Error(f"the size of {value.type} is not static")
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
    groups = [[axis.value.data for axis in group] for group in view.reassociation]
    if isinstance(view, memref.CollapseShapeOp) and source[:1] == (DYNAMIC_INDEX,):
        source = (2, *source[1:])  # Nothing is divided by the first extent, so any will do.
        result = result[1:]
    if DYNAMIC_INDEX in source + result:
        return None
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
    inside = dict(zip(kept_axes(view), subscripts))
    return [
        Index.of(offset) + inside.get(axis, 0) * step
        for axis, (offset, step) in enumerate(zip(offsets, view.static_strides.get_values()))
    ]


def kept_axes(view: memref.SubviewOp) -> list[int]:
    """The axes of the source that the view has too. It may leave out those of size one."""
    remaining, kept = list(shape_of(view.result)), list[int]()
    for axis, size in enumerate(sizes := view.static_sizes.get_values()):
        if remaining[:1] == [size]:
            kept.append(axis)
            del remaining[0]
        elif size != 1:
            raise Error(f"the sizes do not match the result, {view.result.type}", view)
    if remaining or len(sizes) != len(shape_of(view.source)):
        raise Error(f"the sizes do not match {view.source.type} and {view.result.type}", view)
    return kept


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
