"""Attention, as its two products and a softmax. `lowering/attention` makes one kernel of them."""

import numpy as np
from xdsl.dialects import math

from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.ops.reduction import reduce_axes
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor, broadcast_shape, indices_over


def _by_head(build: Builder, tensor: Tensor, heads: int) -> Tensor:
    """By sample, head, token and channel."""
    if tensor.rank == 4:
        return tensor
    if tensor.rank != 3 or heads < 1 or tensor.shape[2] % heads:
        raise Error(f"an input of shape {tensor.shape} cannot be divided into {heads} heads")
    split = build.reshape(tensor, [*tensor.shape[:2], heads, tensor.shape[2] // heads])
    return build.transpose(split, [0, 2, 1, 3])


def _biases(node: Node, build: Builder, scores: Tensor) -> list[Tensor]:
    queries, keys = scores.shape[2:]
    biases: list[Tensor] = []
    if mask := node.optional(3):
        if mask.dtype == np.bool_:
            allowed = Tensor.constant(0, scores.dtype)
            mask = build.map(lambda flag, zero: flag.select(zero, -np.inf), mask, allowed)
        biases.append(build.pad(mask, [0], [max(keys - mask.shape[-1], 0)], -np.inf))
        if broadcast_shape(biases[0].shape, scores.shape) != scores.shape:
            raise Error(f"a mask of shape {mask.shape} does not fit scores of {scores.shape}")
    if node.attribute("is_causal"):
        later = np.triu(np.full((queries, keys), -np.inf), 1)
        biases.append(Tensor.constant(later, scores.dtype))
    return biases


def _softmax(build: Builder, scores: Tensor) -> Tensor:
    """A query from which all keys are masked gets weights of zero."""
    limits = np.finfo(scores.dtype)
    peak = build.map(lambda x: x.max(float(limits.min)), reduce_axes("max", build, scores, [3]))
    powers = build.map(lambda x, top: (x - top).apply(math.ExpOp), scores, peak)
    total = build.map(lambda x: x.max(float(limits.tiny)), reduce_axes("add", build, powers, [3]))
    return build.map(lambda power, whole: power / whole, powers, total)


def _attention(node: Node, build: Builder) -> Tensor:
    if any(node.inputs[4:]) or any(node.proto.output[1:]):
        raise Error("a cache of keys and values, or an output of the scores, is not supported")
    node.choice("softmax_precision", (1,))
    node.without_effect("qk_matmul_output_mode")
    counts = node.attribute("q_num_heads", 0), *[node.attribute("kv_num_heads", 0)] * 2
    queries, keys, values = (_by_head(build, node[n], count) for n, count in enumerate(counts))
    (batch, heads, length, depth), (_, shared, count, channels) = queries.shape, values.shape
    if keys.shape != (batch, shared, count, depth) or values.shape[0] != batch or heads % shared:
        raise Error(f"the shapes {queries.shape}, {keys.shape} and {values.shape} do not match")
    scale, cap = node.attribute("scale", depth**-0.5), node.attribute("softcap", 0.0)

    def scaled(score: Scalar, *biases: Scalar) -> Scalar:
        score = (score * (scale / cap)).apply(math.TanhOp) * cap if cap > 0 else score * scale
        return sum(biases, score)

    n, head, row, column = indices_over(shape := [batch, heads, length, count])
    k, group = Index.of("k"), head // (heads // shared)
    scores = build.contract(
        queries[[n, head, row, k]], keys[[n, group, column, k]], shape, {"k": depth}
    )
    weights = _softmax(build, build.map(scaled, scores, *_biases(node, build, scores)))
    reads = weights[[n, head, row, k]], values[[n, group, k, column]]
    result = build.contract(*reads, [batch, heads, length, channels], {"k": count})
    if node[0].rank == 4:
        return result
    return build.reshape(build.transpose(result, [0, 2, 1, 3]), [batch, length, heads * channels])


CONVERTERS: dict[str, Converter] = {"Attention": widened(_attention)}
