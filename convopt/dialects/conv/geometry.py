"""The shape of a convolution, and where its elements sit in a tensor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.multiples import ceil_div

SPATIAL_LETTERS = {1: "w", 2: "hw", 3: "dhw"}


@dataclass(frozen=True)
class Axis:
    """One spatial axis. `before` and `after` are the padding."""

    letter: str
    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """How many input cells lie between the first tap and the last, both included."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def overlap(self) -> int:
        """How many input cells the windows of two neighbouring outputs have in common."""
        return max(self.span - self.stride, 0)

    @property
    def output(self) -> int:
        return (self.before + self.size + self.after - self.span) // self.stride + 1

    @property
    def reach(self) -> int:
        """How many cells of the padded input the windows cover."""
        return (self.output - 1) * self.stride + self.span

    def padded_position(self, output: Index, tap: Index) -> Index:
        return output * self.stride + tap * self.dilation


@dataclass(frozen=True)
class Geometry:
    batch: int
    channels: int
    filters: int
    groups: int
    axes: tuple[Axis, ...]

    @property
    def group_channels(self) -> int:
        return self.channels // self.groups

    @property
    def group_filters(self) -> int:
        return self.filters // self.groups

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(axis.output for axis in self.axes)

    @property
    def pixels(self) -> int:
        """Output positions, over the whole batch."""
        return self.batch * prod(self.outputs)

    @property
    def taps(self) -> int:
        return prod(axis.kernel for axis in self.axes)

    @property
    def is_pointwise(self) -> bool:
        """Whether each pixel of the result comes from that of the input, and from no other."""
        return all(a.kernel == a.stride == 1 and a.before == a.after == 0 for a in self.axes)

    @property
    def flops(self) -> int:
        """Multiplications and additions of the direct algorithm."""
        return 2 * self.pixels * self.filters * self.group_channels * self.taps


@dataclass(frozen=True)
class Layout:
    """The order of a tensor's dimensions, such as `nhwc`, `hwcf` or `nchw8c`.

    The letters are n (batch) or f (filter), c (channel), and d, h, w. With a `block`, the c
    dimension counts blocks of channels, and a last dimension counts within a block. A `halo` is
    that many extra cells at both ends of each spatial axis.
    """

    order: str
    block: int | None = None
    halo: tuple[int, ...] = ()

    @staticmethod
    def parse(text: str, first: str, halo: Sequence[int] = ()) -> Layout:
        """`first` is "n" for an activation and "f" for a filter."""
        match = re.fullmatch(r"([a-z]+)(?:([1-9]\d*)c)?", text)
        spatial = SPATIAL_LETTERS.get(len(match[1]) - 2, "") if match else ""
        if not match or not spatial or sorted(match[1]) != sorted(f"{first}c{spatial}"):
            examples = "nchw, nhwc, ncw, ndhwc or nchw8c" if first == "n" else "fchw, hwcf or fwc"
            raise Error(f"'{text}' is not a layout; write one such as {examples}")
        if first == "f" and match[2]:
            raise Error(f"the filter layout '{text}' is blocked, which only activations can be")
        return Layout(match[1], int(match[2]) if match[2] else None, tuple(halo))

    def __str__(self) -> str:
        return self.order + (f"{self.block}c" if self.block else "")

    @property
    def rank(self) -> int:
        return len(self.order) + (self.block is not None)

    @property
    def spatial(self) -> str:
        return SPATIAL_LETTERS[len(self.order) - 2]

    @property
    def channels_last(self) -> Layout:
        """The layout of an activation with the same axes, and no blocks or halo."""
        return Layout(f"n{self.spatial}c", halo=(0,) * len(self.spatial))

    @property
    def halos(self) -> tuple[int, ...]:
        return self.halo or (0,) * len(self.spatial)

    @property
    def is_plain(self) -> bool:
        """Whether the tensor holds the elements and nothing else: no halo, and no blocks."""
        return not self.block and not any(self.halos)

    def _arrange(self, first: Index, channel: Index, spatial: Sequence[Index]) -> list[Index]:
        by_letter = {"n": first, "f": first, "c": channel, **dict(zip(self.spatial, spatial))}
        return [by_letter[letter] for letter in self.order]

    def subscripts(self, first: Index, channel: Index, spatial: Sequence[Index]) -> list[Index]:
        """Where an element is stored. `first` is its place in the batch, or its filter."""
        shifted = [position + halo for position, halo in zip(spatial, self.halos)]
        if self.block is None:
            return self._arrange(first, channel, shifted)
        return [*self._arrange(first, channel // self.block, shifted), channel % self.block]

    def shape(self, first: int, channels: int, spatial: Sequence[int]) -> tuple[int, ...]:
        sizes = [Index(size + 2 * halo) for size, halo in zip(spatial, self.halos)]
        arranged = self._arrange(Index(first), Index(ceil_div(channels, self.block or 1)), sizes)
        return tuple(size.constant for size in arranged) + ((self.block,) if self.block else ())

    def extent(self, shape: Sequence[int], letter: str) -> int:
        """The size along `letter`, halo not counted."""
        halo = self.halos[self.spatial.index(letter)] if letter in self.spatial else 0
        return shape[self.order.index(letter)] - 2 * halo
