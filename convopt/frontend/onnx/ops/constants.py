"""Ops whose result is known at compile time, or made of symbolic sizes."""

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import Tensor, indices_over
from convopt.multiples import ceil_div
from convopt.sizes import as_ratio, is_symbolic

_SPELLINGS = {
    "value": None,
    "sparse_value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def _constant(node: Node, build: Builder) -> Tensor:
    for name, dtype in _SPELLINGS.items():
        if (value := node.attribute(name)) is not None:
            return Tensor.constant(value, dtype)
    raise Error(f"it needs one of the attributes {', '.join(_SPELLINGS)}")


def _constant_of_shape(node: Node, build: Builder) -> Tensor:
    value = node.attribute("value", np.zeros(1, np.float32))
    if is_symbolic(*(shape := node.integers("shape", 0) or [])):
        return build.elementwise(lambda x: x, [Tensor.constant(value.reshape(()))[[]]], shape)
    return filled(shape, value.item(), value.dtype)


def _shape(node: Node, build: Builder) -> Tensor:
    sizes = node[0].shape[node.attribute("start") : node.attribute("end")]
    return Tensor.of_sizes(sizes, [len(sizes)], np.int64)


def symbolic_range(node: Node, build: Builder) -> Tensor:
    """A Range of constants is folded instead."""
    limits = [(t.array if t.sizes is None else t.sizes) for t in node.present]
    start, end, step = (np.asarray(n).item() for n in limits)
    if any(n is None or (not is_symbolic(n) and n != int(n)) for n in (start, end, step)):
        raise Error("it is not supported on run-time values")
    start, end, step = (n if is_symbolic(n) else int(n) for n in (start, end, step))
    length, denominator = as_ratio(end - start if step > 0 else start - end)
    if as_ratio(start)[1] * as_ratio(step)[1] != 1:
        raise Error("it is not supported on fractions of sizes")
    shape = [ceil_div(length, abs(step) * denominator)]
    return build.cast(build.iota(indices_over(shape)[0] * step + start, shape), node[0].dtype)


CONVERTERS: dict[str, Converter] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
    "Size": lambda node, build: Tensor.of_sizes([node[0].size], (), np.int64),
}
