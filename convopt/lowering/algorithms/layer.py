"""What all algorithms share: the channel loops, the packed weights and the epilogue."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import ceil, inf, prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import TensorType, f32, f64
from xdsl.ir import Operation, SSAValue

from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ContractOp, ConvolutionOp, ElementwiseOp, TransformOp, WindowOp
from convopt.dialects.conv.geometry import Axis, Layout
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, Interval, delinearize
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms.corrections import Epilogue
from convopt.lowering.algorithms.factors import Factors, choose_factors
from convopt.lowering.relayout import relayout
from convopt.lowering.transform_code import Matrix
from convopt.multiples import ceil_div, round_up
from convopt.target import Target

# So few channel planes are read as fast as interleaved channels.
MAX_PLANES = 4
_WORTH_SKIPPING = 0.89


class Unfit(Exception):
    """An algorithm cannot compute a layer. The message says why."""


@dataclass(frozen=True)
class Plan:
    cycles: float
    panel: int
    """How many filters are packed side by side: the width of the register tile."""
    tiles: tuple[int, ...] = ()
    """Outputs per tile along each axis, for the algorithms that have tiles."""
    planar: bool = False
    """Whether vectors run along the pixels of channels-first tensors."""
    phases: bool = False
    """Whether the phases of a stride become channels first."""
    parts: tuple[int, ...] = ()
    """Into how many parts a long sum is cut, by channels and by lines of the filter."""
    segment: int = 0
    """The taps in each segment of a long kernel, if it is cut."""
    rounded: bool = False
    """Whether transformed weights are stored as f16."""


def has_many_planes(layout: Layout, shape: Sequence[int]) -> bool:
    """Whether the channels are so far apart that transposing them all at once pays."""
    if not layout.is_plain or layout.order.endswith("c"):
        return False
    pixels = prod(layout.extent(shape, letter) for letter in layout.spatial)
    return layout.extent(shape, "c") > MAX_PLANES and pixels > MAX_PLANES


def variables(loops: Loops | Sequence[str]) -> list[Index]:
    return [Index.of(name) for name in loops]


def _at_source(read: Read) -> Read:
    """Reads past a window that leaves the filters side by side. Spare lanes may then differ."""
    window = read.tensor.owner
    if not isinstance(window, WindowOp) or not window.only_moves or window.fill is not None:
        return read
    (source,), place = window.reads, dict(zip(window.loops, read.subscripts))
    subscripts = [index.substitute(place) for index in source.subscripts]
    return Read(source.tensor, subscripts) if subscripts and subscripts[-1].uses("f") else read


class Layer:
    """One convolution while it is rewritten.

    The channel loops are `g` over groups, `f` over a group's filters and `c` over a group's
    channels. Without groups there is no `g`. In a depthwise layer there is only `f`, so that
    vectors run across the groups.

    For dot products, the `grouped` loop is rounded up to whole groups, with weights of zero.
    """

    def __init__(self, op: ConvolutionOp, target: Target, tile: int | None = None) -> None:
        self.op, self.target, self.tile = op, target, tile
        self.has_constant_filter = constant_elements(op.filter) is not None
        self.stages: list[Operation] = []
        self._describe(op.image, op.filter, op.settings)
        self.factors, self.grouped = Factors(element_of(op.image), element_of(op.filter)), "c"
        if not self.is_depthwise:
            constant = self.has_constant_filter
            self.factors = choose_factors(self.factors, op.accumulator, constant, target)

    def on(self, image: SSAValue, filter_: SSAValue, settings: Settings) -> "Layer":
        """Another convolution that has the same result, and adds to the same stages."""
        other = copy(self)
        other._describe(image, filter_, settings)
        return other

    def with_factors(self, factors: Factors, grouped: str = "c") -> "Layer":
        other = copy(self)
        other.factors, other.grouped = factors, grouped
        return other

    def _describe(self, image: SSAValue, filter_: SSAValue, settings: Settings) -> None:
        self.image, self.filter, self.settings = image, filter_, settings
        self.geometry = settings.geometry(image.type, filter_.type)
        self.axes = list(self.geometry.axes)
        self.segments: dict[str, int] = {}
        groups, lanes = self.geometry.groups, self.target.lanes(element_bytes(self.op.accumulator))
        channels, filters = self.geometry.group_channels, self.geometry.group_filters
        self.is_depthwise = groups > 1 and channels == filters == 1
        self.group_loop = {"g": groups} if groups > 1 and not self.is_depthwise else {}
        group = Index.of("g") if self.group_loop else Index()
        self.filters = groups if self.is_depthwise else filters
        self.columns = groups if self.is_depthwise else cost.padded_columns(filters, lanes)
        self.filter_number = group * filters + Index.of("f")
        self.channel = self.filter_number if self.is_depthwise else group * channels + Index.of("c")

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

    # Conditions

    def in_float_sums(self) -> "Layer":
        """With both factors in the type of the sums, so that they can be transformed."""
        total, operands = self.op.accumulator, (self.image, self.filter)
        if total not in (f32, f64) or not all(
            is_float(value) and element_bytes(value) <= element_bytes(total) for value in operands
        ):
            raise Unfit("its sums must be f32 or f64, and its input and filter floats no wider")
        return self.with_factors(Factors(total, total))

    def require_plain_extras(self) -> None:
        """Where a tile sticks out, only a plain subscript can be shown to stay in bounds."""
        for index in (index for extra in self.op.extra_reads for index in extra.subscripts):
            is_plain = isinstance((index - index.constant).single_term, str)
            if not is_plain and any(index.uses(axis.letter) for axis in self.axes):
                raise Unfit(f"the epilogue's subscript {index} cannot follow partial tiles")

    # Taps in the padding

    def _skipping(self, axes: Sequence[Axis]) -> list[Axis]:
        """Those along which enough taps meet zeros to make up for loops of varying length."""
        return [] if self.pad_value else [a for a in axes if 0 < a.share_inside < _WORTH_SKIPPING]

    def share_of_taps(self, axes: Sequence[Axis]) -> float:
        return prod(axis.share_inside for axis in self._skipping(axes))

    def taps_inside(self, axes: Sequence[Axis]) -> list[Index]:
        """The expressions that are negative for a tap that is to be skipped."""
        slacks: list[Index] = []
        for axis in self._skipping(axes):
            cell = axis.padded_position(*variables([f"o{axis.letter}", f"k{axis.letter}"]))
            slacks += [cell - axis.before, axis.before + axis.size - 1 - cell]
        return slacks

    # Costs

    def gemm(self, rows: int, taps: int, row_length: int) -> cost.Gemm:
        """The product that one group makes of `rows` positions, `row_length` elements apart."""
        group, narrow = self.factors.group, element_bytes(self.factors.input)
        depth = taps * prod(self.summed_channels.values()) // group
        size, most = element_bytes(self.op.accumulator), cost.rows_in_cache(row_length * narrow)
        dot_bytes = narrow * (group > 1)
        return cost.Gemm(rows, self.columns, depth, size, not self.is_depthwise, most, dot_bytes)

    def plan(
        self,
        gemm: cost.Gemm,
        repeats: int,
        others: float,
        positions: int = 1,
        largest_block: float = inf,
        share: float = 1,
    ) -> Plan:
        """For `repeats` such products, at each of several `positions` with weights of its own.

        `others` are the cycles of all but the contraction. `largest_block` counts rows. Only
        that `share` of the products is computed.
        """
        tile = cost.register_tile(gemm, self.target)
        products = positions * prod(self.group_loop.values())
        weight_bytes = products * gemm.depth * gemm.columns * self.factors.group
        weight_bytes *= element_bytes(self.factors.filter)
        rows, row_bytes = gemm.rows * repeats, products * gemm.depth * gemm.element_bytes
        panels, unit = ceil_div(gemm.columns, tile.columns), tile.rows
        blocks = cost.blocking(rows, row_bytes, weight_bytes, panels, unit, self.target)
        if weight_bytes > self.target.l2_bytes and (count := rows / largest_block) > blocks.count:
            blocks = replace(blocks, count=ceil(count), later=count * weight_bytes / cost.L3_RATE)
        if weight_bytes > self.target.l2_bytes and not self.has_constant_filter:
            others += 3 * weight_bytes / cost.L3_RATE  # Fetched to be written, evicted, and read.
        if has_many_planes(self.settings.output_layout, shape := shape_of(self.op.result)):
            others += prod(shape) * cost.TRANSPOSING_CYCLES
        return Plan(
            blocks.with_computing(tile.cycles * repeats * products * share) + others, tile.columns
        )

    def transform_cycles(
        self,
        data: Sequence[Matrix],
        filter_: Sequence[Matrix],
        output: Sequence[Matrix],
        tiles: int,
        taps: int,
    ) -> float:
        """For applying those matrices, one along each axis, to the three sides of a contraction."""
        groups = prod(self.group_loop.values())
        inputs, outputs = (
            groups * cost.vector_count(count, self.target.lanes(element_bytes(element)))
            for count, element in (
                (self.geometry.channels // groups, self.factors.input),
                (self.filters, self.op.accumulator),
            )
        )
        cycles = tiles * taps * inputs * cost.transform_cycles(data, 0)
        cycles += tiles * outputs * cost.transform_cycles(output, cost.SUM_ROUND_TRIP)
        if not self.has_constant_filter:
            cycles += (
                taps * self.geometry.group_channels * outputs * cost.transform_cycles(filter_, 4)
            )
        return cycles

    def gather_cycles(self, cells: int) -> float:
        """For copying all channels of that many cells of the input."""
        channels = self.geometry.channels
        run = self.settings.input_layout.block or channels
        size, elements = element_bytes(self.factors.input), prod(shape_of(self.image))
        copying = cost.copy_cycles(cells * ceil_div(channels, run), run, size, self.target)
        is_scattered = not self.is_channels_last and not self.settings.input_layout.block
        return copying + is_scattered * min(cells * channels, elements) * cost.TRANSPOSING_CYCLES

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
        layout = self.settings.input_layout
        return Layout(f"n{layout.spatial}c", halo=(0,) * len(layout.spatial))

    @property
    def channels_first(self) -> Layout:
        return replace(self.channels_last, order=f"nc{self.channels_last.spatial}")

    def image_with_channels_last(self) -> SSAValue:
        return self.image_in(self.channels_last)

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
            image, layout = self.image_with_channels_last(), self.channels_last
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

    def weight_loops(self, panel: int, taps: Loops) -> dict[str, int]:
        """The order in which the register tile reads the weights."""
        panels = {"panel": ceil_div(self.columns, panel)}
        summed = self._in_groups({**taps, **self.summed_channels})
        return {**self.group_loop, **panels, **summed, "f": panel * self.factors.group}

    def _in_groups(self, loops: Loops) -> dict[str, int]:
        return {k: n // self.factors.group if k == self.grouped else n for k, n in loops.items()}

    def packed_weights(self, panel: int, order: Sequence[str] = ()) -> SSAValue:
        """`order` is that of the taps, if it is not that of the axes."""
        filter_ = self.filter_number + Index.of("panel") * panel
        channel = Index() if self.is_depthwise else Index.of("c")
        taps = list(map(self.in_segment, self.axes, variables(self.taps)))
        place = self.settings.filter_layout.subscripts(filter_, channel, taps)
        extents = self.taps | self.segments
        loops = self.weight_loops(panel, {tap: extents[tap] for tap in order or extents})
        # The weights of one filter for one dot product lie side by side.
        f, group = Index.of("f"), self.factors.group
        interleaved = {"f": f // group, self.grouped: Index.of(self.grouped) * group + f % group}
        read = Read(self.filter, [index.substitute(interleaved) for index in place])
        read = _at_source(read) if group == 1 and not self.segments else read
        return self.emit("weights", WindowOp.get(read, loops, element=self.factors.filter))

    def read_weights(self, weights: SSAValue, panel: int, taps: Sequence[str]) -> Read:
        f, group, grouped = Index.of("f"), self.factors.group, Index.of(self.grouped)
        inner = [
            i // group if i == grouped else i for i in variables([*taps, *self.summed_channels])
        ]
        last = f % panel * group + grouped % group
        return Read(weights, [*variables(self.group_loop), f // panel, *inner, last])

    def contract(
        self,
        reads: Sequence[Read],
        rows: Loops,
        taps: Loops,
        fill: float = 0,
        where: Sequence[Index] = (),
    ) -> SSAValue:
        loops = {**rows, **self.group_loop, "f": self.columns}
        summed = self._in_groups({**taps, **self.summed_channels})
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
    ) -> SSAValue:
        """Run the epilogue on `sums[within, rows, g, f]`, and put the result in its layout."""
        epilogue = self.epilogue(pixel, self.filter_number, divisor)
        batch, *spatial = pixel
        loops = {**rows, **self.group_loop, "f": self.filters}
        wanted, result = self.settings.output_layout, self.op.result.type
        sizes = self.geometry.batch, self.geometry.filters, self.geometry.outputs
        layout = self.channels_last if has_many_planes(wanted, shape_of(result)) else wanted
        # The last tile along an axis may stick out.
        slacks = [axis.output - 1 - position for axis, position in zip(self.axes, spatial)]
        slacks.append(self.geometry.filters - 1 - self.filter_number)

        def range_of(name: str) -> Interval:
            return Interval(0, {**loops, **within}[name] - 1)

        op = ElementwiseOp.get(
            [Read(sums, variables([*within, *loops])), *epilogue.extras],
            {**loops, **within},
            epilogue.code,
            TensorType(element_of(result), layout.shape(*sizes)),
            into=layout.subscripts(batch, self.filter_number, spatial),
            where=[slack for slack in slacks if slack.interval(range_of).low < 0],
        )
        name = self.op.result.name_hint or "out"
        if layout == wanted:
            return self.emit(name, op)
        return self.emit(name, relayout(self.emit("finished", op), layout, wanted, *sizes))
