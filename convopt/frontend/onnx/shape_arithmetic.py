"""Computing on the result of a Shape node that has symbolic sizes.

Exporters write `x.view(n, -1, h // 2)` as Shape, Gather, Div and Concat nodes. With fixed sizes
those fold to constants. Here they fold to arrays of `Size`s, which a Reshape can take as well.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.files import Array, numpy_type
from convopt.frontend.onnx.node import Node
from convopt.frontend.onnx.ops import CONVERTERS
from convopt.frontend.onnx.support import kind_of
from convopt.frontend.onnx.tensors import Tensor
from convopt.frontend.size_arithmetic import (
    Inexact,
    equal,
    exact,
    exact_quotient,
    floor,
    quotient,
    truncated,
)

_MOST_ELEMENTS = 64  # A shape or a list of pads is shorter. Anything longer is data.
_MOVES = ("Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze")
_MOVES += ("Transpose", "Unsqueeze")


_FORMULAS: dict[str, Callable[..., Any]] = {
    "Abs": abs,
    "Add": operator.add,
    "Ceil": lambda x: -floor(-x),
    "Floor": floor,
    "Max": lambda *numbers: reduce(max, numbers),
    "Min": lambda *numbers: reduce(min, numbers),
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Sub": operator.sub,
    "Where": lambda holds, first, second: first if holds else second,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "Equal": equal,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
}


def fold_sizes(node: Node, build: Builder) -> Sequence[Tensor] | None:
    """The results, if the node only computes on sizes and constants."""
    inputs, kind = node.present, kind_of(node.proto)
    if all(tensor.sizes is None for tensor in inputs):
        return None
    if any((t.sizes is None and t.array is None) or t.size > _MOST_ELEMENTS for t in inputs):
        return None
    try:
        return _moved(node, build) if kind in _MOVES else _computed(node)
    except Inexact:
        return None


def _numbers(tensor: Tensor) -> Array:
    if tensor.sizes is not None:
        return tensor.sizes
    assert tensor.array is not None
    if tensor.dtype.kind == "b":
        return tensor.array
    return Tensor.array_of(list(map(exact, tensor.array.ravel().tolist())), tensor.shape)


def _moved(node: Node, build: Builder) -> list[Tensor] | None:
    """The converter moves a number for each element, as it would any constant."""
    count = len(node.inputs) if node.proto.op_type == "Concat" else 1
    data, options = node.present[:count], node.inputs[count:]
    if any(tensor and tensor.array is None for tensor in options):
        return None
    elements: list[Any] = []
    for position, tensor in enumerate(data):
        numbers = np.arange(tensor.size).reshape(tensor.shape) + len(elements)
        elements += _numbers(tensor).ravel().tolist()
        options.insert(position, Tensor.constant(numbers))
    node.inputs = options
    moved = CONVERTERS[node.proto.op_type](node, build)
    places = (np.asarray(t.array) for t in ([moved] if isinstance(moved, Tensor) else moved))
    return [Tensor.of_sizes([elements[n] for n in p.flat], p.shape, data[0].dtype) for p in places]


def _clipped(picks: Sequence[Callable[..., Any]], number: Any, *limits: Any) -> Any:
    for pick, limit in zip(picks, limits):
        number = pick(number, limit)
    return number


def _computed(node: Node) -> list[Tensor] | None:
    kind, dtype = str(kind_of(node.proto)), node.present[-1].dtype
    if kind == "ReduceProd" and node[0].rank == 1 and not node.attribute("noop_with_empty_axes"):
        node.without_effect("axes")
        shape = (1,) * node.attribute("keepdims", 1)
        return [Tensor.of_sizes([prod(_numbers(node[0]).tolist())], shape, node[0].dtype)]
    if kind == "Cast":
        dtype = numpy_type(node.attribute("to"))
        if dtype.kind not in "if" or dtype.itemsize < 4:
            return None
        node.without_effect("saturate")
        formula = truncated if dtype.kind == "i" else exact
    elif kind == "Clip" and node.opset >= 11:
        picks = [pick for pick, limit in zip((max, min), node.inputs[1:]) if limit]
        formula = partial(_clipped, picks)
    elif kind == "Div":
        formula = exact_quotient if dtype.kind == "f" else quotient
    elif kind == "Mod" and dtype.kind == "i" and not node.attribute("fmod"):
        formula = operator.mod
    elif kind in _COMPARISONS:
        formula, dtype = _COMPARISONS[kind], np.dtype(np.bool_)
    elif not (formula := _FORMULAS.get(kind)):
        return None
    operands = np.broadcast_arrays(*map(_numbers, node.present))
    results = map(formula, *(operand.ravel().tolist() for operand in operands))
    return [Tensor.of_sizes(list(map(exact, results)), operands[0].shape, dtype)]
