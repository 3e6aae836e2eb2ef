"""Direct convolution on channel planes, with vectors along the pixels of a line.

    padded[n, c, h, p, w] = image[n, c, h, stride * w + p]
    sums[n, oh, f, ow] = Σ filter[f, c, kh, kw] * padded[n, c, oh + kh, p, ow + j]

where kw = stride * j + p. That fills the lanes however few filters there are, and needs no
transposing with channels first.
"""

from math import gcd, prod

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp, ElementwiseOp, WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, is_float, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms import skipping
from convopt.lowering.algorithms.layer import Layer, variables
from convopt.lowering.algorithms.plan import Plan
from convopt.multiples import ceil_div, round_up


def _stencil(layer: Layer) -> cost.Stencil:
    geometry, size = layer.geometry, element_bytes(layer.op.accumulator)
    *lines, width = geometry.outputs
    columns = cost.padded_columns(width, layer.target.lanes(size))
    depth = geometry.group_channels * geometry.taps
    return cost.Stencil(geometry.group_filters, lines[-1] if lines else 1, columns, depth, size)


def _sampled(axis: Axis) -> Axis:
    """The axis without the cells that a stride and a dilation with a common factor both skip."""
    step = gcd(axis.stride, axis.dilation if axis.kernel > 1 else 0)
    reach = (axis.reach - 1) // step + 1
    return Axis(axis.letter, reach, axis.kernel, axis.stride // step, axis.dilation // step or 1)


def plans(layer: Layer) -> list[Plan]:
    geometry, target, last = layer.geometry, layer.target, layer.axes[-1]
    is_product = all(axis.kernel == axis.stride == 1 for axis in layer.axes)  # As im2col has it.
    if not is_float(layer.image) or is_product or last.output == 1:
        return []
    stencil = _stencil(layer)
    tile = cost.stencil_tile(stencil, target)
    cycles = tile.cycles * geometry.batch * geometry.groups * prod(geometry.outputs[:-2])
    cycles *= skipping.share_of_taps(layer, layer.axes[:-2])
    *others, width = (_sampled(axis).size for axis in layer.axes)
    lines, size = geometry.batch * geometry.channels * prod(others), stencil.element_bytes
    # Fetching the lines was measured at a third of the cost of transposing them.
    cycles += cost.transposing_cycles(lines * last.size, size, target) / 3
    if not cost.stays_in_l2(geometry.group_channels * prod(others) * width * size, target):
        # A plane is copied again for each plane of the output that reads it.
        lines *= prod(ceil_div(axis.span, axis.stride) for axis in layer.axes[:-2])
    cycles += 8 * lines + cost.copy_cycles(lines, width, size, target)
    if last.stride > cost.longest_vector_stride(target.lanes(size)):
        cycles += lines * width * cost.SCALAR_CYCLES / 2
    if layer.settings.input_layout != layer.channels_first:
        cycles += 2 * cost.transposing_cycles(prod(shape_of(layer.image)), size, target)
    if not str(layer.settings.output_layout).endswith(last.letter):
        cycles += cost.SCALAR_CYCLES * geometry.pixels * geometry.filters
    cycles += cost.memory_cycles(geometry.filters * stencil.depth * stencil.element_bytes, target)
    return [Plan(cycles, tile.columns, (tile.filters, tile.lines), planar=True)]


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    geometry, settings = layer.geometry, layer.settings
    *others, last = sampled = list(map(_sampled, layer.axes))
    n, g, f, c = variables(["n", "g", "f", "c"])
    outputs = {f"o{axis.letter}": axis.output for axis in layer.axes}
    *lines, columns = outputs
    leading = {"n": geometry.batch, "g": geometry.groups} | {name: outputs[name] for name in lines}
    loops = leading | {"f": geometry.group_filters, columns: last.output}
    # The sums fill whole register tiles, so that there is only one micro-kernel.
    tile = {"f": plan.tiles[0], columns: plan.panel} | dict.fromkeys(lines[-1:], plan.tiles[1])
    rounded = {name: round_up(extent, tile.get(name, 1)) for name, extent in loops.items()}

    cells = {"n": geometry.batch, "g": geometry.groups, "c": geometry.group_channels}
    cells |= {a.letter: (rounded[o] - 1) * a.stride + a.span for a, o in zip(others, lines)}
    cells |= {"p": last.stride, last.letter: rounded[columns] + (last.span - 1) // last.stride}
    place = variables([axis.letter for axis in sampled])
    place[-1] = place[-1] * last.stride + Index.of("p")
    place = [i * (a.stride // b.stride) - a.before for i, a, b in zip(place, layer.axes, sampled)]
    source = Read(
        layer.image_in(layer.channels_first), [n, g * geometry.group_channels + c, *place]
    )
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
        Read(layer.emit("weights", WindowOp.get(weights, order)), variables(order)),
        Read(layer.emit("padded", gather), [n, g, c, *under]),
    ]
    inside = skipping.taps_inside(layer, layer.axes[:-2])
    contraction = ContractOp.get(reads, rounded, summed, layer.op.accumulator, where=inside)
    sums = layer.emit("sums", contraction)

    epilogue = layer.epilogue([n, *variables(outputs)], number)
    reads = [Read(sums, variables(loops)), *epilogue.extras]
    into = settings.output_layout.subscripts(n, number, variables(outputs))
    finish = ElementwiseOp.get(reads, loops, epilogue.code, layer.op.result.type, into)
    return layer.emit(layer.op.result.name_hint or "out", finish)
