"""Keeping long sums accurate in half precision."""

import numpy as np

from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.tensors import Tensor


def widened(converter: Converter) -> Converter:
    """`converter`, computing in f32 where the node has f16: a sum in f16 stops growing at 2048."""

    def convert(node: Node, build: Builder) -> Tensor | list[Tensor]:
        dtype = node[0].dtype
        node.inputs = [
            build.cast(t, np.dtype(np.float32)) if t and t.dtype == np.float16 else t
            for t in node.inputs
        ]
        results = converter(node, build)
        first, *others = [results] if isinstance(results, Tensor) else results
        return [build.cast(first, dtype), *others]

    return convert
