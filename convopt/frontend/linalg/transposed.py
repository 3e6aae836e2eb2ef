"""Recognising a transposed convolution, which linalg spells as a convolution of a spread image.

    x = a b c    spread:  0 a 0 b 0 c 0

Most products would meet a zero. `conv.input_gradient` computes the same without them.
"""

from dataclasses import replace

from xdsl.builder import Builder
from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue

from convopt.dialects.conv import InputGradientOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.settings import Settings
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, is_float, shape_of
from convopt.frontend.linalg.folding import as_constant
from convopt.frontend.linalg.moves import window
from convopt.frontend.linalg.producers import padding_of


def convert_transposed(
    builder: Builder, image: SSAValue, filter_: SSAValue, settings: Settings, result: TensorType
) -> SSAValue | None:
    """The convolution of those operands; None unless `image` is spread, with zeros in its gaps."""
    settings, spread = settings.completed(image.type), padding_of(image)
    is_uniform = element_of(image) == element_of(filter_) == element_of(result)
    if not (spread.has_gaps and spread.value == 0 and is_uniform and is_float(image)):
        return None
    geometry, order = settings.geometry(image.type, filter_.type), settings.input_layout.order
    dimensions = [order.index(axis.letter) for axis in geometry.axes]
    if any(settings.pads) or max(settings.strides) > 1 or spread.dimensions - set(dimensions):
        return None
    forward: list[Axis] = []
    for axis, dimension in zip(geometry.axes, dimensions):
        stride, count = spread.strides[dimension], shape_of(spread.source)[dimension]
        before = axis.span - 1 - spread.before[dimension]
        after = max((count - 1) * stride + axis.span - before - axis.output, 0)
        forward.append(replace(axis, size=axis.output, stride=stride, before=before, after=after))
        if before < 0 or forward[-1].output != count:
            return None  # Some results meet only padding.

    # The forward convolution has the taps reversed, and channels and filters swapped in each group.
    f, c, channels = Index.of("f"), Index.of("c"), geometry.group_channels
    taps = [axis.kernel - 1 - Index.of(axis.letter) for axis in forward]
    place = settings.filter_layout.subscripts(
        f // channels * geometry.group_filters + c, f % channels, taps
    )
    loops = {"f": geometry.channels, "c": geometry.group_filters}
    loops |= {axis.letter: axis.kernel for axis in forward}
    weights = as_constant(builder, window(builder, Read(filter_, place), loops))
    layouts = [settings.layouts[2], "".join(loops), settings.layouts[0]]
    clauses = replace(settings, layouts=layouts).along(forward)
    return builder.insert(InputGradientOp.get([spread.source, weights], clauses, result)).result
