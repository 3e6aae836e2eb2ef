"""The ops of the `tensor` dialect. Their operands have static shapes by now."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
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
from convopt.frontend.linalg.producers import uniform_value


def known(values: Sequence[int | SSAValue]) -> list[int]:
    numbers = [value if isinstance(value, int) else constant_number(value) for value in values]
    if None in numbers:
        raise NoStage
    return [int(number or 0) for number in numbers]


def _nonempty(shape: Sequence[int]) -> dict[str, int]:
    if min(shape, default=1) < 0:
        raise Error(f"its result would have the shape {tuple(shape)}")
    if 0 in shape:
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
        if (array := constant_array(op.tensor)) is None:
            raise NoStage
        number = array[tuple(place)].item()
    return builder.insert(number_op(number, op.result.type)).result


def _concat(builder: Builder, op: tensor.ConcatOp) -> SSAValue:
    if not (pieces := [piece for piece in op.operands if all(shape_of(piece))]):
        raise NoStage
    return joined(builder, pieces, op.dim.value.data)


def _reshape(builder: Builder, op: Operation) -> SSAValue:
    source, old = op.operands[0], shape_of(op.operands[0])
    if isinstance(op, tensor.ExpandShapeOp):
        shape = known(listed(op.static_output_shape, op.dynamic_output_shape))
    elif isinstance(op, tensor.CollapseShapeOp):
        shape = [prod(old[axis.value.data] for axis in group) for group in op.reassociation]
    elif (sizes := constant_array(op.operands[1])) is not None:
        shape = sizes.tolist()
    elif min(shape := shape_of(op.results[0]), default=0) < 0:
        raise Error("its shape must be known when it is compiled")
    if prod(old) != prod(_nonempty(shape).values()):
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


def _cells(op: Any, tensor_: SSAValue) -> list[range]:
    """What a slice takes of each dimension of `tensor_`."""
    part = Slice.of(op)
    offsets, sizes, strides = map(known, (part.offsets, part.sizes, part.strides))
    _nonempty(sizes)
    if min(strides, default=1) < 1:
        raise NoStage
    cells = [range(at, at + n * step, step) for at, n, step in zip(offsets, sizes, strides)]
    shape = shape_of(tensor_)
    if len(cells) != len(shape) or any(r[0] < 0 or r[-1] >= n for r, n in zip(cells, shape)):
        raise Error(f"a slice of {sizes} at {offsets} by {strides} does not fit in {tensor_.type}")
    return cells


def _extract_slice(builder: Builder, op: tensor.ExtractSliceOp) -> SSAValue:
    cells = _cells(op, op.source)
    loops = loops_over(sizes := list(map(len, cells)))
    subscripts = [Index.of(name) * r.step + r.start for name, r in zip(loops, cells)]
    part = window(builder, Read(op.source, subscripts), loops)
    return reshaped(builder, part, [sizes[axis] for axis in Slice.of(op).kept_axes(op.result)])


def _insert_slice(builder: Builder, op: tensor.InsertSliceOp) -> SSAValue:
    cells, shape = _cells(op, op.dest), shape_of(op.dest)
    sizes = list(map(len, cells))
    if [n for n in sizes if n > 1] != [n for n in shape_of(op.source) if n != 1]:
        raise Error(f"{op.source.type} does not have the sizes {sizes} of the slice")
    source, loops = reshaped(builder, op.source, sizes), loops_over(shape)
    if (number := uniform_value(op.dest)) is not None:
        # A cell between two of the slice's gets a subscript that is out of bounds.
        places = [(Index.of(name) - r.start, r) for name, r in zip(loops, cells)]
        subscripts = [i // r.step + i % r.step * (len(r) + r.start + 1) for i, r in places]
        return window(builder, Read(source, subscripts), loops, number)
    axis, *others = [a for a, (r, n) in enumerate(zip(cells, shape)) if len(r) < n] or [None]
    if axis is None:
        return source
    if others or cells[axis].step > 1:
        raise NoStage
    before, after = range(cells[axis].start), range(cells[axis].stop, shape[axis])
    first, last = (pieces_of(builder, op.dest, axis, rest) for rest in (before, after))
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
