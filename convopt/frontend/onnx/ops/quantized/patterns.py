"""Ops on dequantised tensors that can be carried out on the integers, apart from the products."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf, isnan, prod

import numpy as np

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.pooling import window_sums
from convopt.frontend.onnx.ops.quantized.values import (
    I32,
    Deferred,
    Grid,
    Joined,
    Linear,
    Quantized,
    compact,
    deferred,
    linear_of,
    pending_form,
    quantized_of,
)
from convopt.frontend.onnx.ops.reduction import reduce_axes, reduced_axes
from convopt.frontend.onnx.ops.reshaping import transposed_order
from convopt.frontend.onnx.tensors import Tensor, broadcast_shape

Pattern = Callable[[Node, Builder], Tensor | Sequence[Tensor] | None]
"""A converter that gives None where the node has to run in floats."""

# Each element of the result is an element of the first input, chosen by place or by order.
_SELECTING = """
    DepthToSpace Expand Flatten Gather GlobalMaxPool Identity MaxPool Reshape Slice SpaceToDepth
    Split Squeeze Tile Unsqueeze
"""
_MOST_BYTES_SUMMED = 1 << 23  # So many differences of two bytes fit in an int32.


def _select(plain: Converter, node: Node, build: Builder) -> list[Tensor] | None:
    form, dtype = linear_of(node[0]), node[0].dtype
    if form is None or (term := form.only_term) is None or term.grid.numbers is None:
        return None
    if any(map(pending_form, node.present[1:])):
        return None
    node.inputs[0] = term.integers
    results = plain(node, build)
    return [
        deferred(replace(form, terms=[Quantized(integers, term.grid)], offset=np.zeros(())), dtype)
        for integers in ([results] if isinstance(results, Tensor) else results)
    ]


def _resize(plain: Converter, node: Node, build: Builder) -> list[Tensor] | None:
    is_nearest = node.attribute("mode", "nearest") == "nearest"
    return _select(plain, node, build) if is_nearest else None


def _pad(plain: Converter, node: Node, build: Builder) -> list[Tensor] | None:
    """Padding with zero is padding with the zero point."""
    term, value = quantized_of(node[0], 2), node.optional(2)
    number = node.attribute("value", 0) if value is None else value.number
    if term is None or term.grid.numbers is None or number != 0:
        return None
    node.inputs = [node[0], node.optional(1), term.grid.zero, node.optional(3)]
    return _select(plain, node, build)


def _transpose(node: Node, build: Builder) -> Tensor | None:
    if (form := linear_of(node[0])) is None or (term := form.only_term) is None:
        return None
    terms = [term.transposed(build, transposed_order(node))]
    return deferred(replace(form, terms=terms, offset=np.zeros(())), node[0].dtype)


def _clamp(tensor: Tensor, low: float, high: float) -> Tensor | None:
    if (form := linear_of(tensor)) is None or isnan(low) or isnan(high):
        return None
    low, high = (min(max(limit, low), high) for limit in (form.low, form.high))
    return deferred(replace(form, low=low, high=high), tensor.dtype)


def _clip(node: Node, build: Builder) -> Tensor | None:
    limits: list[float] = []
    for position, name, default in ((1, "min", -inf), (2, "max", inf)):
        bound = node.optional(position)
        if (limit := node.attribute(name, default) if bound is None else bound.number) is None:
            return None
        limits.append(limit)
    return _clamp(node[0], *limits)


def deferred_sum(lhs: Tensor, rhs: Tensor) -> Tensor | None:
    """Two terms, or a constant added to the terms that there are."""
    if lhs.array is not None:
        lhs, rhs = rhs, lhs
    form, other = linear_of(lhs), linear_of(rhs)
    if form is None or form.is_clamped or lhs.dtype != rhs.dtype:
        return None
    shape = broadcast_shape(lhs.shape, rhs.shape)
    if rhs.array is not None:
        offset = np.asarray(form.offset + rhs.array)
        return deferred(replace(form, offset=offset), lhs.dtype) if shape == lhs.shape else None
    if other is None or other.is_clamped or len(terms := [*form.terms, *other.terms]) > 2:
        return None
    return deferred(Linear(terms, np.asarray(form.offset + other.offset)), lhs.dtype)


def _add(node: Node, build: Builder) -> Tensor | None:
    return deferred_sum(node[0], node[1]) if len(node.inputs) == 2 else None


def _concat(node: Node, build: Builder) -> Tensor | None:
    pieces, first = node.present, node[0]
    axis = first.axis(node.attribute("axis"))
    outlines = {(p.dtype, p.rank, p.shape[:axis], p.shape[axis + 1 :]) for p in pieces}
    if len(outlines) > 1 or any(piece.size == 0 for piece in pieces):
        return None
    terms = [term for piece in pieces if (term := quantized_of(piece, 2))]
    if len(terms) == len(pieces) and all(term.grid.equals(terms[0].grid) for term in terms):
        integers = build.concat([term.integers for term in terms], axis)
        return deferred(Linear([Quantized(integers, terms[0].grid)]), first.dtype)
    if all(piece.array is not None for piece in pieces):
        return None
    length = sum(piece.shape[axis] for piece in pieces)
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    return Deferred(shape, first.dtype, form=Joined(pieces, axis))


def _average(
    node: Node, build: Builder, count: int, summed: Callable[[Tensor, int], tuple[Tensor, Array]]
) -> Tensor | None:
    """`summed` takes the integers and their zero point, and gives sums of `count` and a factor."""
    term = quantized_of(node[0])
    if term is None or term.grid.numbers is None or not 1 < count <= _MOST_BYTES_SUMMED:
        return None
    scale, zero = term.grid.numbers
    sums, share = summed(term.integers, zero)
    grid = Grid(compact(build, Tensor.constant(scale * share)), Tensor.constant(zero * count, I32))
    return deferred(Linear([Quantized(sums, grid)]), node[0].dtype)


def _average_pool(node: Node, build: Builder) -> Tensor | None:
    count = prod(node.attribute("kernel_shape", []))
    return _average(node, build, count, partial(window_sums, node, build))


def _mean(node: Node, build: Builder, axes: Sequence[int], keep: bool) -> Tensor | None:
    def summed(integers: Tensor, zero: int) -> tuple[Tensor, Array]:
        return reduce_axes("add", build, integers, axes, keep), np.asarray(1 / count)

    count = prod(node[0].shape[axis] for axis in axes)
    return _average(node, build, count, summed)


def patterns_around(plain: Mapping[str, Converter]) -> dict[str, Pattern]:
    return {
        **{kind: partial(_select, plain[kind]) for kind in _SELECTING.split()},
        "Resize": partial(_resize, plain["Resize"]),
        "Pad": partial(_pad, plain["Pad"]),
        "Transpose": _transpose,
        "Relu": lambda node, build: _clamp(node[0], 0, inf),
        "Clip": _clip,
        "Add": _add,
        "Sum": _add,
        "Concat": _concat,
        "AveragePool": _average_pool,
        "GlobalAveragePool": lambda node, build: _mean(node, build, range(2, node[0].rank), True),
        "ReduceMean": lambda node, build: _mean(node, build, *reduced_axes(node)),
    }
