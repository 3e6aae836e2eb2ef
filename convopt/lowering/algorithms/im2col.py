"""im2col: copy each pixel's window into a row of a matrix, then multiply two matrices.

columns[m, kh, kw, c] = image[pixel m + (kh, kw), c]
sums[m, f] = Σ columns[m, kh, kw, c] * weights[kh, kw, c, f]
"""

from xdsl.ir import SSAValue

from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.lowering.algorithms.layer import Layer, Plan, variables


def _is_matrix_already(layer: Layer) -> bool:
    is_pointwise = all(axis.kernel == 1 and axis.stride == 1 for axis in layer.axes)
    return is_pointwise and layer.is_channels_last and not layer.is_padded


def plans(layer: Layer) -> list[Plan]:
    pixels, taps = layer.geometry.pixels, layer.geometry.taps
    copying = 0 if _is_matrix_already(layer) else layer.gather_cycles(pixels * taps)
    return [layer.plan(layer.gemm(pixels, taps, taps * layer.geometry.channels), 1, copying)]


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    rows = {"m": layer.geometry.pixels}
    batch, *outputs = pixel = layer.pixel(Index.of("m"))
    if _is_matrix_already(layer):
        inputs = Read(layer.image, [*pixel, layer.channel])
    else:
        loops = {**rows, **layer.taps, **layer.input_channels}
        positions = [
            axis.padded_position(output, tap)
            for axis, output, tap in zip(layer.axes, outputs, variables(layer.taps))
        ]
        columns = layer.gather("columns", loops, batch, layer.channel, positions)
        inputs = Read(columns, variables(loops))
    weights = layer.read_weights(layer.packed_weights(plan.panel), plan.panel, list(layer.taps))
    return layer.finish(layer.contract([inputs, weights], rows, layer.taps), rows, pixel)
