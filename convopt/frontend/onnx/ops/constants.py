"""Ops whose result is always known at compile time."""

import numpy as np

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import Tensor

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
    return filled(node.integers("shape", 0) or [], value.item(), value.dtype)


def _shape(node: Node, build: Builder) -> Tensor:
    return Tensor.constant(node[0].shape[node.attribute("start") : node.attribute("end")], np.int64)


CONVERTERS: dict[str, Converter] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
    "Size": lambda node, build: Tensor.constant(node[0].size, np.int64),
}
