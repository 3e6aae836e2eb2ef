"""Quantised models, in QDQ form and in QOperator form.

DequantizeLinear emits nothing: its result only remembers the integers. An op that can work on
those does so, and defers its own result in turn, until a QuantizeLinear emits one short formula
from integers to integers. Any other op has the floats computed. A QOperator node is imported as
the QDQ pattern that it stands for.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.quantized import conversions, operators, patterns, products
from convopt.frontend.onnx.ops.quantized.values import Deferred, computed
from convopt.frontend.onnx.tensors import Tensor


def _convert(
    pattern: patterns.Pattern | None, plain: Converter, node: Node, build: Builder
) -> Tensor | Sequence[Tensor]:
    is_deferred = any(isinstance(tensor, Deferred) for tensor in node.present)
    if pattern and is_deferred and (results := pattern(node, build)):
        return results
    node.inputs = [tensor and computed(build, tensor) for tensor in node.inputs]
    return plain(node, build)


def converters_around(plain: Mapping[str, Converter]) -> dict[str, Converter]:
    """The `plain` converters, made to stay in integers where they can, and the quantised ops."""
    known = patterns.patterns_around(plain) | products.PATTERNS
    converters: dict[str, Converter] = {
        kind: partial(_convert, known.get(kind), converter)
        for kind, converter in {**plain, **products.CONVERTERS}.items()
    }
    return converters | conversions.CONVERTERS | operators.converters_around(converters)
