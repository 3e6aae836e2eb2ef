"""Which layers to compute together, so that what one passes to the other stays in the cache.

The second must be depthwise. Then the pair can be cut by channels as well as by lines, and a piece
is small even when its band is so tall that the halo, which is computed twice, hardly counts.
"""

from dataclasses import replace
from math import prod

from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.types import bytes_of
from convopt.lowering import cost
from convopt.lowering.algorithms.common.algorithm import Tuning
from convopt.lowering.algorithms.common.estimate import scaled
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.algorithms.direct import Direct
from convopt.lowering.planning.choices import Choice
from convopt.multiples import ceil_div


def fusable_producer(layer: Layer) -> ConvolutionOp | None:
    """The convolution that could run inside `layer`."""
    op, image = layer.op, layer.op.image
    if not isinstance(producer := image.owner, ConvolutionOp) or not image.has_one_use():
        return None
    is_dense = producer.parent is op.parent and producer.settings.groups == 1
    layouts = {str(producer.settings.output_layout), str(layer.settings.output_layout)}
    is_in_lines = len(layer.axes) > 1 and layouts == {str(layer.channels_last)}
    fits = layer.is_depthwise and layer.is_channels_last and is_dense and is_in_lines
    return producer if fits else None


def fused_choice(first: Layer, second: Layer, tuning: Tuning) -> Choice:
    """Both are direct, and have the same panels. The register tile that is tuned is the first's."""
    if tuning.panel is None:
        alone = (Choice.of(layer, "direct", Direct(), tuning) for layer in (first, second))
        panels = dict.fromkeys(min(choice.plan.panel, first.columns) for choice in alone)
        pairs = (fused_choice(first, second, Tuning(panel)) for panel in panels)
        return min(pairs, key=lambda pair: pair.cycles)
    producer = Choice.of(first, "direct", Direct(), replace(tuning, block_percent=100))
    own = Choice.of(second, "direct", Direct(), Tuning(min(tuning.panel, second.columns)))
    geometry, axis = second.geometry, second.axes[-2]
    line_bytes = bytes_of(second.image) // (geometry.pixels // geometry.outputs[-1])
    line_bytes //= ceil_div(second.columns, own.plan.panel)
    band = cost.tall_band(axis.output, line_bytes, geometry.batch, second.target)
    band = scaled(band, tuning, axis.output)
    again = (ceil_div(axis.output, band) - 1) * max(axis.span - axis.stride, 0) / axis.size
    repeats = (1 + again) * prod(max(a.kernel / a.stride, 1) for a in second.axes[:-2])
    plan = replace(own.plan, block=band, shares=0, fused=True)
    cycles = producer.cycles * repeats + own.cycles
    return replace(own, plan=plan, cycles=cycles, tuning=tuning, producer=producer)


def pays_off(first: Layer, second: Layer, together: float, apart: float) -> bool:
    """Apart, what passes between the two makes a trip to L3, unless it fits in the cores' L2."""
    target, size = second.target, bytes_of(second.image)
    leaves_l2 = size > target.l2_bytes * target.threads
    return leaves_l2 and first.has_constant_filter and together <= apart + size / target.rates.l3
