"""What onnxruntime's optimiser merges standard ops into. Each is taken apart again.

The graph passes then fuse the parts, as they would have in the original model.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from onnx import defs, helper

from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import Tensor

# Each with the attributes that its parameters stand for, in order.
_ACTIVATIONS = {
    "Clip": ("min", "max"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Selu": ("alpha", "gamma"),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
}


class _Parts:
    """Converts the standard ops that one fused node stands for."""

    def __init__(self, node: Node, build: Builder, plain: Mapping[str, Converter]) -> None:
        self.node, self.build, self._plain = node, build, plain

    def apply(self, kind: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        proto = helper.make_node(kind, [], [], **attributes)
        return self._convert(kind, Node(proto, defs.onnx_opset_version(), inputs))

    def as_written(self, kind: str, inputs: int) -> Tensor:
        """The op that has the node's own attributes, and its first `inputs`."""
        given, self.node.inputs = self.node.inputs, self.node.inputs[:inputs]
        result = self._convert(kind, self.node)
        self.node.inputs = given
        return result

    def _convert(self, kind: str, node: Node) -> Tensor:
        results = self._plain[kind](node, self.build)
        return results if isinstance(results, Tensor) else results[0]

    def plus(self, tensor: Tensor, position: int) -> Tensor:
        """With an optional input added."""
        addend = self.node.optional(position)
        return tensor if addend is None else self.apply("Add", tensor, addend)

    def activation(self) -> str | None:
        is_there = self.node.attribute("activation")
        return self.node.choice("activation", _ACTIVATIONS) if is_there else None


def _conv(parts: _Parts) -> Tensor:
    total = parts.plus(parts.as_written("Conv", 3), 3)
    values = parts.node.attribute("activation_params", [])
    if (kind := parts.activation()) is None:
        return total
    if len(values) < len(names := _ACTIVATIONS[kind]):
        raise Error(f"{kind} needs {len(names)} activation_params, not {values}")
    return parts.apply(kind, total, **dict(zip(names, values)))


def _gemm(parts: _Parts) -> Tensor:
    total = parts.as_written("Gemm", 3)
    if (kind := parts.activation()) is None:
        return total
    values = {name: parts.node.attribute(f"activation_{name}") for name in _ACTIVATIONS[kind]}
    return parts.apply(kind, total, **values)


def _matmul(parts: _Parts) -> Tensor:
    def operand(position: int, letter: str) -> Tensor:
        *order, last = range((tensor := parts.node[position]).rank or 1)
        if parts.node.attribute(f"transBatch{letter}"):
            order = [*order[1:], *order[:1]]
        order.insert(len(order) - bool(parts.node.attribute(f"trans{letter}")), last)
        return parts.build.transpose(tensor, order)

    product = parts.apply("MatMul", operand(0, "A"), operand(1, "B"))
    alpha = parts.node.attribute("alpha", 1.0)
    return product if alpha == 1 else parts.build.map(lambda x: x * alpha, product)


def _quick_gelu(parts: _Parts) -> Tensor:
    return parts.apply("Swish", parts.node[0], alpha=parts.node.attribute("alpha", 1.702))


def _gelu(approximate: str, parts: _Parts) -> Tensor:
    return parts.apply("Gelu", parts.plus(parts.node[0], 1), approximate=approximate)


def _skip_layer_normalization(parts: _Parts) -> Tensor:
    node = parts.node
    total = parts.plus(parts.apply("Add", node[0], node[1]), 4)
    epsilon = node.attribute("epsilon", 1e-12)
    return parts.apply("LayerNormalization", total, node[2], node.optional(3), epsilon=epsilon)


# For each op: how it is taken apart, and the most inputs that it has.
_FUSED: dict[str, tuple[Callable[[_Parts], Tensor], int]] = {
    "BiasGelu": (partial(_gelu, "none"), 2),
    "FastGelu": (partial(_gelu, "tanh"), 2),
    "FusedConv": (_conv, 4),
    "FusedGemm": (_gemm, 3),
    "FusedMatMul": (_matmul, 2),
    "Gelu": (partial(_gelu, "none"), 1),
    "QuickGelu": (_quick_gelu, 1),
    "SkipLayerNormalization": (_skip_layer_normalization, 5),
}


def _convert(kind: str, plain: Mapping[str, Converter], node: Node, build: Builder) -> Tensor:
    take_apart, most = _FUSED[kind]
    if len(node.inputs) > most:
        raise Error(f"it takes at most {most} inputs, not {len(node.inputs)}")
    return take_apart(_Parts(node, build, plain))


def converters_around(plain: Mapping[str, Converter]) -> dict[str, Converter]:
    return {f"com.microsoft.{kind}": partial(_convert, kind, plain) for kind in _FUSED}
