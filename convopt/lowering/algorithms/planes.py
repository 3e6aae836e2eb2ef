"""Direct convolution on channel planes, with vectors along the pixels of a line.

    padded[n, c, h, p, w] = image[n, c, h, stride * w + p]
    sums[n, oh, f, ow] = Σ filter[f, c, kh, kw] * padded[n, c, oh + kh, p, ow + j]

where kw = stride * j + p. That fills the lanes however few filters there are, and needs no
transposing with channels first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp, WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan, StencilPlan
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, is_float, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms.common import estimate, skipping
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.multiples import ceil_div, round_up


def _stencil(layer: Layer) -> cost.Stencil:
    geometry, size = layer.geometry, layer.sum_bytes
    *lines, width = geometry.outputs
    columns = cost.padded_columns(width, layer.lanes)
    depth = geometry.group_channels * geometry.taps
    return cost.Stencil(geometry.group_filters, lines[-1] if lines else 1, columns, depth, size)


def _sampled(axis: Axis) -> Axis:
    """The axis without the cells that a stride and a dilation with a common factor both skip."""
    step = gcd(axis.stride, axis.dilation if axis.kernel > 1 else 0)
    reach = (axis.reach - 1) // step + 1
    return Axis(axis.letter, reach, axis.kernel, axis.stride // step, axis.dilation // step or 1)


def _loops(layer: Layer) -> dict[str, int]:
    *lines, columns = layer.outputs.items()
    planes = {"n": layer.geometry.batch, "g": layer.geometry.groups}
    return planes | dict([*lines, ("f", layer.geometry.group_filters), columns])


def _whole_tiles(layer: Layer, tile: Sequence[int]) -> dict[str, int]:
    """The loops, rounded up to whole register tiles so that there is only one micro-kernel."""
    *lines, columns = layer.outputs
    sides = {"f": tile[0], columns: tile[2]} | dict.fromkeys(lines[-1:], tile[1])
    return {name: round_up(extent, sides.get(name, 1)) for name, extent in _loops(layer).items()}


def _cells(layer: Layer, loops: Loops) -> dict[str, int]:
    """The loops of the padded copy that a contraction over `loops` reads."""
    *others, last = map(_sampled, layer.axes)
    cells = {"n": loops["n"], "g": loops["g"], "c": layer.geometry.group_channels}
    cells |= {a.letter: (loops[f"o{a.letter}"] - 1) * a.stride + a.span for a in others}
    width = loops[f"o{last.letter}"] + (last.span - 1) // last.stride
    return cells | {"p": last.stride, last.letter: width}


def _skips(layer: Layer) -> list[skipping.Skip]:
    """The last two axes run within a register tile."""
    return skipping.worthwhile(layer, map(skipping.Skip, layer.axes[:-2]))


def _copying_cycles(layer: Layer) -> float:
    """For getting the lines of the input into place, and those of the result."""
    geometry, target, last = layer.geometry, layer.target, layer.axes[-1]
    *others, width = (_sampled(axis).size for axis in layer.axes)
    lines, size = geometry.batch * geometry.channels * prod(others), layer.sum_bytes
    # Fetching the lines was measured at a third of the cost of transposing them.
    cycles = cost.transposing_cycles(lines * last.size, size, target) / 3
    if not cost.stays_in_l2(geometry.group_channels * prod(others) * width * size, target):
        # A plane is copied again for each plane of the output that reads it.
        lines *= prod(ceil_div(axis.span, axis.stride) for axis in layer.axes[:-2])
    cycles += 8 * lines + cost.copy_cycles(lines, width, size, target)
    if last.stride > cost.longest_vector_stride(layer.lanes):
        cycles += lines * width * target.rates.scalar_move_cycles / 2
    if layer.settings.input_layout != layer.channels_first:
        cycles += 2 * cost.transposing_cycles(prod(shape_of(layer.image)), size, target)
    if not str(layer.settings.output_layout).endswith(last.letter):
        cycles += target.rates.scalar_move_cycles * geometry.pixels * geometry.filters
    return cycles


@dataclass(frozen=True)
class Planes(Algorithm):
    tiles: tuple[int, int]
    """The filters and the lines of a register tile."""
    planar: bool = True

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        is_product = all(a.kernel == a.stride == 1 for a in layer.axes)  # That is im2col's.
        if not is_float(layer.image) or is_product or layer.axes[-1].output == 1:
            return []
        return [cls(cost.stencil_tile(_stencil(layer), layer.target)[:2])]

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        geometry, target, stencil = layer.geometry, layer.target, _stencil(layer)
        tile = (*self.tiles, tuning.panel or cost.stencil_tile(stencil, target)[2])
        planes = geometry.batch * geometry.groups
        cycles = cost.stencil_cycles(stencil, tile, target) * planes * prod(geometry.outputs[:-2])
        cycles *= skipping.share_of_taps(_skips(layer))
        weights = cost.memory_cycles(geometry.filters * stencil.depth * layer.sum_bytes, target)

        *outer, columns = layer.outputs
        cells = _cells(layer, _whole_tiles(layer, tile))
        plane_bytes = prod(cells.values()) // planes * element_bytes(layer.factors.input)
        height, slices = round_up(stencil.lines, tile[1]), prod(geometry.outputs[:-2])
        # Each tap in depth reads a slice of its own.
        line_bytes = plane_bytes // (slices * height) * prod(a.kernel for a in layer.axes[:-2])
        band = cost.tall_band(height, line_bytes, planes, target)
        band = estimate.scaled(band, tuning, height, tile[1])
        whole = len(outer) > 1 and cost.stays_in_l2(plane_bytes, target)
        plan = StencilPlan("f", columns, tile, *([outer[-1], band, whole] if outer else []))
        return Estimate(plan, cycles + _copying_cycles(layer) + weights)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer = stages.layer
        geometry, settings = layer.geometry, layer.settings
        *others, last = sampled = list(map(_sampled, layer.axes))
        n, g, f, c = variables(["n", "g", "f", "c"])
        *lines, columns = layer.outputs
        loops, rounded = _loops(layer), _whole_tiles(layer, plan.tile)

        place = variables([axis.letter for axis in sampled])
        place[-1] = place[-1] * last.stride + Index.of("p")
        steps = (axis.stride // kept.stride for axis, kept in zip(layer.axes, sampled))
        place = [i * step - axis.before for i, step, axis in zip(place, steps, layer.axes)]
        image, cells = stages.image_in(layer.channels_first), _cells(layer, rounded)
        source = Read(image, [n, g * geometry.group_channels + c, *place])
        gather = WindowOp.get(source, cells, settings.pad_value, layer.factors.input)

        *taps, tap = variables(layer.taps)
        number = g * geometry.group_filters + f
        summed = {"c": geometry.group_channels, **layer.taps}
        order = {"g": geometry.groups, "f": rounded["f"], **summed}
        weights = Read(layer.filter, settings.filter_layout.subscripts(number, c, [*taps, tap]))
        under = [a.padded_position(o, k) for a, o, k in zip(others, variables(lines), taps)]
        shift = tap * last.dilation
        under += [shift % last.stride, Index.of(columns) + shift // last.stride]
        reads = [
            Read(stages.emit("weights", WindowOp.get(weights, order)), variables(order)),
            Read(stages.emit("padded", gather), [n, g, c, *under]),
        ]
        inside = skipping.taps_inside(_skips(layer))
        contraction = ContractOp.get(reads, rounded, summed, layer.op.accumulator, where=inside)
        sums = stages.emit("sums", contraction)

        return stages.finish_in_place(sums, loops, [n, *variables(layer.outputs)], number)
