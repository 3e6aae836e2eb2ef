"""The ops of the `tensor` dialect. Each extent of an operand is an int or a `Size` by now."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from convopt.dialects.affine import INDEX
from convopt.dialects.constants import constant_number, from_array, number_op
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.tensor import Slice, listed, sizes_of
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.elementwise import ScalarCode
from convopt.frontend.linalg.folding import constant_array
from convopt.frontend.linalg.moves import filled, joined, loops_over, pieces_of, reshaped, window
from convopt.frontend.linalg.nest import NoStage
from convopt.frontend.linalg.producers import spread_subscript, uniform_value
from convopt.frontend.linalg.shape_arithmetic import reads_sizes, size_of, sizes_in
from convopt.sizes import agree, is_symbolic


def known(values: Sequence[int | SSAValue]) -> list[int]:
    numbers: list[Any] = [value if isinstance(value, int) else size_of(value) for value in values]
    if None in numbers:
        raise NoStage
    return numbers


def _nonempty(shape: Sequence[int]) -> dict[str, int]:
    if any(extent < 0 for extent in shape):
        raise Error(f"its result would have the shape {tuple(shape)}")
    if any(extent < 1 for extent in shape):
        raise NoStage
    return loops_over(shape)


def _empty(builder: Builder, op: Operation) -> SSAValue:
    """Its content is unspecified, and zeros are what a sum would want."""
    if tensors := [value for value in op.operands if value.type != INDEX]:
        return tensors[0]  # `bufferization.alloc_tensor` may copy one.
    return filled(builder, _nonempty(known(sizes_of(op))), 0, element_of(op.results[0]))


def _splat(builder: Builder, op: tensor.SplatOp) -> SSAValue:
    code = ScalarCode(_nonempty(known(sizes_of(op))))
    return code.finish(builder, code.element(Read(op.input, [])))


def _from_elements(builder: Builder, op: tensor.FromElementsOp) -> SSAValue:
    if any(map(reads_sizes, op.elements)):
        codes = [(ScalarCode({"d0": 1}), Read(scalar, [])) for scalar in op.elements]
        pieces = [code.finish(builder, code.element(read)) for code, read in codes]
        return reshaped(builder, joined(builder, pieces, 0), shape_of(op.result))
    numbers: list[Any] = list(map(constant_array, op.elements))
    if any(number is None for number in numbers):
        raise NoStage
    array = np.reshape(numbers, shape_of(op.result))
    return builder.insert(arith.ConstantOp(from_array(array, element_of(op.result)))).result


def _dim(builder: Builder, op: tensor.DimOp) -> SSAValue:
    (axis,), shape = known([op.index]), shape_of(op.source)
    if not 0 <= axis < len(shape):
        raise Error(f"{op.source.type} has no dimension {axis}")
    return builder.insert(number_op(shape[axis], INDEX)).result


def _extract(builder: Builder, op: tensor.ExtractOp) -> SSAValue:
    place, shape = known(op.indices), shape_of(op.tensor)
    if len(place) != len(shape) or not all(0 <= i < n for i, n in zip(place, shape)):
        raise Error(f"{op.tensor.type} has no element {place}")
    if (number := uniform_value(op.tensor)) is None:
        if is_symbolic(*place) or (array := constant_array(op.tensor)) is None:
            (number,) = known([op.result])
        else:
            number = array[tuple(place)].item()
    return builder.insert(number_op(number, op.result.type)).result


def _concat(builder: Builder, op: tensor.ConcatOp) -> SSAValue:
    if not (pieces := [piece for piece in op.operands if all(shape_of(piece))]):
        raise NoStage
    for axis, extents in enumerate(zip(*map(shape_of, pieces))):
        if axis != op.dim.value.data and not all(agree(extents[0], n) for n in extents):
            raise Error(f"its pieces have the extents {extents} along axis {axis}")
    return joined(builder, pieces, op.dim.value.data)


def _reshape(builder: Builder, op: Operation) -> SSAValue:
    source, old = op.operands[0], shape_of(op.operands[0])
    if isinstance(op, tensor.ExpandShapeOp):
        shape = known(listed(op.static_output_shape, op.dynamic_output_shape))
    elif isinstance(op, tensor.CollapseShapeOp):
        shape = [prod(old[axis.value.data] for axis in group) for group in op.reassociation]
    elif (sizes := constant_array(op.operands[1])) is not None:
        shape = sizes.tolist()
    elif (shape := sizes_in(op.operands[1])) is None and DYNAMIC_INDEX in (
        shape := shape_of(op.results[0])
    ):
        raise Error("its shape must be known when it is compiled")
    if not agree(prod(old), prod(_nonempty(shape).values())):
        raise Error(
            f"{source.type} and the shape {tuple(shape)} differ in their number of elements"
        )
    return reshaped(builder, source, shape)


def _pad(builder: Builder, op: tensor.PadOp) -> SSAValue:
    before, after = known(listed(op.static_low, op.low)), known(listed(op.static_high, op.high))
    loops = _nonempty(list(map(sum, zip(before, shape_of(op.source), after))))
    *others, end = op.region.block.ops
    value = constant_number(end.operands[0])
    if value is None or any(other.dialect_name() != "arith" for other in others):
        raise NoStage
    subscripts = [Index.of(name) - start for name, start in zip(loops, before)]
    return window(builder, Read(op.source, subscripts), loops, value)


class _Cells(NamedTuple):
    """What a slice takes of one dimension."""

    start: int
    size: int
    step: int

    @property
    def last(self) -> int:
        return self.start + (self.size - 1) * self.step


def _cells(op: Any, tensor_: SSAValue) -> list[_Cells]:
    part = Slice.of(op)
    offsets, sizes, strides = map(known, (part.offsets, part.sizes, part.strides))
    _nonempty(sizes)
    if is_symbolic(*strides) or min(strides, default=1) < 1:
        raise NoStage
    cells = list(map(_Cells, offsets, sizes, strides))
    shape = shape_of(tensor_)
    if len(cells) != len(shape) or any(r.start < 0 or r.last >= n for r, n in zip(cells, shape)):
        raise Error(f"a slice of {sizes} at {offsets} by {strides} does not fit in {tensor_.type}")
    return cells


def _extract_slice(builder: Builder, op: tensor.ExtractSliceOp) -> SSAValue:
    cells = _cells(op, op.source)
    loops = loops_over(sizes := [r.size for r in cells])
    subscripts = [Index.of(name) * r.step + r.start for name, r in zip(loops, cells)]
    part = window(builder, Read(op.source, subscripts), loops)
    return reshaped(builder, part, [sizes[axis] for axis in Slice.of(op).kept_axes(op.result)])


def _insert_slice(builder: Builder, op: tensor.InsertSliceOp) -> SSAValue:
    cells, shape = _cells(op, op.dest), shape_of(op.dest)
    sizes = [r.size for r in cells]
    wanted, found = ([n for n in own if n != 1] for own in (sizes, shape_of(op.source)))
    if len(wanted) != len(found) or not all(map(agree, wanted, found)):
        raise Error(f"{op.source.type} does not have the sizes {sizes} of the slice")
    source, loops = reshaped(builder, op.source, sizes), loops_over(shape)
    if (number := uniform_value(op.dest)) is not None:
        subscripts = [spread_subscript(x, r.start, r.step, r.size) for x, r in zip(loops, cells)]
        return window(builder, Read(source, subscripts), loops, number)
    axis, *others = [a for a, (r, n) in enumerate(zip(cells, shape)) if r.size != n] or [None]
    if axis is None:
        return source
    if others or cells[axis].step > 1:
        raise NoStage
    before, after = (0, cells[axis].start), (cells[axis].last + 1, shape[axis])
    first, last = (pieces_of(builder, op.dest, axis, *rest) for rest in (before, after))
    return joined(builder, [*first, source, *last], axis)


CONVERTERS: dict[str, Callable[[Builder, Any], SSAValue]] = {
    "bufferization.alloc_tensor": _empty,
    "bufferization.materialize_in_destination": lambda _, op: op.operands[0],
    "tensor.cast": lambda _, op: op.source,
    "tensor.collapse_shape": _reshape,
    "tensor.concat": _concat,
    "tensor.dim": _dim,
    "tensor.empty": _empty,
    "tensor.expand_shape": _reshape,
    "tensor.extract": _extract,
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.reshape": _reshape,
    "tensor.splat": _splat,
}
