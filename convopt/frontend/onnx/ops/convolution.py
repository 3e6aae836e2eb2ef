"""Conv and ConvTranspose."""

from dataclasses import replace

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.settings import Settings
from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.sliding import (
    AUTO_PADS,
    per_axis,
    share_padding,
    sliding_axes,
    written_axes,
)
from convopt.frontend.onnx.tensors import Tensor, indices_over


def bias_of(node: Node, filters: int) -> Tensor | None:
    if (bias := node.optional(2)) is not None and bias.shape != (filters,):
        raise Error(f"its bias must have the shape ({filters},), not {bias.shape}")
    return bias


def _conv(node: Node, build: Builder) -> Tensor:
    node.require_floats()
    axes = sliding_axes(node, node[1].shape[2:])
    bias = bias_of(node, node[1].shape[0])
    settings = Settings(groups=node.attribute("group", 1)).along(axes)
    if bias is None:
        return build.convolution(node[0], node[1], settings, lambda total: total)
    extras = [bias[[Index.of("c")]]]
    return build.convolution(node[0], node[1], settings, lambda total, b: total + b, extras)


def _transposed_axes(node: Node) -> list[tuple[Axis, int]]:
    """Each with the length of the result, after `before` cells are cropped from its start."""
    axes, auto_pad = written_axes(node, node[1].shape[2:]), node.choice("auto_pad", AUTO_PADS)
    extras = per_axis(node, "output_padding", len(axes), 0)
    full = [(a.size - 1) * a.stride + a.span + extra for a, extra in zip(axes, extras)]
    if node.attribute("output_shape") is not None:
        lengths = per_axis(node, "output_shape", len(axes), 1)
    elif auto_pad.startswith("SAME"):
        lengths = [axis.size * axis.stride for axis in axes]
    else:
        return [(axis, size - axis.before - axis.after) for axis, size in zip(axes, full)]
    return [
        (share_padding(axis, size - length, auto_pad), length)
        for axis, size, length in zip(axes, full, lengths)
    ]


def _forward_axis(axis: Axis, length: int) -> Axis:
    """Of the convolution whose gradient this is. Its input ends where it would gain an output."""
    reach = (axis.size - 1) * axis.stride + axis.span
    size = min(length, reach + axis.stride - 1 - axis.before)
    return replace(axis, size=size, after=max(reach - axis.before - size, 0))


def _conv_transpose(node: Node, build: Builder) -> Tensor:
    """The gradient of a convolution with respect to its input."""
    node.require_floats()
    image, weights, groups = node[0], node[1], node.attribute("group", 1)
    axes, lengths = zip(*_transposed_axes(node))
    channels, group_filters = weights.shape[:2]
    if groups < 1 or channels % groups or channels != image.shape[1]:
        raise Error(f"a filter of {weights.shape} in {groups} groups does not fit {image.shape}")
    if any(size < 1 for size in lengths):
        raise Error(f"the pads leave a result of {list(lengths)}")
    bias, leading = bias_of(node, groups * group_filters), [image.shape[0], groups * group_filters]
    forward = list(map(_forward_axis, axes, lengths))
    sizes = [axis.size for axis in forward]
    if any(size < 1 for size in (image.shape[0], *sizes)):
        result = filled([*leading, *lengths], 0, image.dtype)
    else:
        settings = Settings(groups=groups).along(forward)
        result = build.input_gradient(image, weights, settings, [*leading, *sizes])
        result = build.pad(result, [0] * len(sizes), [a - b for a, b in zip(lengths, sizes)])
    if bias is None:
        return result
    elements = [result[indices_over(result.shape)], bias[[Index.of("c")]]]
    return build.elementwise(lambda total, b: total + b, elements, result.shape)


CONVERTERS: dict[str, Converter] = {"Conv": _conv, "ConvTranspose": _conv_transpose}
