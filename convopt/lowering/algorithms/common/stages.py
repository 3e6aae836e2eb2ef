"""Building the stages of a layer: the gather, the transforms, the contraction and the epilogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
from xdsl.ir import Operation, SSAValue

from convopt.dialects.conv import ContractOp, ElementwiseOp, TransformOp, WindowOp
from convopt.dialects.conv.geometry import Layout
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index, Interval
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.lowering.algorithms.common.corrections import Epilogue
from convopt.lowering.algorithms.common.layer import Layer, has_many_planes, variables
from convopt.lowering.relayout import relayout
from convopt.lowering.transform_code import Matrix
from convopt.sizes import lowest, nominal


@dataclass(frozen=True)
class Stages:
    layer: Layer
    ops: list[Operation] = field(default_factory=list)

    def of(self, layer: Layer) -> "Stages":
        """For another view of the same convolution. It adds to the same ops."""
        return Stages(layer, self.ops)

    def emit(self, name: str, op: Operation) -> SSAValue:
        self.ops.append(op)
        op.results[0].name_hint = name
        return op.results[0]

    def image_in(self, layout: Layout) -> SSAValue:
        """With no padding."""
        layer, stored = self.layer, self.layer.settings.input_layout
        if stored == layout:
            return layer.image
        sizes = layer.geometry.batch, layer.geometry.channels, [axis.size for axis in layer.axes]
        return self.emit("unpacked", relayout(layer.image, stored, layout, *sizes))

    def gather(
        self, name: str, loops: Loops, batch: Index, channel: Index, padded: Sequence[Index]
    ) -> SSAValue:
        """A window onto the input. `padded` counts from the start of the padding."""
        layer = self.layer
        image, layout = layer.image, layer.settings.input_layout
        # A halo or a spare lane must not stand in for padding.
        has_spare_lanes = layer.geometry.channels % (layout.block or 1)
        is_mostly_read = nominal(2 * prod(loops.values()) - prod(shape_of(image))) > 0
        is_across = channel.uses(list(loops)[-1])
        is_scattered = is_across and is_mostly_read and has_many_planes(layout, shape_of(image))
        if any(layout.halos) or has_spare_lanes or is_scattered:
            image, layout = self.image_in(layer.channels_last), layer.channels_last
        spatial = [position - axis.before for position, axis in zip(padded, layer.axes)]
        read = Read(image, layout.subscripts(batch, channel, spatial))
        element, offset = layer.factors.input, layer.factors.offset
        return self.emit(name, WindowOp.get(read, loops, layer.pad_value, element, offset))

    def transform(
        self, source: SSAValue, loops: Sequence[str], along: Mapping[str, Matrix]
    ) -> SSAValue:
        name = f"{source.name_hint}_"
        for loop, matrix in along.items():
            extents = dict(zip(loops, shape_of(source))) | {loop: len(matrix)}
            source = self.emit(name := name + loop, TransformOp.get(source, extents, loop, matrix))
        return source

    def contract(
        self,
        reads: Sequence[Read],
        rows: Loops,
        taps: Loops,
        fill: float = 0,
        where: Sequence[Index] = (),
    ) -> SSAValue:
        layer = self.layer
        loops = {**rows, **layer.group_loop, "f": layer.columns}
        summed = layer.in_groups({**taps, **layer.summed_channels})
        if (group := layer.factors.group) > 1:
            summed["q"], extents = group, loops | summed | {"q": group}
            whole = {layer.grouped: Index.of(layer.grouped) * group + Index.of("q")}

            def split(index: Index) -> Index:
                return index.substitute(whole).simplify(lambda v: Interval(0, extents[v] - 1))

            reads = [Read(read.tensor, list(map(split, read.subscripts))) for read in reads]
        total, unsigned = layer.op.accumulator, bool(layer.factors.offset)
        return self.emit("sums", ContractOp.get(reads, loops, summed, total, fill, unsigned, where))

    def epilogue(self, pixel: Sequence[Index], filter_: Index, divisor: int = 1) -> Epilogue:
        """For sums that are `divisor` times too large."""
        layer = self.layer
        epilogue = Epilogue(layer.op.epilogue.clone(), layer.op.extra_reads)
        if layer.factors.offset:
            sums = layer.constant_filter().sum(axis=1, dtype=np.int64)
            self.emit("bias", epilogue.add_bias(-layer.factors.offset * sums))
        epilogue.divide_exactly(divisor)
        place = dict(zip(["n", *(axis.letter for axis in layer.axes)], pixel), c=filter_)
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

        `pixel` is where each belongs. If `f` runs over only a `part` of the filters, give the
        number of the first and their count.
        """
        layer = self.layer
        first, count = part or (0, layer.filters)
        number = layer.filter_number + first
        epilogue = self.epilogue(pixel, number, divisor)
        batch, *spatial = pixel
        loops = {**rows, **layer.group_loop, "f": count}
        wanted, result = layer.settings.output_layout, layer.op.result.type
        sizes = layer.geometry.batch, layer.geometry.filters, layer.geometry.outputs
        layout = layer.channels_last if has_many_planes(wanted, shape_of(result)) else wanted
        # The last tile along an axis may stick out.
        slacks = [axis.output - 1 - position for axis, position in zip(layer.axes, spatial)]
        slacks.append(layer.geometry.filters - 1 - number)

        def range_of(name: str) -> Interval:
            return Interval(0, {**loops, **within}[name] - 1)

        reads = [Read(sums, variables([*within, *loops])), *epilogue.extras]
        type_ = tensor_of(element_of(result), layout.shape(*sizes))
        into = layout.subscripts(batch, number, spatial)
        where = [slack for slack in slacks if lowest(slack.interval(range_of).low) < 0]
        op = ElementwiseOp.get(reads, {**loops, **within}, epilogue.code, type_, into, where)
        name = layer.op.result.name_hint or "out"
        if layout == wanted:
            return self.emit(name, op)
        return self.emit(name, relayout(self.emit("finished", op), layout, wanted, *sizes))

    def finish_in_place(
        self, sums: SSAValue, loops: Loops, pixel: Sequence[Index], filter_: Index
    ) -> SSAValue:
        """The same for `sums[loops]`, which are written straight to the result in any layout."""
        op, epilogue = self.layer.op, self.epilogue(pixel, filter_)
        into = self.layer.settings.output_layout.subscripts(pixel[0], filter_, pixel[1:])
        reads = [Read(sums, variables(loops)), *epilogue.extras]
        finish = ElementwiseOp.get(reads, loops, epilogue.code, op.result.type, into)
        return self.emit(op.result.name_hint or "out", finish)
