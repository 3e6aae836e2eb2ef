"""What all algorithms share: the channel loops, the gather, the contraction and the epilogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import TensorType, f32, f64
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ContractOp, ConvolutionOp, ElementwiseOp, TransformOp, WindowOp
from convopt.dialects.conv.geometry import Axis, Geometry, Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, Interval, delinearize
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.lowering import cost
from convopt.lowering.accuracy.rounding import repeated_kernels
from convopt.lowering.algorithms.corrections import Epilogue
from convopt.lowering.algorithms.factors import Factors, choose_factors, for_single_products
from convopt.lowering.algorithms.plan import Unfit
from convopt.lowering.relayout import relayout
from convopt.lowering.transform_code import Matrix
from convopt.multiples import ceil_div, round_up
from convopt.target import Target

# So few channel planes are read as fast as interleaved channels.
MAX_PLANES = 4


def has_many_planes(layout: Layout, shape: Sequence[int]) -> bool:
    """Whether the channels are so far apart that transposing them all at once pays."""
    if not layout.is_plain or layout.order.endswith("c"):
        return False
    pixels = prod(layout.extent(shape, letter) for letter in layout.spatial)
    return layout.extent(shape, "c") > MAX_PLANES and pixels > MAX_PLANES


def variables(loops: Loops | Sequence[str]) -> list[Index]:
    return [Index.of(name) for name in loops]


@dataclass(frozen=True, eq=False)
class Layer:
    """One convolution while it is rewritten. Variants of it all add to the same `stages`.

    The channel loops are `g` over groups, `f` over a group's filters and `c` over a group's
    channels. Without groups there is no `g`. In a depthwise layer there is only `f`, so that
    vectors run across the groups.

    For dot products, the `grouped` loop is rounded up to whole groups, with weights of zero.
    """

    op: ConvolutionOp
    target: Target
    tile: int | None
    """The size of Winograd's tiles, if one was asked for."""
    image: SSAValue
    filter: SSAValue
    settings: Settings
    geometry: Geometry
    axes: Sequence[Axis]
    """Those of the geometry, or of one of the kernel's `segments`."""
    factors: Factors
    grouped: str = "c"
    segments: dict[str, int] = field(default_factory=dict)
    stages: list[Operation] = field(default_factory=list)

    @staticmethod
    def of(op: ConvolutionOp, target: Target, tile: int | None = None) -> "Layer":
        geometry, stored = op.geometry, Factors(element_of(op.image), element_of(op.filter))
        layer = Layer(
            op, target, tile, op.image, op.filter, op.settings, geometry, geometry.axes, stored
        )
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

    # Loops

    @property
    def is_depthwise(self) -> bool:
        geometry = self.geometry
        return geometry.groups > 1 and geometry.group_channels == geometry.group_filters == 1

    @property
    def group_loop(self) -> dict[str, int]:
        groups = self.geometry.groups
        return {"g": groups} if groups > 1 and not self.is_depthwise else {}

    @property
    def filters(self) -> int:
        """The length of the loop `f`."""
        return self.geometry.groups if self.is_depthwise else self.geometry.group_filters

    @property
    def columns(self) -> int:
        """Its length in the contraction, where packed weights can fill the last vector."""
        lanes = self.target.lanes(element_bytes(self.op.accumulator))
        return self.filters if self.is_depthwise else cost.padded_columns(self.filters, lanes)

    @property
    def filter_number(self) -> Index:
        return self._across_groups("f", self.geometry.group_filters)

    @property
    def channel(self) -> Index:
        return self._across_groups("f" if self.is_depthwise else "c", self.geometry.group_channels)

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
        return self.group_loop | (self.summed_channels or {"f": self.geometry.groups})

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
        weights = np.moveaxis(
            to_array(elements), self.op.settings.filter_layout.order.index("f"), 0
        )
        return weights.reshape(len(weights), -1)

    @cached_property
    def equal_channels(self) -> int:
        """How many channels may have the same weights in one filter. At run time, all may."""
        if not self.has_constant_filter:
            return self.geometry.group_channels
        return 1 + repeated_kernels(self.op)

    # Conditions

    def in_float_sums(self) -> "Layer":
        """With both factors in the type of the sums, so that they can be transformed."""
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

    # Stages

    def emit(self, name: str, op: Operation) -> SSAValue:
        self.stages.append(op)
        op.results[0].name_hint = name
        return op.results[0]

    @property
    def is_padded(self) -> bool:
        return any(axis.before or axis.reach > axis.size for axis in self.axes)

    @property
    def is_channels_last(self) -> bool:
        return self.settings.input_layout == self.channels_last

    @property
    def channels_last(self) -> Layout:
        return self.settings.input_layout.channels_last

    @property
    def channels_first(self) -> Layout:
        return replace(self.channels_last, order=f"nc{self.channels_last.spatial}")

    def image_in(self, layout: Layout) -> SSAValue:
        """With no padding."""
        if self.settings.input_layout == layout:
            return self.image
        sizes = self.geometry.batch, self.geometry.channels, [axis.size for axis in self.axes]
        return self.emit(
            "unpacked", relayout(self.image, self.settings.input_layout, layout, *sizes)
        )

    def gather(
        self, name: str, loops: Loops, batch: Index, channel: Index, padded: Sequence[Index]
    ) -> SSAValue:
        """A window onto the input. `padded` counts from the start of the padding."""
        image, layout = self.image, self.settings.input_layout
        # A halo or a spare lane must not stand in for padding.
        has_spare_lanes = self.geometry.channels % (layout.block or 1)
        is_mostly_read = 2 * prod(loops.values()) > prod(shape_of(image))
        is_across = channel.uses(list(loops)[-1])
        is_scattered = is_across and is_mostly_read and has_many_planes(layout, shape_of(image))
        if any(layout.halos) or has_spare_lanes or is_scattered:
            image, layout = self.image_in(self.channels_last), self.channels_last
        spatial = [position - axis.before for position, axis in zip(padded, self.axes)]
        read = Read(image, layout.subscripts(batch, channel, spatial))
        element, offset = self.factors.input, self.factors.offset
        return self.emit(name, WindowOp.get(read, loops, self.pad_value, element, offset))

    @property
    def pad_value(self) -> float:
        return self.settings.pad_value + self.factors.offset

    def pixel(self, flat: Index) -> list[Index]:
        """The place in the batch and the output position of the pixel with that number."""
        return delinearize(flat, [self.geometry.batch, *self.geometry.outputs])

    def grid(self, tiles: Sequence[int]) -> list[int]:
        """The batch, and how many tiles of those sizes there are along each axis."""
        return [self.geometry.batch, *map(ceil_div, self.geometry.outputs, tiles)]

    def corner(self, number: Index, tiles: Sequence[int]) -> list[Index]:
        """The first pixel of the tile with that number."""
        return [i * size for i, size in zip(delinearize(number, self.grid(tiles)), (1, *tiles))]

    def transform(
        self, source: SSAValue, loops: Sequence[str], along: Mapping[str, Matrix]
    ) -> SSAValue:
        name = f"{source.name_hint}_"
        for loop, matrix in along.items():
            extents = dict(zip(loops, shape_of(source))) | {loop: len(matrix)}
            source = self.emit(name := name + loop, TransformOp.get(source, extents, loop, matrix))
        return source

    def in_groups(self, loops: Loops) -> dict[str, int]:
        return {k: n // self.factors.group if k == self.grouped else n for k, n in loops.items()}

    def contract(
        self,
        reads: Sequence[Read],
        rows: Loops,
        taps: Loops,
        fill: float = 0,
        where: Sequence[Index] = (),
    ) -> SSAValue:
        loops = {**rows, **self.group_loop, "f": self.columns}
        summed = self.in_groups({**taps, **self.summed_channels})
        if (group := self.factors.group) > 1:
            summed["q"], extents = group, loops | summed | {"q": group}
            whole = {self.grouped: Index.of(self.grouped) * group + Index.of("q")}

            def split(index: Index) -> Index:
                return index.substitute(whole).simplify(lambda v: Interval(0, extents[v] - 1))

            reads = [Read(read.tensor, list(map(split, read.subscripts))) for read in reads]
        total, unsigned = self.op.accumulator, bool(self.factors.offset)
        return self.emit("sums", ContractOp.get(reads, loops, summed, total, fill, unsigned, where))

    def epilogue(self, pixel: Sequence[Index], filter_: Index, divisor: int = 1) -> Epilogue:
        """For sums that are `divisor` times too large."""
        epilogue = Epilogue(self.op.epilogue.clone(), self.op.extra_reads)
        if self.factors.offset:
            sums = self.constant_filter().sum(axis=1, dtype=np.int64)
            self.emit("bias", epilogue.add_bias(-self.factors.offset * sums))
        epilogue.divide_exactly(divisor)
        place = dict(zip(["n", *(axis.letter for axis in self.axes)], pixel), c=filter_)
        epilogue.extras = [
            replace(extra, subscripts=[index.substitute(place) for index in extra.subscripts])
            for extra in epilogue.extras
        ]
        return epilogue

    def finish(
        self,
        sums: SSAValue,
        rows: Loops,
        pixel: Sequence[Index],
        within: Mapping[str, int] = {},
        divisor: int = 1,
        part: tuple[Index, int] | None = None,
    ) -> SSAValue:
        """Run the epilogue on `sums[within, rows, g, f]`, and put the result in its layout.

        If `f` runs over only a `part` of the filters, give the first one's number and their count.
        """
        first, count = part or (0, self.filters)
        number = self.filter_number + first
        epilogue = self.epilogue(pixel, number, divisor)
        batch, *spatial = pixel
        loops = {**rows, **self.group_loop, "f": count}
        wanted, result = self.settings.output_layout, self.op.result.type
        sizes = self.geometry.batch, self.geometry.filters, self.geometry.outputs
        layout = self.channels_last if has_many_planes(wanted, shape_of(result)) else wanted
        # The last tile along an axis may stick out.
        slacks = [axis.output - 1 - position for axis, position in zip(self.axes, spatial)]
        slacks.append(self.geometry.filters - 1 - number)

        def range_of(name: str) -> Interval:
            return Interval(0, {**loops, **within}[name] - 1)

        op = ElementwiseOp.get(
            [Read(sums, variables([*within, *loops])), *epilogue.extras],
            {**loops, **within},
            epilogue.code,
            TensorType(element_of(result), layout.shape(*sizes)),
            into=layout.subscripts(batch, number, spatial),
            where=[slack for slack in slacks if slack.interval(range_of).low < 0],
        )
        name = self.op.result.name_hint or "out"
        if layout == wanted:
            return self.emit(name, op)
        return self.emit(name, relayout(self.emit("finished", op), layout, wanted, *sizes))
