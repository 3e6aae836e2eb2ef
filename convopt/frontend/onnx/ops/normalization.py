"""The normalisations, and Softmax."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from xdsl.dialects import math

from convopt.dialects.conv.scalar import softmax_exp
from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.precision import widened
from convopt.frontend.onnx.ops.reduction import mean, reduce_axes
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor, indices_over


def _epsilon(node: Node) -> float:
    return node.attribute("epsilon", 1e-5)


def _channel_parameters(node: Node) -> list[Tensor]:
    """Every input but the first."""
    shape = node[0].shape[1:2] or (1,)
    if not node.attribute("spatial", 1) and node[1].rank > 1:  # Up to opset 8.
        shape = node[0].shape[1:]
    for tensor in (parameters := [node[place] for place in range(1, len(node.inputs))]):
        if tensor.shape != shape:
            raise Error(f"its parameters must have the shape {shape}, not {tensor.shape}")
    return parameters


def _scale_channels(build: Builder, image: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    indices = indices_over(image.shape)
    channel = indices[1 : 1 + scale.rank] or [Index()]
    elements = [image[indices], *(build.cast(t, image.dtype)[channel] for t in (scale, shift))]
    return build.elementwise(lambda x, a, b: x * a + b, elements, image.shape)


def _batch_normalization(node: Node, build: Builder) -> Tensor:
    node.without_effect("momentum")
    if not (is_training := node.attribute("training_mode")) and any(node.proto.output[1:]):
        raise Error("it has the outputs of training mode, which is not supported before opset 14")
    image, parameters, epsilon = node[0], _channel_parameters(node), _epsilon(node)
    if is_training:  # PyTorch standardises the weights of NFNets with it.
        axes = [axis for axis in range(image.rank) if axis != 1]
        return _scale_channels(build, _standardize(build, image, epsilon, axes)[0], *parameters[:2])
    known = [t.array.astype(np.float64) for t in parameters if t.array is not None]
    if len(known) == len(parameters):
        gain, bias, average, variance = known
        factor = gain / np.sqrt(variance + epsilon)
        scale = Tensor.constant(factor, name="scale")
        shift = Tensor.constant(bias - average * factor, name="shift")
    else:
        gain, bias, average, variance = (build.cast(t, image.dtype) for t in parameters)
        scale = build.map(lambda g, v: g / (v + epsilon).apply(math.SqrtOp), gain, variance)
        shift = build.map(lambda b, m, s: b - m * s, bias, average, scale)
    return _scale_channels(build, image, scale, shift)


def _standardize(
    build: Builder, tensor: Tensor, epsilon: float, *axes: Sequence[int]
) -> list[Tensor]:
    """The tensor with mean 0 and variance 1, its mean, and 1 / its deviation.

    A mean is taken over each list of `axes` in turn.
    """

    def mean_of(terms: Tensor) -> Tensor:
        return reduce(partial(mean, build), axes, terms)

    def squared_distance(x: Scalar, center: Scalar) -> Scalar:
        distance = x - center
        return distance * distance

    average = mean_of(tensor)
    variance = mean_of(build.map(squared_distance, tensor, average))
    factor = build.map(lambda v: (v + epsilon).apply(math.RsqrtOp), variance)
    return [build.map(lambda x, m, f: (x - m) * f, tensor, average, factor), average, factor]


def _standardize_groups(build: Builder, image: Tensor, groups: int, epsilon: float) -> Tensor:
    """The pixels are summed first, because a group may have too few channels to fill a vector."""
    batch, channels, *pixels = image.shape
    grouped = build.reshape(image, [batch, groups, channels // groups, *pixels])
    standard = _standardize(build, grouped, epsilon, range(3, grouped.rank), [2])[0]
    return build.reshape(standard, image.shape)


def _instance_normalization(node: Node, build: Builder) -> Tensor:
    tensor, parameters, epsilon = node[0], _channel_parameters(node), _epsilon(node)
    image = tensor.reshaped_from
    # PyTorch exports a group norm as this op, on an image whose groups it has made the channels.
    if image and min(image.rank, tensor.rank) > 2 and tensor.size and _are_groups(tensor, image):
        groups = tensor.shape[1]
        channel = [indices_over(image.shape[1:2])[0] // (image.shape[1] // groups)]
        scale, shift = (build.window(t[channel], image.shape[1:2]) for t in parameters)
        standard = _standardize_groups(build, image, groups, epsilon)
        return build.reshape(_scale_channels(build, standard, scale, shift), tensor.shape)
    standard = _standardize(build, tensor, epsilon, range(2, tensor.rank))[0]
    return _scale_channels(build, standard, *parameters)


def _are_groups(tensor: Tensor, image: Tensor) -> bool:
    return tensor.shape[0] == image.shape[0] and image.shape[1] % tensor.shape[1] == 0


def _group_normalization(node: Node, build: Builder) -> Tensor:
    node.choice("stash_type", (1,))
    image, groups = node[0], node.attribute("num_groups")
    if image.rank < 2 or groups < 1 or image.shape[1] % groups:
        raise Error(f"the channels of {image.shape} cannot be divided into {groups} groups")
    standard = _standardize_groups(build, image, groups, _epsilon(node))
    return _scale_channels(build, standard, *_channel_parameters(node))


def _layer_normalization(node: Node, build: Builder) -> list[Tensor]:
    node.choice("stash_type", (1,))
    axes = range(node[0].axis(node.attribute("axis", -1)), node[0].rank)
    standard, *statistics = _standardize(build, node[0], _epsilon(node), axes)
    result = build.map(
        lambda x, scale, shift=None: x * scale if shift is None else x * scale + shift,
        standard,
        *node.present[1:],
    )
    return [result, *(build.cast(tensor, np.dtype(np.float32)) for tensor in statistics)]


def _local_response_normalization(node: Node, build: Builder) -> Tensor:
    image, size = node[0], node.attribute("size")
    if image.rank < 2 or size < 1:
        raise Error(f"a window of {size} channels does not fit the shape {image.shape}")
    alpha, beta = node.attribute("alpha", 1e-4), node.attribute("beta", 0.75)
    bias, spatial = node.attribute("bias", 1.0), [0] * (image.rank - 2)
    squares = build.map(lambda x: x * x, image)
    padded = build.pad(squares, [(size - 1) // 2, *spatial], [size // 2, *spatial])
    n, c, *cells = indices_over(image.shape)
    total = build.reduce("add", padded[[n, c + Index.of("kc"), *cells]], image.shape, {"kc": size})

    def normalized(x: Scalar, energy: Scalar) -> Scalar:
        base = energy * (alpha / size) + bias
        if beta != 0.75:
            return x / base.apply(math.PowFOp, beta)
        root = base.apply(math.SqrtOp)  # The usual exponent: square roots have vector instructions.
        return x / (root * root.apply(math.SqrtOp))

    return build.map(normalized, image, total)


def _softmax(node: Node, build: Builder) -> Tensor:
    tensor = node[0]
    if node.opset < 13:
        axes = range(tensor.axis(node.attribute("axis", 1)), tensor.rank)
    else:
        axes = [tensor.axis(node.attribute("axis", -1))]
    peak = reduce_axes("max", build, tensor, axes)
    powers = build.map(lambda x, top: (x - top).apply(softmax_exp), tensor, peak)
    total = reduce_axes("add", build, powers, axes)
    if node.proto.op_type != "LogSoftmax":
        return build.map(lambda power, whole: power / whole, powers, total)
    logarithm = build.map(lambda whole: whole.apply(math.LogOp), total)
    return build.map(lambda x, top, log: x - top - log, tensor, peak, logarithm)


CONVERTERS: dict[str, Converter] = {
    "BatchNormalization": widened(_batch_normalization),
    "GroupNormalization": widened(_group_normalization),
    "InstanceNormalization": widened(_instance_normalization),
    "LayerNormalization": widened(_layer_normalization),
    "LogSoftmax": widened(_softmax),
    "LRN": widened(_local_response_normalization),
    "Softmax": widened(_softmax),
}
