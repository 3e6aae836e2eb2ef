"""Conv and ConvTranspose."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.dialects.conv.convolution import Settings
from convopt.dialects.conv.geometry import Axis, ceil_div
from convopt.dialects.index import Index, delinearize, linearize
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.sliding import (
    AUTO_PADS,
    per_axis,
    share_padding,
    sliding_axes,
    written_axes,
)
from convopt.frontend.onnx.tensors import Tensor, indices_over


def settings_of(axes: Sequence[Axis], groups: int) -> Settings:
    return Settings(
        strides=[axis.stride for axis in axes],
        dilations=[axis.dilation for axis in axes],
        pads=[axis.before for axis in axes] + [axis.after for axis in axes],
        groups=groups,
    )


def _convolve(
    build: Builder,
    image: Tensor,
    filter_: Tensor,
    bias: Tensor | None,
    axes: Sequence[Axis],
    groups: int,
) -> Tensor:
    settings = settings_of(axes, groups)
    if bias is None:
        return build.convolution(image, filter_, settings, lambda total: total)
    extras = [bias[[Index.of("c")]]]
    return build.convolution(image, filter_, settings, lambda total, b: total + b, extras)


def bias_of(node: Node, filters: int) -> Tensor | None:
    if (bias := node.optional(2)) is not None and bias.shape != (filters,):
        raise Error(f"its bias must have the shape ({filters},), not {bias.shape}")
    return bias


def _conv(node: Node, build: Builder) -> Tensor:
    node.require_floats()
    axes = sliding_axes(node, node[1].shape[2:])
    bias = bias_of(node, node[1].shape[0])
    return _convolve(build, node[0], node[1], bias, axes, node.attribute("group", 1))


@dataclass(frozen=True)
class _Phases:
    """One axis of a transposed convolution, as a convolution with stride 1.

    Tap k of input i lands on cell `i * stride + k * dilation`. So the cells with one remainder
    modulo the stride, a phase, are reached by the same few taps: each phase is a small convolution.
    """

    axis: Axis
    length: int
    """Of the result, after `axis.before` cells are cropped from its start."""

    @property
    def _spacing(self) -> int:
        """With a single phase, the dilation stays one and need not be written out as zeros."""
        return self.axis.dilation if self.axis.stride == 1 else 1

    @property
    def _taps(self) -> int:
        return ceil_div(self.axis.span, self.axis.stride * self._spacing)

    @property
    def _skipped(self) -> int:
        """The leading outputs that are cropped anyway, as far as less padding avoids them."""
        return min(self.axis.before // self.axis.stride, (self._taps - 1) * self._spacing)

    @property
    def convolved(self) -> Axis:
        axis = self.axis
        before = (self._taps - 1) * self._spacing - self._skipped
        after = max((axis.before + self.length - 1) // axis.stride - (axis.size - 1), 0)
        return Axis(axis.letter, axis.size, self._taps, 1, self._spacing, before, after)

    def original_tap(self, phase: Index, tap: Index) -> Index:
        """Out of bounds, which reads as zero, where the phase has no such tap."""
        axis = self.axis
        offset = (self._taps - 1 - tap) * (axis.stride * self._spacing) + phase
        return offset // axis.dilation + offset % axis.dilation * axis.kernel

    def source(self, output: Index) -> tuple[Index, Index]:
        """The phase of a cell of the result, and its place in that phase."""
        cell = output + self.axis.before
        return cell % self.axis.stride, cell // self.axis.stride - self._skipped


def _transposed_axes(node: Node) -> list[_Phases]:
    axes, auto_pad = written_axes(node, node[1].shape[2:]), node.choice("auto_pad", AUTO_PADS)
    extras = per_axis(node, "output_padding", len(axes), 0)
    full = [(a.size - 1) * a.stride + a.span + extra for a, extra in zip(axes, extras)]
    if node.attribute("output_shape") is not None:
        lengths = per_axis(node, "output_shape", len(axes), 1)
    elif auto_pad.startswith("SAME"):
        lengths = [axis.size * axis.stride for axis in axes]
    else:
        return [_Phases(axis, size - axis.before - axis.after) for axis, size in zip(axes, full)]
    return [
        _Phases(share_padding(axis, size - length, auto_pad), length)
        for axis, size, length in zip(axes, full, lengths)
    ]


def _conv_transpose(node: Node, build: Builder) -> Tensor:
    """One convolution makes all the phases, as channels, and a window interleaves them."""
    node.require_floats()
    image, weights, groups = node[0], node[1], node.attribute("group", 1)
    axes = _transposed_axes(node)
    channels, group_filters = weights.shape[:2]
    if groups < 1 or channels % groups or channels != image.shape[1]:
        raise Error(f"a filter of {weights.shape} in {groups} groups does not fit {image.shape}")
    if min(lengths := [axis.length for axis in axes]) < 1:
        raise Error(f"the pads leave a result of {lengths}")
    convolved = [axis.convolved for axis in axes]
    # What the convolution's channels count, from the slowest to the fastest.
    digits = [groups, *(axis.axis.stride for axis in axes), group_filters]

    shape = [prod(digits), channels // groups, *(axis.kernel for axis in convolved)]
    f, c, *taps = indices_over(shape)
    group, *phases, member = delinearize(f, digits)
    original = [axis.original_tap(*place) for axis, *place in zip(axes, phases, taps)]
    filter_ = build.window(weights[[group * shape[1] + c, member, *original]], shape)
    if (bias := bias_of(node, groups * group_filters)) is not None:
        group, *_, member = delinearize(indices_over(shape[:1])[0], digits)
        bias = build.window(bias[[group * group_filters + member]], shape[:1])
    stacked = _convolve(build, image, filter_, bias, convolved, groups)

    shape = [image.shape[0], groups * group_filters, *lengths]
    n, c, *cells = indices_over(shape)
    phases, places = zip(*(axis.source(cell) for axis, cell in zip(axes, cells)))
    channel = linearize([c // group_filters, *phases, c % group_filters], digits)
    return build.window(stacked[[n, channel, *places]], shape)


CONVERTERS: dict[str, Converter] = {"Conv": _conv, "ConvTranspose": _conv_transpose}
