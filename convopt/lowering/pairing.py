"""Which layers to compute together, so that what one passes to the other stays in the cache.

The second must be depthwise. Then the pair can be cut by channels as well as by lines, and a piece
is small even when its band is so tall that the halo, which is computed twice, hardly counts.
"""

from math import prod

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import bytes_of
from convopt.lowering import cost
from convopt.lowering.algorithms.layer import Layer
from convopt.lowering.choices import Choice, choices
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


def paired(first: Layer, second: Layer, apart: float) -> tuple[Choice, Choice] | None:
    """The plans for the pair, if it should take fewer cycles than `apart`."""
    target, size, axis = second.target, bytes_of(second.image), second.axes[-2]
    if size <= target.l2_bytes * target.threads or not first.has_constant_filter:
        return None
    producing, consuming = (
        next(choice for choice in choices(layer, ["direct"])[0] if not choice.plan.planar)
        for layer in (first, second)
    )
    panel, geometry = producing.plan.panel, second.geometry
    lines = geometry.pixels // geometry.outputs[-1]
    line_bytes = size // lines // ceil_div(geometry.channels, panel)
    band = cost.tall_band(axis.output, line_bytes, geometry.batch, target)
    again = (ceil_div(axis.output, band) - 1) * max(axis.span - axis.stride, 0) / axis.size
    repeats = (1 + again) * prod(max(a.kernel / a.stride, 1) for a in second.axes[:-2])
    together = producing.plan.cycles * repeats + consuming.plan.cycles
    if together > apart + size / cost.L3_RATE:
        return None
    return producing, consuming.with_panel(min(panel, second.columns))
