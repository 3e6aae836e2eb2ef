"""The branches of a sum that one convolution can compute together, and its filter for that."""

from dataclasses import dataclass, field, replace

import numpy as np
from xdsl.ir import Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConcatOp, ConvolutionOp, ElementwiseOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.types import element_of, is_float, shape_of
from convopt.ir.editing import emit
from convopt.passes.graph.linear import (
    Array,
    Linear,
    bias_of,
    is_only_yielded,
    linear_start,
    per_channel,
)

_MAX_BRANCHES = 8


def has_foldable_filter(op: ConvolutionOp) -> bool:
    # A narrow filter would lose accuracy. A reader also computes pad lanes and halos.
    is_uniform = element_of(op.filter) == op.accumulator == element_of(op.result)
    is_constant = constant_elements(op.filter) is not None and is_float(op.filter)
    return is_uniform and is_constant and op.settings.output_layout.is_plain


@dataclass
class Branches:
    """Each is a row of a `Linear`'s scale. The first is `main`, and None is its input itself."""

    main: ConvolutionOp
    most: int = _MAX_BRANCHES
    found: list[ConvolutionOp | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.found.append(self.main)

    def linear_start(self, op: ElementwiseOp, depth: int = 0) -> tuple[SSAValue, Linear] | None:
        """As `linear.linear_start`, for an op with one iteration for each element of the sum."""
        loops, layout = op.loops, self.main.settings.output_layout
        if not op.is_plain or shape_of(op.result) != shape_of(self.main.result):
            return None
        channel, channels = list(loops)[layout.order.index("c")], self.main.geometry.filters
        arguments: list[Linear | Array | None] = []
        for read in op.reads:
            if constant_elements(read.tensor) is not None:
                arguments.append(per_channel(read, channel, channels))
            elif shape_of(read.tensor) == shape_of(op.result) and read.is_reshape(loops):
                arguments.append(self._as_linear(read.tensor, depth))
            elif read.tensor is self.main.result:
                return None
            else:
                arguments.append(None)
        found = linear_start(op.body.block, arguments)
        return found if found and (depth or found[1].scale[0].any() or self.most == 1) else None

    def _as_linear(self, value: SSAValue, depth: int) -> Linear | None:
        op = value.owner
        if op is self.main:
            return bias_of(self.main, self._row(self.main))
        if len(self.found) == self.most or depth == _MAX_BRANCHES:
            return None
        if value is self.main.image:  # An epilogue adds a plain residual for nothing.
            return self._row(None) if depth and self._can_copy_input() else None
        if len(users(value)) != 1:
            return None
        if isinstance(op, ConvolutionOp):
            fits = has_foldable_filter(op) and (self._covers(op) or self._can_stand_beside(op))
            return bias_of(op, self._row(op)) if fits else None
        found = self.linear_start(op, depth + 1) if isinstance(op, ElementwiseOp) else None
        return found[1] if found and is_only_yielded(found[0]) else None

    def _row(self, branch: ConvolutionOp | None) -> Linear:
        self.found += [] if branch in self.found else [branch]
        return Linear(np.eye(self.most)[self.found.index(branch), :, None], 0.0)

    def _can_copy_input(self) -> bool:
        settings, axes = self.main.settings, self.main.geometry.axes
        is_alike = settings.input_layout == settings.output_layout and set(settings.strides) == {1}
        has_centre = all(_taps(axis, Axis(axis.letter, axis.size, 1)) for axis in axes)
        return is_alike and has_centre and self.main.image.type == self.main.result.type

    def _covers(self, op: ConvolutionOp) -> bool:
        """Whether `op` reads only cells that the main layer reads for the same result."""
        own, other = self.main.settings, op.settings
        same = replace(other, pads=own.pads, dilations=own.dilations, layouts=own.layouts) == own
        is_alike = same and other.layouts[::2] == own.layouts[::2] and op.image is self.main.image
        return is_alike and all(map(_taps, self.main.geometry.axes, op.geometry.axes))

    def _can_stand_beside(self, op: ConvolutionOp) -> bool:
        """Both inputs are computed into one tensor, and one result is not written and read again.

        A strided input would have to be copied, which was measured to cost all that this saves.
        """
        pair, layout = (self.main, op), self.main.settings.output_layout
        layouts = {x for e in pair for x in (e.settings.input_layout, e.settings.output_layout)}
        is_alike = (
            layouts == {layout.channels_last} and len({element_of(e.image) for e in pair}) == 1
        )
        is_dense = all(e.geometry.is_pointwise and e.geometry.groups == 1 for e in pair)
        return (
            is_alike and is_dense and sum(e.geometry.channels for e in pair) <= op.geometry.filters
        )

    def _used(self, linear: Linear) -> list[tuple[ConvolutionOp | None, Array]]:
        rows = zip(
            self.found, np.broadcast_to(linear.scale, (self.most, self.main.geometry.filters))
        )
        return [(branch, scale) for branch, scale in rows if branch is self.main or scale.any()]

    def _beside(self, linear: Linear) -> list[ConvolutionOp]:
        return [op for op, _ in self._used(linear)[1:] if op and not self._covers(op)]

    def filter(self, linear: Linear) -> Array:
        """In the layout of the main layer's. It is computed in float64."""
        main, ((_, scale), *others) = self.main, self._used(linear)
        weights, beside = _weights(main), self._beside(linear)
        if not others and (scale == 1).all():
            return _in_layout(weights, main)
        total = np.empty_like(weights, np.float64 if others else None)
        np.multiply(weights, _column(scale, weights), out=total, dtype=np.float64)
        parts, axes = [total], main.geometry.axes
        for op, scale in others:
            added = _weights(op) if op else _identity(weights)
            added = added * _column(scale, added)
            if op in beside:
                parts.append(added)
            else:
                own = op.geometry.axes if op else [Axis(a.letter, a.size, 1) for a in axes]
                total[(..., *np.ix_(*map(_taps, axes, own)))] += added
        return _in_layout(np.concatenate(parts, 1).astype(weights.dtype) if others else total, main)

    def input(self, linear: Linear, before: Operation) -> SSAValue:
        """What that filter applies to."""
        image, *others = (op.image for op in (self.main, *self._beside(linear)))
        last = len(shape_of(image)) - 1
        return emit(before, ConcatOp.get([image, *others], last)) if others else image


def _taps(main: Axis, branch: Axis) -> list[int]:
    """Those of `main` that read the same cells as the taps of `branch`. Empty if one has none."""
    cells = [tap * main.dilation - main.before for tap in range(main.kernel)]
    wanted = [tap * branch.dilation - branch.before for tap in range(branch.kernel)]
    return list(map(cells.index, wanted)) if set(wanted) <= set(cells) else []


def _weights(op: ConvolutionOp) -> Array:
    """By filter, channel and tap."""
    elements, layout = constant_elements(op.filter), op.settings.filter_layout
    assert elements is not None
    return to_array(elements).transpose(list(map(layout.order.index, f"fc{layout.spatial}")))


def _in_layout(weights: Array, op: ConvolutionOp) -> Array:
    layout = op.settings.filter_layout
    return weights.transpose(list(map(f"fc{layout.spatial}".index, layout.order)))


def _column(scale: Array, weights: Array) -> Array:
    return scale.reshape(-1, *[1] * (weights.ndim - 1))


def _identity(like: Array) -> Array:
    """The 1x1 filter that copies its input, in as many groups as `like` has."""
    filters, channels, *taps = like.shape
    copying = np.tile(np.eye(channels), (filters // channels, 1))
    return copying.reshape(filters, channels, *[1] * len(taps))
