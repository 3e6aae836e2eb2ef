"""The Reduce ops and the global pools."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from xdsl.dialects import math

from convopt.dialects.index import Index
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.tensors import Tensor, indices_over, loops_over

Reduction = Callable[[Builder, Tensor, Sequence[int], bool], Tensor]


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
    return build.map(lambda total: total / count, reduce_axes("add", build, tensor, axes, keep))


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


CONVERTERS: dict[str, Converter] = {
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
