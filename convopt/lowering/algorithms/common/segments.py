"""A kernel that is longer than the result, as a sum of short segments that Winograd can take.

    out[o] = Σ image[o + 4 * s + k] * filter[4 * s + k]      over segments s and taps k < 4

This is the shape of a filter gradient. The segments are summed before the output transform, like
channels, so the three outputs above cost 6 products for each segment in place of 12.
"""

from dataclasses import replace

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.types import is_float
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.algorithms.toom_cook import MAX_PRODUCTS
from convopt.multiples import ceil_div


def _is_long(axis: Axis, length: int) -> bool:
    is_dense = axis.stride == axis.dilation == 1
    return is_dense and axis.output > 1 and axis.kernel > max(axis.output, length)


def segment_lengths(layer: Layer) -> list[int]:
    """None for a constant filter, whose transform would only be more to stream."""
    if layer.has_constant_filter or not is_float(layer.op.accumulator):
        return []
    return [n for n in range(2, MAX_PRODUCTS) if any(_is_long(axis, n) for axis in layer.axes)]


def in_segments(layer: Layer, length: int) -> Layer:
    """Its axes describe one segment, and have as many outputs as before."""
    long = [axis for axis in layer.axes if _is_long(axis, length)]
    segments = {f"s{axis.letter}": ceil_div(axis.kernel, length) for axis in long}
    axes = [
        replace(axis, kernel=length, after=axis.after + length - axis.kernel)
        if axis in long
        else axis
        for axis in layer.axes
    ]
    return replace(layer, axes=axes, segments=segments)
