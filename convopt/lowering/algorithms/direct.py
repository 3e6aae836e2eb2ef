"""Direct convolution: the definition, on a padded copy of the input.

sums[n, oh, ow, f] = Σ padded[n, oh + kh, ow + kw, c] * weights[kh, kw, c, f]
"""

from dataclasses import replace
from math import prod

from xdsl.ir import SSAValue

from convopt.dialects.conv.geometry import Layout
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes
from convopt.lowering import cost
from convopt.lowering.algorithms import estimate, long_sums, packing, planes, skipping
from convopt.lowering.algorithms.layer import MAX_PLANES, Layer, variables
from convopt.lowering.algorithms.plan import Plan


def _working_layout(layer: Layer) -> Layout:
    stored = layer.settings.input_layout
    has_few_planes = layer.geometry.channels <= MAX_PLANES and not layer.is_depthwise
    last = layer.axes[-1]
    can_group = layer.factors.group == 1 or (stored.order[-1] == last.letter and last.dilation == 1)
    if has_few_planes and can_group and stored.is_plain:
        return stored
    return layer.channels_last


def _grouped_along_memory(layer: Layer) -> Layer:
    """In channel planes, the products of a dot product are those of neighbouring taps."""
    is_planar = _working_layout(layer) != layer.channels_last
    return replace(layer, grouped=list(layer.taps)[-1]) if is_planar else layer


def _reaches(layer: Layer) -> dict[str, int]:
    taps = layer.taps.values()
    return {axis.letter: axis.reach + n - axis.kernel for axis, n in zip(layer.axes, taps)}


def _needs_gather(layer: Layer) -> bool:
    overreaches = any(n > axis.size for n, axis in zip(_reaches(layer).values(), layer.axes))
    return layer.is_padded or layer.needs_conversion or overreaches


def _needs_copy(layer: Layer) -> bool:
    return _needs_gather(layer) or _working_layout(layer) != layer.settings.input_layout


def plans(layer: Layer) -> list[Plan]:
    layer = _grouped_along_memory(layer)
    geometry, width = layer.geometry, layer.axes[-1].output
    cells = geometry.batch * prod(axis.reach for axis in layer.axes)
    copying = estimate.gather_cycles(layer, cells) if _needs_copy(layer) else 0
    band = cells // (geometry.batch * layer.axes[0].reach) * layer.axes[0].span * geometry.channels
    band_bytes = band * element_bytes(layer.factors.input)
    if len(layer.axes) > 1 and not cost.stays_in_l2(band_bytes, layer.target):
        copying += 2 * layer.axes[0].kernel * estimate.gather_cycles(layer, cells)
    step = geometry.channels if _working_layout(layer) == layer.channels_last else 1
    gemm = estimate.gemm(layer, width, prod(layer.taps.values()), step * layer.axes[-1].stride)
    share = skipping.share_of_taps(layer, layer.axes[:-1])
    plain = estimate.plan(layer, gemm, geometry.pixels // width, copying, share=share)
    return [plain, *planes.plans(layer), *long_sums.plans(layer)]


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    if plan.planar:
        return planes.rewrite(layer, plan)
    if plan.parts:
        return long_sums.rewrite(layer, plan)
    layer = _grouped_along_memory(layer)
    image, layout, batch = layer.image, _working_layout(layer), Index.of("n")
    if not _needs_gather(layer) and layout == layer.channels_last:
        image = layer.image_in(layer.channels_last)
    elif _needs_copy(layer):
        extents = {"n": layer.geometry.batch, "c": layer.channels_read} | _reaches(layer)
        loops = {letter: extents[letter] for letter in layout.order}
        image = layer.gather("padded", loops, batch, Index.of("c"), variables(list(layout.spatial)))
    rows = {"n": layer.geometry.batch} | {f"o{axis.letter}": axis.output for axis in layer.axes}
    positions = [
        axis.padded_position(output, tap)
        for axis, output, tap in zip(layer.axes, variables(rows)[1:], variables(layer.taps))
    ]
    inputs = Read(image, layout.subscripts(batch, layer.channel, positions))
    weights = packing.read_weights(
        layer, packing.packed_weights(layer, plan.panel), plan.panel, list(layer.taps)
    )
    # The last axis runs within a register tile.
    inside = skipping.taps_inside(layer, layer.axes[:-1])
    sums = layer.contract([inputs, weights], rows, layer.taps, where=inside)
    return layer.finish(sums, rows, variables(rows))
