"""Emitting `conv` ops. Ops that only move the elements of a constant are carried out instead."""

import re
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import NameLoc, NoneAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.calls import LAYER
from convopt.dialects.constants import from_array
from convopt.dialects.conv import (
    ConcatOp,
    ContractOp,
    ConvolutionOp,
    ElementwiseOp,
    GatherOp,
    InputGradientOp,
    IotaOp,
    RecurrenceOp,
    ReduceOp,
    WindowOp,
)
from convopt.dialects.conv.scalar import identity_of
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops, Read, has_sizes
from convopt.dialects.index import Index, Interval
from convopt.dialects.types import dtype_of, tensor_of
from convopt.errors import Error
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.scalars import Formula, Scalar, scalar_code
from convopt.frontend.onnx.tensors import (
    Element,
    Tensor,
    broadcast_shape,
    broadcast_subscripts,
    element_type,
    indices_over,
    loops_over,
    unsigned_shift,
)
from convopt.frontend.reshaping import reshaping_subscripts
from convopt.limits import MAX_CONSTANT_BYTES, require_bytes
from convopt.sizes import agree, as_ratio


def name_hint(name: str) -> str | None:
    """The nearest thing to `name` that an SSA value can be called."""
    hint = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
    return f"v{hint}" if hint[:1].isdigit() else hint or None


def require_storable(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    size = prod(shape) * dtype.itemsize
    require_bytes(f"a constant of shape {tuple(shape)}", size, MAX_CONSTANT_BYTES)


class Builder:
    """Appends ops to `block`. A stage's loops are `loops_over` the shape of its result."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.layer = ""
        """The name of the node that is being converted."""

    def value(self, tensor: Tensor) -> SSAValue:
        if tensor.value is None and tensor.sizes is not None:
            pieces = [self._number(size, tensor.dtype) for size in tensor.sizes.flat]
            tensor.value = self.value(self.reshape(self.concat(pieces, 0), tensor.shape))
        if tensor.value is None:
            require_storable(tensor.shape, tensor.dtype)
            array = tensor.signed.array
            assert array is not None
            self.block.add_op(op := arith.ConstantOp(from_array(array, element_type(tensor.dtype))))
            op.result.name_hint = name_hint(tensor.name)
            tensor.value = op.result
        return tensor.value

    def _number(self, size: Any, dtype: np.dtype[Any]) -> Tensor:
        numerator, denominator = as_ratio(size)
        whole = self.cast(self.iota(Index(numerator), [1]), dtype)
        return whole if denominator == 1 else self.map(lambda x: x / denominator, whole)

    def _emit(self, op: Operation, dtype: np.dtype[Any] | None = None) -> Tensor:
        self.block.add_op(op)
        op.verify_()  # Now, so that an error names the node.
        op.results[0].name_hint = name_hint(self.layer)
        op.location = NameLoc(StringAttr(self.layer), NoneAttr())
        return Tensor.of(op.results[0], dtype)

    def _read(self, element: Element) -> Read:
        return Read(self.value(element.tensor), element.subscripts)

    def _arguments(self, elements: Sequence[Element]) -> list[Read]:
        """The reads that go with `scalar_code`. A 1xCx1x1 constant is read as a plain vector."""
        reads: list[Read] = []
        for element in elements:
            tensor = element.tensor
            if tensor.number is not None:
                continue
            if tensor.array is not None and 1 in tensor.shape:
                kept = [index for index, size in zip(element.subscripts, tensor.shape) if size != 1]
                element = Tensor.constant(tensor.array.squeeze(), name=tensor.name)[kept]
            reads.append(self._read(element))
        return reads

    def window(self, source: Element, shape: Sequence[int], fill: float = 0) -> Tensor:
        tensor, loops = source.tensor, loops_over(shape)
        if any(size < 0 for size in shape):
            raise Error(f"the result would have the shape {tuple(shape)}")
        if 0 in shape or tensor.size == 0:
            return filled(shape, fill, tensor.dtype)
        subscripts = [i.simplify(lambda v: Interval(0, loops[v] - 1)) for i in source.subscripts]
        if tensor.shape == tuple(shape) and all(
            index == plain or (size == 1 and index == 0)
            for index, plain, size in zip(subscripts, indices_over(shape), shape)
        ):
            return tensor
        if tensor.array is not None and not has_sizes(subscripts, loops):
            return Tensor.constant(_gather(tensor.array, subscripts, loops, fill), name=tensor.name)
        fill -= unsigned_shift(tensor.dtype)
        return self._emit(WindowOp.get(self._read(tensor[subscripts]), loops, fill), tensor.dtype)

    def gather(self, tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
        """`np.take`. The indices are checked when it runs."""
        if indices.dtype not in (np.int32, np.int64):
            raise Error(f"its indices must be int32 or int64, not {indices.dtype}")
        shape = [*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :]]
        if 0 in shape:
            return filled(shape, 0, tensor.dtype)
        if tensor.size == 0:
            raise Error(f"its axis {axis} is empty, so no index can be in bounds")
        place, end = indices_over(shape), axis + indices.rank
        source, picks = tensor[place[:axis] + place[end:]], indices[place[axis:end]]
        return self._emit(
            GatherOp.get(self._read(source), self._read(picks), loops_over(shape), axis),
            tensor.dtype,
        )

    def iota(self, value: Index, shape: Sequence[int]) -> Tensor:
        """The int64 that an expression in `indices_over(shape)` and in sizes has at each place."""
        return self._emit(IotaOp.get(value, loops_over(shape)))

    def pad(
        self, tensor: Tensor, before: Sequence[int], after: Sequence[int], fill: float = 0
    ) -> Tensor:
        """Pads the last axes. A negative amount crops."""
        untouched = [0] * (tensor.rank - len(before))
        before, after = [*untouched, *before], [*untouched, *after]
        shape = [sum(parts) for parts in zip(before, tensor.shape, after, strict=True)]
        subscripts = [index - start for index, start in zip(indices_over(shape), before)]
        return self.window(tensor[subscripts], shape, fill)

    def transpose(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        if tensor.array is not None:
            return Tensor.constant(tensor.array.transpose(order), name=tensor.name)
        indices = indices_over(shape := [tensor.shape[axis] for axis in order])
        return self.window(tensor[[indices[order.index(axis)] for axis in sorted(order)]], shape)

    def reshape(self, tensor: Tensor, shape: Sequence[int], role: str = "") -> Tensor:
        """`role` goes into the name of the copy, to tell it from the node's own work."""
        if not agree(prod(shape), tensor.size) or any(size < 0 for size in shape):
            raise Error(f"a tensor of shape {tensor.shape} cannot take the shape {tuple(shape)}")
        if tensor.shape == tuple(shape):
            return tensor
        if tensor.array is not None:
            return Tensor.constant(tensor.array.reshape(shape), name=tensor.name)
        source = tensor.reshaped_from or tensor
        subscripts = reshaping_subscripts(source.shape, shape, indices_over(shape))
        result = self.window(source[subscripts], shape)
        if result is not source:
            result.reshaped_from = source
            if result.value is not None:
                result.value.name_hint = name_hint(f"{self.layer} {role}")
        return result

    def concat(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        first = pieces[0]
        for piece in pieces:
            others = [(a, b) for i, (a, b) in enumerate(zip(first.shape, piece.shape)) if i != axis]
            if piece.rank != first.rank or not all(agree(a, b) for a, b in others):
                raise Error(f"the shapes {first.shape} and {piece.shape} differ off axis {axis}")
            if piece.dtype != first.dtype:
                raise Error(f"it mixes {first.dtype} with {piece.dtype}")
        if len(arrays := [p.array for p in pieces if p.array is not None]) == len(pieces):
            require_storable([sum(piece.size for piece in pieces)], first.dtype)
            return Tensor.constant(np.concatenate(arrays, axis))
        if len(pieces := [piece for piece in pieces if piece.size]) == 1:
            return pieces[0]
        return self._emit(ConcatOp.get([self.value(piece) for piece in pieces], axis), first.dtype)

    def elementwise(
        self, formula: Formula, elements: Sequence[Element], shape: Sequence[int]
    ) -> Tensor:
        body, dtype = scalar_code(formula, [element.tensor for element in elements])
        if 0 in shape:
            return filled(shape, 0, dtype)
        result = tensor_of(element_type(dtype), shape)
        reads = self._arguments(elements)
        return self._emit(ElementwiseOp.get(reads, loops_over(shape), body, result), dtype)

    def map(self, formula: Formula, *tensors: Tensor) -> Tensor:
        """`formula` of each element, with NumPy's broadcasting."""
        shape = broadcast_shape(*(tensor.shape for tensor in tensors))
        if operands := self._ahead_of_reshape(tensors):
            return self.reshape(self.map(formula, *operands), shape)
        indices = indices_over(shape)
        elements = [t[broadcast_subscripts(t.shape, shape, indices)] for t in tensors]
        return self.elementwise(formula, elements, shape)

    def _ahead_of_reshape(self, tensors: Sequence[Tensor]) -> list[Tensor] | None:
        """There, an activation or a constant for each column can fuse into the layer before."""
        shaped = next((tensor for tensor in tensors if tensor.reshaped_from), None)
        if shaped is None or (source := shaped.reshaped_from) is None:
            return None
        columns = source.shape[-1:] if source.shape[-1:] == shaped.shape[-1:] else None
        operands: list[Tensor] = []
        for tensor in tensors:
            if tensor is shaped:
                operands.append(source)
            elif tensor.number is not None:
                operands.append(self.reshape(tensor, ()))
            elif tensor.array is not None and tensor.shape[-1:] == (tensor.size,) == columns:
                operands.append(self.reshape(tensor, [tensor.size]))
            else:
                return None
        return operands

    def cast(self, tensor: Tensor, dtype: np.dtype[Any]) -> Tensor:
        if tensor.dtype == dtype:
            return tensor
        if tensor.array is not None:
            return Tensor.constant(tensor.array.astype(dtype), name=tensor.name)
        return self.map(lambda x: x.cast(dtype), tensor)

    def reduce(self, kind: str, source: Element, shape: Sequence[int], reduced: Loops) -> Tensor:
        dtype = source.tensor.dtype
        if dtype == np.bool_ or kind not in ("max", "min"):
            dtype = _sum_type(dtype)
        if source.tensor.size == 0:
            return filled(shape, neutral(kind, dtype), dtype)
        op = ReduceOp.get(self._read(source), loops_over(shape), reduced, kind, element_type(dtype))
        return self._emit(op, dtype)

    def recurrence(
        self, step: Callable[..., Sequence[Scalar]], elements: Sequence[Element], loops: Loops
    ) -> Tensor:
        """`step` gives the next value of each of the first elements. The result is the first."""
        body, dtype = scalar_code(step, [element_type(e.tensor.dtype) for e in elements])
        return self._emit(RecurrenceOp.get(list(map(self._read, elements)), loops, body), dtype)

    def contract(self, lhs: Element, rhs: Element, shape: Sequence[int], summed: Loops) -> Tensor:
        dtype = _sum_type(lhs.tensor.dtype)
        if lhs.tensor.size == 0 or rhs.tensor.size == 0:
            return filled(shape, 0, dtype)
        reads = [self._read(lhs), self._read(rhs)]
        return self._emit(ContractOp.get(reads, loops_over(shape), summed, element_type(dtype)))

    def convolution(
        self,
        image: Tensor,
        filter_: Tensor,
        settings: Settings,
        epilogue: Formula,
        extras: Sequence[Element] = (),
    ) -> Tensor:
        """`epilogue` takes the sum and then the extras, in the type of the sum."""
        if image.shape[0] == 0:
            one = filled([1, *image.shape[1:]], 0, image.dtype)
            sample = self.convolution(one, filter_, settings, epilogue, extras)
            return filled([0, *sample.shape[1:]], 0, sample.dtype)
        operands = self.value(image), self.value(filter_)
        total = settings.completed(operands[0].type).accumulator
        assert total is not None
        wide = np.dtype(dtype_of(total))
        result = image.dtype if image.dtype.kind == "f" else wide
        code, _ = scalar_code(
            lambda *values: epilogue(*(value.cast(wide) for value in values)).cast(result),
            [total, *(extra.tensor for extra in extras)],
        )
        code.block.args[0].name_hint = "sum"
        op = ConvolutionOp.get(*operands, settings, self._arguments(extras), code)
        op.attributes[LAYER] = StringAttr(self.layer)
        return self._emit(op)

    def input_gradient(
        self, gradient: Tensor, filter_: Tensor, settings: Settings, shape: Sequence[int]
    ) -> Tensor:
        result = tensor_of(element_type(gradient.dtype), shape)
        op = InputGradientOp.get([self.value(gradient), self.value(filter_)], settings, result)
        op.attributes[LAYER] = StringAttr(self.layer)
        return self._emit(op)


def filled(shape: Sequence[int], number: float, dtype: np.dtype[Any]) -> Tensor:
    require_storable(shape, dtype)
    return Tensor.constant(np.broadcast_to(np.asarray(number, dtype), shape))


def neutral(kind: str, dtype: np.dtype[Any]) -> float:
    """The element that leaves a reduction of this kind unchanged."""
    return identity_of(kind, element_type(dtype)) + unsigned_shift(dtype)


def _sum_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Narrow integers are summed in int32. Only the quantised ops sum them."""
    if dtype.kind in "bu":
        raise Error(
            f"{'arithmetic on' if dtype.kind == 'b' else 'a sum of'} {dtype} is not supported"
        )
    return np.promote_types(dtype, np.int32) if dtype.kind == "i" else dtype


def _gather(
    array: Array, subscripts: Sequence[Index], loops: Mapping[str, int], fill: float
) -> Array:
    """What `conv.window` computes."""
    require_storable(shape := tuple(loops.values()), array.dtype)
    grid = dict(zip(loops, np.indices(shape, sparse=True)))
    wanted = [np.asarray(index.evaluate(grid.__getitem__)) for index in subscripts]
    nearest = [np.clip(place, 0, size - 1) for place, size in zip(wanted, array.shape)]
    result = np.asarray(array[tuple(nearest)], array.dtype)
    for place, inside in zip(wanted, nearest):
        if (outside := place != inside).any():
            result = np.where(outside, np.asarray(fill, array.dtype), result)
    return np.broadcast_to(result, shape)
