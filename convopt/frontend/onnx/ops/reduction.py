"""The Reduce ops, the global pools, ArgMax and ArgMin."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import math

from convopt.dialects.index import Index
from convopt.dialects.types import is_float
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled, neutral
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Element, Tensor, indices_over, loops_over
from convopt.sizes import is_symbolic

Reduction = Callable[[Builder, Tensor, Sequence[int], bool], Tensor]

_INT64 = np.dtype(np.int64)


def reduce_axes(
    kind: str, build: Builder, tensor: Tensor, axes: Sequence[int], keep: bool = True
) -> Tensor:
    """With `keep`, a reduced axis stays, with size 1."""
    if not axes:
        return tensor
    remaining = [axis for axis in range(tensor.rank) if keep or axis not in axes]
    shape = [1 if axis in axes else tensor.shape[axis] for axis in remaining]
    names = list(loops_over(tensor.shape))
    reduced = {f"k{names[axis]}": tensor.shape[axis] for axis in sorted(axes)}
    subscripts = dict(zip(remaining, indices_over(shape)))
    subscripts |= dict(zip(sorted(axes), map(Index.of, reduced)))
    source = tensor[[subscripts[axis] for axis in range(tensor.rank)]]
    return build.reduce(kind, source, shape, reduced)


def mean(build: Builder, tensor: Tensor, axes: Sequence[int], keep: bool = True) -> Tensor:
    count = prod(tensor.shape[axis] for axis in axes)
    totals = reduce_axes("add", build, tensor, axes, keep)
    if is_symbolic(count):
        counted = build.iota(Index(count), ())
        return build.map(lambda total, n: total / n.cast(totals.dtype), totals, counted)
    return build.map(lambda total: total / count, totals)


def _sum_of_squares(build: Builder, tensor: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    return reduce_axes("add", build, build.map(lambda x: x * x, tensor), axes, keep)


def _length(build: Builder, tensor: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    return build.map(lambda x: x.apply(math.SqrtOp), _sum_of_squares(build, tensor, axes, keep))


def reduced_axes(node: Node) -> tuple[list[int], bool]:
    """The axes of a Reduce node, and whether they are kept."""
    axes = node[0].axes(node.integers("axes", 1) or [])
    if not node.attribute("noop_with_empty_axes") and not axes:
        axes = list(range(node[0].rank))
    return axes, bool(node.attribute("keepdims", 1))


def _reduce(reduction: Reduction, node: Node, build: Builder) -> Tensor:
    return reduction(build, node[0], *reduced_axes(node))


def _global_pool(reduction: Reduction, node: Node, build: Builder) -> Tensor:
    return reduction(build, node[0], range(2, node[0].rank), True)


def _arg_extreme(kind: str, node: Node, build: Builder) -> Tensor:
    """One pass that keeps the best element so far, and its place. A NaN wins, as in NumPy."""
    tensor, axis = node[0].signed, node[0].axis(node.attribute("axis", 0))
    keeps_axis, takes_last = node.attribute("keepdims", 1), node.attribute("select_last_index")
    if not (length := tensor.shape[axis]) or tensor.dtype.kind == "b":
        raise Error(f"it needs one or more numbers, not {length} of {tensor.dtype}")
    shape = [*tensor.shape[:axis], *tensor.shape[axis + 1 :]]
    kept = [*shape[:axis], 1, *shape[axis:]] if keeps_axis else shape
    if 0 in shape:
        return filled(kept, 0, _INT64)
    at_least = "ge" if kind == "max" else "le"

    def step(place: Scalar, best: Scalar, x: Scalar, k: Scalar) -> list[Scalar]:
        old, new = (best, place), (x, k)
        favoured, other = (new, old) if takes_last else (old, new)  # The first wins a tie.
        wins = favoured[0].compare(at_least, other[0])
        if is_float(x.value):
            wins |= favoured[0].is_nan()
        return [wins.select(favoured[1], other[1]), wins.select(favoured[0], other[0])]

    def everywhere(number: float, dtype: np.dtype[Any]) -> Element:
        """A stage writes it. A constant would take up the room of the result among the weights."""
        return build.elementwise(lambda x: x, [Tensor.constant(number, dtype)[[]]], shape)[place]

    place, k = indices_over(shape), Index.of("k")
    if is_symbolic(length):
        counter = build.iota(indices_over([length])[0], [length])
    else:
        counter = Tensor.constant(np.arange(length, dtype=np.int32), name="places")
    elements = [
        everywhere(0, counter.dtype),
        everywhere(neutral(kind, tensor.dtype), tensor.dtype),
        tensor[[*place[:axis], k, *place[axis:]]],
        counter[[k]],
    ]
    # The last axis stays innermost, so that the input is read a row at a time.
    loops = list(loops_over(shape).items())
    loops.insert(len(loops) - (axis < tensor.rank - 1), ("k", length))
    return build.reshape(build.cast(build.recurrence(step, elements, dict(loops)), _INT64), kept)


CONVERTERS: dict[str, Converter] = {
    "ArgMax": partial(_arg_extreme, "max"),
    "ArgMin": partial(_arg_extreme, "min"),
    "GlobalAveragePool": widened(partial(_global_pool, mean)),
    "GlobalMaxPool": partial(_global_pool, partial(reduce_axes, "max")),
    "ReduceL2": widened(partial(_reduce, _length)),
    "ReduceMax": partial(_reduce, partial(reduce_axes, "max")),
    "ReduceMean": widened(partial(_reduce, mean)),
    "ReduceMin": partial(_reduce, partial(reduce_axes, "min")),
    "ReduceProd": widened(partial(_reduce, partial(reduce_axes, "mul"))),
    "ReduceSum": widened(partial(_reduce, partial(reduce_axes, "add"))),
    "ReduceSumSquare": widened(partial(_reduce, _sum_of_squares)),
}
