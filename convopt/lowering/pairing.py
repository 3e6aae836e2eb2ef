"""Which layers to compute together, so that what one passes to the other stays in the cache.

The second must be depthwise. Then the pair can be cut by channels as well as by lines, and a piece
is small even when its band is so tall that the halo, which is computed twice, hardly counts.
"""

from collections.abc import Sequence
from math import prod

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import bytes_of
from convopt.lowering import cost
from convopt.lowering.algorithms.layer import Layer
from convopt.lowering.algorithms.plan import Plan
from convopt.lowering.choices import Choice
from convopt.multiples import ceil_div


def feeder_of(layer: Layer) -> ConvolutionOp | None:
    """The convolution that could run inside `layer`."""
    op, image = layer.op, layer.op.image
    if not isinstance(feeder := image.owner, ConvolutionOp) or not image.has_one_use():
        return None
    is_dense = feeder.parent is op.parent and feeder.settings.groups == 1
    layouts = {str(feeder.settings.output_layout), str(layer.settings.output_layout)}
    is_in_lines = len(layer.axes) > 1 and layouts == {str(layer.channels_last)}
    fits = layer.is_depthwise and layer.is_channels_last and is_dense and is_in_lines
    return feeder if fits else None


def direct_across_channels(found: Sequence[Choice]) -> Choice:
    """The cheapest of `found` that computes line by line, and in panels of channels."""
    return next(c for c in found if c.algorithm == "direct" and not c.plan.planar)


def pays_off(first: Layer, second: Layer, producing: Plan, consuming: Plan, apart: float) -> bool:
    """Whether the pair should take fewer cycles with these plans than the two layers `apart`."""
    target, geometry, axis = second.target, second.geometry, second.axes[-2]
    size = bytes_of(second.image)
    if size <= target.l2_bytes * target.threads or not first.has_constant_filter:
        return False
    panels = ceil_div(geometry.channels, producing.panel)
    band = cost.pair_band(size, [geometry.batch, *geometry.outputs[:-1]], panels, target)
    again = (ceil_div(axis.output, band) - 1) * max(axis.span - axis.stride, 0) / axis.size
    repeats = (1 + again) * prod(max(a.kernel / a.stride, 1) for a in second.axes[:-2])
    return producing.cycles * repeats + consuming.cycles <= apart + size / cost.L3_RATE
