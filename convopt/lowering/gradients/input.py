"""The input gradient, or transposed convolution, as convolutions of stride 1.

Forward, tap k of output o reads the cell `o * stride + k * dilation`. So the cells with one
remainder modulo the stride, a phase, meet the same few taps: each phase is a small convolution of
the gradient with those taps, reversed. No zero is inserted, in the gradient or in the filter.

    3 taps, stride 2:    dx[2 * o]     = dy[o - 1] * w[2] + dy[o] * w[0]
                         dx[2 * o + 1] = dy[o] * w[1]

Phases with equally many taps are the channels of one convolution. A window interleaves them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import gcd, prod

from xdsl.ir import Block, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.conv import ConcatOp, InputGradientOp
from convopt.dialects.conv.geometry import Axis, Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize, linearize
from convopt.lowering.gradients.expansion import Expansion
from convopt.multiples import ceil_div
from convopt.sizes import highest, lowest


@dataclass(frozen=True)
class _Piece:
    """Consecutive phases that one convolution computes, seen along one axis."""

    first: int
    axis: Axis
    """Of that convolution."""
    start: int
    """The place of its first output."""


class _Phases:
    """One axis. A phase goes by the number of its first tap.

    A cell's place in its phase is the forward output that reads it through that tap.
    """

    def __init__(self, forward: Axis) -> None:
        self.forward, self._common = forward, gcd(forward.stride, forward.dilation)
        self._period = forward.stride // self._common
        self._count = min(forward.kernel, self._period)
        self.width = gcd(self._count, forward.kernel % self._period)
        """The phases in a piece."""
        self.pieces = [self._piece(first) for first in range(0, self._count, self.width)]

    def _piece(self, first: int) -> _Piece:
        axis, spacing = self.forward, self.forward.dilation // self._common
        taps = ceil_div(axis.kernel - first, self._period)
        reach, last = (taps - 1) * spacing, first + self.width - 1
        needed = (axis.before + axis.size - 1 - first * axis.dilation) // axis.stride + 1
        end = axis.output + max(highest(needed - axis.output), 0)
        start = min(
            ceil_div(axis.before - last * axis.dilation, axis.stride), reach, lowest(end - 1)
        )
        pads = reach - start, end - axis.output
        return _Piece(first, Axis(axis.letter, axis.output, taps, 1, spacing, *pads), start)

    @property
    def is_whole(self) -> bool:
        """Whether one convolution gives just the cells, in order."""
        return self.forward.stride == 1 and self.pieces[0].axis.output == self.forward.size

    def forward_tap(self, piece: _Piece, member: Index, tap: Index) -> Index:
        return member + piece.first + (piece.axis.kernel - 1 - tap) * self._period

    def source(self, cell: Index) -> tuple[Index, Index, Index]:
        """Where a cell is among the joined pieces, and which member of its piece has it.

        The last index is positive if no tap meets the cell.
        """
        axis, padded = self.forward, cell + self.forward.before
        inverse = pow(axis.dilation // self._common, -1, self._period)
        phase = padded % axis.stride // self._common
        phase = phase if inverse <= 1 else phase * inverse % self._period
        offsets = accumulate((piece.axis.output for piece in self.pieces), initial=0)
        shifts = [offset - piece.start for offset, piece in zip(offsets, self.pieces)]
        position = (padded - phase * axis.dilation) // axis.stride + shifts[0]
        for piece, (earlier, shift) in zip(self.pieces[1:], pairwise(shifts)):
            position += (phase + self._period - piece.first) // self._period * (shift - earlier)
        is_missed = padded % self._common + (phase + self._period - self._count) // self._period
        return position, phase % self.width, is_missed


class _InputGradient:
    def __init__(self, op: InputGradientOp, expansion: Expansion) -> None:
        self.expansion, self.settings, self.geometry = expansion, op.settings, op.geometry
        geometry, wanted = self.geometry, self.settings.input_layout
        self.axes = [_Phases(axis) for axis in geometry.axes]
        self.is_whole = all(axis.is_whole for axis in self.axes)
        # `conv-propagate-layout` deals with channels-first values between conv ops.
        is_passed_on = all(user.dialect_name() == "conv" for user in users(op.result))
        is_kept = self.is_whole or (is_passed_on and wanted.is_plain)
        self.layout = wanted if is_kept else wanted.channels_last
        # What the channels of a piece count, from the slowest to the fastest.
        self.digits = [geometry.groups, *(a.width for a in self.axes), geometry.group_channels]

        self.gradient, self.gradient_layout = op.gradient, self.settings.output_layout
        if isinstance(op.gradient.owner, Block) and any(a.pieces[1:] for a in self.axes):
            # Once, and not in each piece.
            old, self.gradient_layout = self.gradient_layout, wanted.channels_last
            sizes = geometry.batch, geometry.filters, geometry.outputs
            self.gradient = expansion.relayout(op.gradient, old, self.gradient_layout, *sizes)
        # The forward channels are the new filters, which are packed side by side.
        self.filter, self.filter_layout = op.filter, self.settings.filter_layout
        if not self.filter_layout.order.endswith("c") and geometry.group_channels > 1:
            old, self.filter_layout = self.filter_layout, Layout(f"f{wanted.spatial}c")
            sizes = geometry.filters, geometry.group_channels, [a.kernel for a in geometry.axes]
            self.filter = expansion.relayout(op.filter, old, self.filter_layout, *sizes)

    def convolve(self, pieces: Sequence[_Piece]) -> SSAValue:
        geometry, axes = self.geometry, [piece.axis for piece in pieces]
        taps = {f"k{axis.letter}": axis.kernel for axis in axes}
        group, *members, channel = delinearize(Index.of("f"), self.digits)
        forward = list(map(_Phases.forward_tap, self.axes, pieces, members, map(Index.of, taps)))
        number = group * geometry.group_filters + Index.of("c")
        read = Read(self.filter, self.filter_layout.subscripts(number, channel, forward))
        loops = {**taps, "c": geometry.group_filters, "f": prod(self.digits)}
        settings = Settings(
            layouts=[str(self.gradient_layout), f"{self.layout.spatial}cf", str(self.layout)],
            input_halo=self.gradient_layout.halos,
            output_halo=self.layout.halos,
            groups=geometry.groups,
            accumulator=self.settings.accumulator,
        ).along(axes)
        filter_ = self.expansion.window("filter", read, loops)
        return self.expansion.convolution(self.gradient, filter_, settings)

    def join(self, chosen: Sequence[_Piece] = ()) -> SSAValue:
        """The pieces end to end, along each axis for which none is `chosen` yet."""
        if len(chosen) == len(self.axes):
            return self.convolve(chosen)
        axis = self.axes[len(chosen)]
        parts = [self.join([*chosen, piece]) for piece in axis.pieces]
        if len(parts) == 1:
            return parts[0]
        along = self.layout.order.index(axis.forward.letter)
        return self.expansion.emit("phases", ConcatOp.get(parts, along))

    def interleave(self, joined: SSAValue) -> SSAValue:
        geometry, sizes = self.geometry, {a.letter: a.size for a in self.geometry.axes}
        sources = map(_Phases.source, self.axes, map(Index.of, sizes))
        positions, members, misses = zip(*sources)
        c, group = Index.of("c"), geometry.group_channels
        channel = linearize([c // group, *members, c % group], self.digits)
        # A subscript that is out of bounds reads as zero.
        batch = Index.of("n") + sum(misses, Index()) * geometry.batch
        extents = {"n": geometry.batch, "c": geometry.channels, **sizes}
        loops = {letter: extents[letter] for letter in self.layout.order}
        read = Read(joined, self.layout.subscripts(batch, channel, positions))
        cells = self.expansion.window("interleaved", read, loops)
        shape = geometry.batch, geometry.channels, list(sizes.values())
        return self.expansion.relayout(cells, self.layout, self.settings.input_layout, *shape)


def input_gradient(op: InputGradientOp, expansion: Expansion) -> SSAValue:
    gradient = _InputGradient(op, expansion)
    return gradient.join() if gradient.is_whole else gradient.interleave(gradient.join())
