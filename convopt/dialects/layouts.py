"""The sizes and strides of a memref that has a `?` in its type, worked out when it runs.

Both back ends use these rules. The interpreter's numbers are Python's. Those of the native back
end emit an instruction for each operator, so conditions are joined with `&` and `|`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import or_
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, SSAValue

from convopt.dialects.types import element_bytes, element_of, row_major_strides, shape_of
from convopt.dialects.views import has_plain_layout, kept_axes, stated_strides
from convopt.errors import Error
from convopt.limits import MAX_MEMORY_BYTES

Number = Any


@dataclass(frozen=True)
class Layout:
    sizes: Sequence[Number]
    strides: Sequence[Number]

    @staticmethod
    def row_major(sizes: Sequence[Number]) -> "Layout":
        return Layout(tuple(sizes), row_major_strides(tuple(sizes)))


@dataclass(frozen=True)
class LayoutRules:
    number: Callable[[int | SSAValue], Number]
    require: Callable[[Any, str], None]
    """Ends the run with a message unless a condition holds."""

    def _listed(self, static: Sequence[int], dynamic: Sequence[SSAValue]) -> list[Number]:
        if list(static).count(DYNAMIC_INDEX) != len(dynamic):
            raise Error("it needs an operand for each size, offset or stride that is not static")
        return list(map(self.number, get_dynamic_index_list(static, dynamic, DYNAMIC_INDEX)))

    def _sizes(self, static: Sequence[int], dynamic: Sequence[SSAValue]) -> list[Number]:
        for size in (sizes := self._listed(static, dynamic)):
            self.require(size >= 0, "a memref cannot have a negative size")
        return sizes

    def of_allocation(self, op: memref.AllocOp | memref.AllocaOp) -> Layout:
        if not isinstance((type_ := op.memref.type).layout, NoneAttr):
            raise Error(f"cannot allocate {type_}: it has both a '?' and a layout")
        sizes = self._sizes(shape_of(type_), op.dynamic_sizes)
        size = prod(sizes, start=self.number(element_bytes(type_)))
        self.require(size <= MAX_MEMORY_BYTES, f"a {type_} takes more than 64 GiB")
        return Layout.row_major(sizes)

    def of_bytes(self, op: memref.ViewOp, source: Layout) -> tuple[Number, Layout]:
        """The byte of its source at which a `memref.view` starts, and its layout."""
        sizes, start = self._sizes(shape_of(op.result), op.sizes), self.number(op.byte_shift)
        end = start + prod(sizes, start=self.number(element_bytes(op.result)))
        self.require((start >= 0) & (end <= source.sizes[0]), f"the view leaves {op.source.type}")
        return start, Layout.row_major(sizes)

    def of_view(self, op: Operation, source: Layout) -> tuple[Number, Layout]:
        """How far the view's first element is from its source's, and the view's layout."""
        if element_of(op.operands[0]) != element_of(result := op.results[0]):
            raise Error(f"{result.type} is not a view of {op.operands[0].type}")
        distance, layout = self.number(0), source
        if isinstance(op, memref.SubviewOp):
            distance, layout = self._subview(op, source)
        elif isinstance(op, memref.CollapseShapeOp):
            layout = self._collapsed(op, source)
        elif isinstance(op, memref.ExpandShapeOp):
            layout = self._expanded(op, source)
        elif isinstance(op, memref.ReinterpretCastOp):
            distance, layout = self._reinterpreted(op, source)
        self.require_stated(result, layout)
        return distance, layout

    def require_stated(self, value: SSAValue, layout: Layout) -> None:
        """Accesses trust whatever the type does state."""
        if len(shape := shape_of(value)) != len(layout.sizes):
            raise Error(f"{value.type} must have {len(layout.sizes)} dimensions")
        message = f"the sizes or strides of this memref are not those of {value.type}"
        is_empty = self._is_empty(layout.sizes)
        for extent, step, size, stride in zip(
            shape, stated_strides(value), layout.sizes, layout.strides
        ):
            if extent != DYNAMIC_INDEX:
                self.require(size == extent, message)
            if step is not None:
                self.require(is_empty | (size == 1) | (stride == step), message)

    def require_same_sizes(self, source: Layout, target: Layout) -> None:
        for first, second in zip(source.sizes, target.sizes, strict=True):
            self.require(first == second, "'memref.copy' needs two memrefs of one shape")

    def _is_empty(self, sizes: Sequence[Number]) -> Any:
        return reduce(or_, (size == 0 for size in sizes), self.number(1) == 0)

    def _subview(self, op: memref.SubviewOp, source: Layout) -> tuple[Number, Layout]:
        offsets = self._listed(op.static_offsets.get_values(), op.offsets)
        sizes = self._sizes(op.static_sizes.get_values(), op.sizes)
        steps = self._listed(op.static_strides.get_values(), op.strides)
        is_empty = self._is_empty(sizes)
        for axis, extent in enumerate(source.sizes):
            first, last = offsets[axis], offsets[axis] + (sizes[axis] + -1) * steps[axis]
            self.require(
                is_empty | ((first >= 0) & (last >= 0) & (first < extent) & (last < extent)),
                f"the view is out of bounds along axis {axis} of {op.source.type}",
            )
        distance = sum((a * b for a, b in zip(offsets, source.strides)), self.number(0))
        kept = kept_axes(op)
        strides = [source.strides[axis] * steps[axis] for axis in kept]
        return distance, Layout(tuple(sizes[axis] for axis in kept), tuple(strides))

    def _reinterpreted(self, op: memref.ReinterpretCastOp, source: Layout) -> tuple[Number, Layout]:
        # The offset counts from the start of the allocation, which a view does not remember.
        if not has_plain_layout(op.source):
            raise Error(f"'{op.name}' needs a row-major source at offset 0, not {op.source.type}")
        (offset,) = self._listed(op.static_offsets.get_values(), op.offsets)
        sizes = self._sizes(op.static_sizes.get_values(), op.sizes)
        strides, last = self._listed(op.static_strides.get_values(), op.strides), offset
        for size, stride in zip(sizes, strides, strict=True):
            self.require(stride >= 0, f"'{op.name}' cannot have a negative stride")
            last = last + (size + -1) * stride
        self.require(
            self._is_empty(sizes) | ((offset >= 0) & (last < prod(source.sizes))),
            f"the view is out of bounds of {op.source.type}",
        )
        return offset, Layout(tuple(sizes), tuple(strides))

    def _collapsed(self, op: memref.CollapseShapeOp, source: Layout) -> Layout:
        sizes, strides, is_empty = [], [], self._is_empty(source.sizes)
        groups = _groups(op)
        for size in () if groups else source.sizes:
            self.require(size == 1, "only one element can be collapsed into no dimension")
        for group in groups:
            *outer, last = [a for a in group if shape_of(op.operands[0])[a] != 1] or group
            size, stride = source.sizes[last], source.strides[last]
            for axis in reversed(outer):
                follows = (source.sizes[axis] == 1) | (source.strides[axis] == size * stride)
                self.require(is_empty | follows, "only contiguous axes can be collapsed")
                size = size * source.sizes[axis]
            sizes.append(size)
            strides.append(stride)
        return Layout(tuple(sizes), tuple(strides))

    def _expanded(self, op: memref.ExpandShapeOp, source: Layout) -> Layout:
        sizes = self._sizes(op.static_output_shape.get_values(), op.operands[1:])
        if len(sizes) != len(shape_of(op.results[0])):
            raise Error("its output_shape needs a size for each dimension")
        strides: list[Number] = []
        for group, size, stride in zip(_groups(op), source.sizes, source.strides):
            parts = tuple(sizes[axis] for axis in group)
            self.require(size == prod(parts), "an expanded axis must keep its number of elements")
            strides += [stride * step for step in row_major_strides(parts)]
        return Layout(tuple(sizes), tuple(strides or [self.number(1)] * len(sizes)))


def _groups(op: memref.CollapseShapeOp | memref.ExpandShapeOp) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]
