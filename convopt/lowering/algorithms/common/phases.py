"""A strided convolution as one of stride 1, with the phases of the stride as channels.

    phases[h, w, (c, p, q)] = padded[2 * h + p, 2 * w + q, c]

So a 7x7 filter of stride 2 on 3 channels becomes a 4x4 filter of stride 1 on 12. That pays where
the channels are too few to fill a vector.
"""

from dataclasses import replace
from math import prod

from xdsl.ir import Block

from convopt.dialects.conv import ElementwiseOp, WindowOp
from convopt.dialects.conv.scalar import plain_epilogue
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.types import element_bytes, element_of, shape_of, tensor_of
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.multiples import ceil_div
from convopt.sizes import highest


def has_phases(layer: Layer) -> bool:
    geometry, lanes = layer.geometry, layer.target.lanes(element_bytes(layer.image))
    is_plain = geometry.groups == 1 and not layer.settings.pad_value
    is_strided = any(axis.stride > 1 for axis in layer.axes)
    is_dense = all(axis.dilation == 1 and axis.kernel >= axis.stride for axis in layer.axes)
    return is_plain and is_strided and is_dense and geometry.channels < lanes


def phase_cycles(layer: Layer) -> float:
    return layer.target.rates.scalar_move_cycles * prod(shape_of(layer.image))


def with_phases(layer: Layer) -> Layer:
    """The layer of stride 1. Its operands have their types, but are not computed yet."""
    geometry, spatial = layer.geometry, layer.settings.input_layout.spatial
    channels = geometry.channels * prod(axis.stride for axis in layer.axes)
    kernel = [ceil_div(axis.kernel, axis.stride) for axis in layer.axes]
    sizes = [axis.output + taps - 1 for axis, taps in zip(layer.axes, kernel)]
    image = tensor_of(element_of(layer.image), [geometry.batch, *sizes, channels])
    filter_ = tensor_of(element_of(layer.filter), [*kernel, channels, geometry.filters])
    layouts = [f"n{spatial}c", f"{spatial}cf", layer.settings.layouts[2]]
    settings = replace(layer.settings, layouts=layouts, strides=(), pads=(), input_halo=())
    operands = Block(arg_types=[image, filter_]).args
    return layer.on(operands[0], operands[1], settings.completed(image))


def emit_phases(stages: Stages) -> Layer:
    layer = stages.layer
    inner, axes, c = with_phases(layer), layer.axes, Index.of("c")
    strides = [axis.stride for axis in axes]
    parts = [layer.geometry.channels, *strides]

    channel, *phases = delinearize(c, parts)
    taps = [tap * stride + p for tap, stride, p in zip(variables(inner.taps), strides, phases)]
    place = layer.settings.filter_layout.subscripts(Index.of("f"), channel, taps)
    loops = {**inner.taps, "c": prod(parts), "f": layer.geometry.filters}
    filter_ = stages.emit("regrouped", WindowOp.get(Read(layer.filter, place), loops))

    element = element_of(layer.image)
    *lines, last = cells = [{axis.letter: axis.size} for axis in axes]
    loops = {"n": layer.geometry.batch}
    for loop in (*lines, {"c": layer.geometry.channels}, last):
        loops |= loop
    positions = [variables(cell)[0] for cell in cells]
    padded = [position + axis.before for position, axis in zip(positions, axes)]
    phase = linearize([c, *(position % s for position, s in zip(padded, strides))], parts)
    needed = (ceil_div(axis.before + axis.size, axis.stride) for axis in axes)
    sizes = [b.size + max(highest(n - b.size), 0) for n, b in zip(needed, inner.axes)]
    scatter = ElementwiseOp.get(
        [Read(layer.image, layer.settings.input_layout.subscripts(Index.of("n"), c, positions))],
        loops,
        plain_epilogue(element, element),
        tensor_of(element, [layer.geometry.batch, *sizes, prod(parts)]),
        into=[Index.of("n"), *(position // s for position, s in zip(padded, strides)), phase],
    )
    return replace(inner, image=stages.emit("phases", scatter), filter=filter_)
