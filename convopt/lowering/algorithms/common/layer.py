"""A convolution as the algorithms see it: its loops, its element types and its layouts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import f32, f64
from xdsl.ir import SSAValue

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.conv.geometry import Axis, Geometry, Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_bytes, element_of, is_float
from convopt.lowering import cost
from convopt.lowering.accuracy.balance import channel_balance
from convopt.lowering.accuracy.rounding import repeated_kernels
from convopt.lowering.algorithms.common.factors import Factors, choose_factors, for_single_products
from convopt.multiples import ceil_div, round_up
from convopt.sizes import highest, nominal
from convopt.target import Target

# So few channel planes are read as fast as interleaved channels.
MAX_PLANES = 4


class Unfit(Exception):
    """An algorithm cannot compute a layer. The message says why."""


def has_many_planes(layout: Layout, shape: Sequence[int]) -> bool:
    """Whether the channels are so far apart that transposing them all at once pays."""
    if not layout.is_plain or layout.order.endswith("c"):
        return False
    pixels = prod(layout.extent(shape, letter) for letter in layout.spatial)
    return layout.extent(shape, "c") > MAX_PLANES and nominal(pixels) > MAX_PLANES


def variables(loops: Loops | Sequence[str]) -> list[Index]:
    return [Index.of(name) for name in loops]


@dataclass(frozen=True, eq=False)
class Layer:
    """The problem that an algorithm solves.

    The channel loops are `g` over groups, `f` over a group's filters and `c` over a group's
    channels. Without groups there is no `g`. In a depthwise layer there is only `f`, so that
    vectors run across the groups.

    For dot products, the `grouped` loop is rounded up to whole groups, with weights of zero.
    """

    op: ConvolutionOp
    target: Target
    tile: int | None
    """The size of Winograd's tiles, if one was asked for."""
    precision: str
    image: SSAValue
    filter: SSAValue
    settings: Settings
    geometry: Geometry
    axes: Sequence[Axis]
    """Those of the geometry, or of one of the kernel's `segments`."""
    factors: Factors
    repeated_kernels: Callable[[], int]
    """Looks at all the weights, once for all views of the layer."""
    balance: Callable[[], Any]
    """So does this. See `channel_balance`."""
    grouped: str = "c"
    segments: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def of(
        op: ConvolutionOp, target: Target, tile: int | None = None, precision: str = "full"
    ) -> "Layer":
        geometry, stored = op.geometry, Factors(element_of(op.image), element_of(op.filter))
        problem = op.image, op.filter, op.settings, geometry, geometry.axes
        repeats, balance = cache(partial(repeated_kernels, op)), cache(partial(channel_balance, op))
        layer = Layer(op, target, tile, precision, *problem, stored, repeats, balance)
        if not layer.is_depthwise:
            factors = choose_factors(stored, op.accumulator, layer.has_constant_filter, target)
            return replace(layer, factors=factors)
        if layer.has_constant_filter and layer.is_padded:
            return replace(layer, factors=for_single_products(stored, op.accumulator, target))
        return layer

    def on(self, image: SSAValue, filter_: SSAValue, settings: Settings) -> "Layer":
        """Another convolution that serves to compute the same result."""
        geometry = settings.geometry(image.type, filter_.type)
        operands = replace(self, image=image, filter=filter_, settings=settings)
        return replace(operands, geometry=geometry, axes=geometry.axes, segments={})

    @cached_property
    def has_constant_filter(self) -> bool:
        return constant_elements(self.op.filter) is not None

    @property
    def sum_bytes(self) -> int:
        return element_bytes(self.op.accumulator)

    @property
    def lanes(self) -> int:
        return self.target.lanes(self.sum_bytes)

    # Loops

    @property
    def outputs(self) -> dict[str, int]:
        return {f"o{axis.letter}": axis.output for axis in self.axes}

    @property
    def is_depthwise(self) -> bool:
        """Each channel has one filter, or so few that a vector holds those of several channels."""
        geometry, each = self.geometry, self.geometry.group_filters
        shares_vector = each == 1 or (each < self.lanes and self.lanes % each == 0)
        return geometry.groups > 1 and geometry.group_channels == 1 and shares_vector

    @property
    def group_loop(self) -> dict[str, int]:
        groups = self.geometry.groups
        return {"g": groups} if groups > 1 and not self.is_depthwise else {}

    @property
    def filters(self) -> int:
        """The length of the loop `f`."""
        return self.geometry.filters if self.is_depthwise else self.geometry.group_filters

    @property
    def columns(self) -> int:
        """Its length in the contraction, where packed weights can fill the last vector."""
        return self.filters if self.is_depthwise else cost.padded_columns(self.filters, self.lanes)

    @property
    def filter_number(self) -> Index:
        return self._across_groups("f", self.geometry.group_filters)

    @property
    def channel(self) -> Index:
        if self.is_depthwise:
            return Index.of("f") // self.geometry.group_filters
        return self._across_groups("c", self.geometry.group_channels)

    def _across_groups(self, loop: str, per_group: int) -> Index:
        return Index.of("g" if self.group_loop else 0) * per_group + Index.of(loop)

    def _rounded(self, loops: Loops) -> dict[str, int]:
        group = self.factors.group
        return {k: round_up(n, group) if k == self.grouped else n for k, n in loops.items()}

    @property
    def taps(self) -> dict[str, int]:
        return self._rounded({f"k{axis.letter}": axis.kernel for axis in self.axes})

    def in_segment(self, axis: Axis, cell: Index) -> Index:
        """Moved on to where the current segment of the kernel starts, if it has segments."""
        loop = f"s{axis.letter}"
        return cell + Index.of(loop) * axis.kernel if loop in self.segments else cell

    @property
    def summed_channels(self) -> dict[str, int]:
        return {} if self.is_depthwise else self._rounded({"c": self.geometry.group_channels})

    @property
    def input_channels(self) -> dict[str, int]:
        return self.group_loop | (self.summed_channels or {"f": self.filters})

    @property
    def channels_read(self) -> int:
        """The last dot product may reach past the input's channels."""
        rounding = self.summed_channels.get("c", 1) - self.geometry.group_channels
        return self.geometry.channels + rounding

    @property
    def needs_conversion(self) -> bool:
        """Whether the contraction cannot read the input's elements as they are."""
        is_same = self.factors.input == element_of(self.image) and not self.factors.offset
        return not is_same or self.channels_read != self.geometry.channels

    def constant_filter(self) -> Any:
        """An array with one row of weights for each filter."""
        elements = constant_elements(self.op.filter)
        assert elements is not None
        order = self.op.settings.filter_layout.order
        weights = np.moveaxis(to_array(elements), order.index("f"), 0)
        return weights.reshape(len(weights), -1)

    @property
    def equal_channels(self) -> int:
        """How many channels may have the same weights in one filter. At run time, all may."""
        if not self.has_constant_filter:
            return self.geometry.group_channels
        return 1 + self.repeated_kernels()

    # Conditions

    def with_float_factors(self) -> "Layer":
        """With both factors in the type of the accumulators, so that they can be transformed."""
        total, operands = self.op.accumulator, (self.image, self.filter)
        if total not in (f32, f64) or not all(
            is_float(value) and element_bytes(value) <= element_bytes(total) for value in operands
        ):
            raise Unfit("its sums must be f32 or f64, and its input and filter floats no wider")
        return replace(self, factors=Factors(total, total))

    def require_plain_extras(self) -> None:
        """Where a tile sticks out, only a plain subscript can be shown to stay in bounds."""
        for index in (index for extra in self.op.extra_reads for index in extra.subscripts):
            is_plain = isinstance((index - index.constant).single_term, str)
            if not is_plain and any(index.uses(axis.letter) for axis in self.axes):
                raise Unfit(f"the epilogue's subscript {index} cannot follow partial tiles")

    # Layouts and tiles

    @property
    def is_padded(self) -> bool:
        return any(axis.before or highest(axis.reach - axis.size) > 0 for axis in self.axes)

    @property
    def is_channels_last(self) -> bool:
        return self.settings.input_layout == self.channels_last

    @property
    def channels_last(self) -> Layout:
        return self.settings.input_layout.channels_last

    @property
    def channels_first(self) -> Layout:
        return replace(self.channels_last, order=f"nc{self.channels_last.spatial}")

    @property
    def pad_value(self) -> float:
        return self.settings.pad_value + self.factors.offset

    def pixel(self, flat: Index) -> list[Index]:
        """The place in the batch and the output position of the pixel with that number."""
        return delinearize(flat, [self.geometry.batch, *self.geometry.outputs])

    def grid(self, tiles: Sequence[int], gaps: Sequence[int] = ()) -> list[int]:
        """The batch, and for each axis its stretches and the tiles in each of them.

        With a gap of 2, a stretch has two tiles: one of its even pixels, and one of its odd ones.
        """
        sides = zip_longest(self.geometry.outputs, tiles, gaps, fillvalue=1)
        counts = (count for n, tile, gap in sides for count in (ceil_div(n, tile * gap), gap))
        return [self.geometry.batch, *counts]

    def corner(self, number: Index, tiles: Sequence[int], gaps: Sequence[int] = ()) -> list[Index]:
        """The first pixel of the tile with that number."""
        batch, *places = delinearize(number, self.grid(tiles, gaps))
        stretches = (tile * gap for tile, gap in zip_longest(tiles, gaps, fillvalue=1))
        return [batch, *(i * n + j for i, n, j in zip(places[::2], stretches, places[1::2]))]

    def in_groups(self, loops: Loops) -> dict[str, int]:
        return {k: n // self.factors.group if k == self.grouped else n for k, n in loops.items()}
