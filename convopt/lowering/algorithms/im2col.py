"""im2col: copy each pixel's window into a row of a matrix, then multiply two matrices.

columns[m, kh, kw, c] = image[pixel m + (kh, kw), c]
sums[m, f] = Σ columns[m, kh, kw, c] * weights[kh, kw, c, f]
"""

from math import prod

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp, ElementwiseOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_bytes, is_float
from convopt.lowering import cost
from convopt.lowering.algorithms import estimate, packing
from convopt.lowering.algorithms.layer import Layer, variables
from convopt.lowering.algorithms.plan import Plan


def _is_matrix_already(layer: Layer) -> bool:
    is_pointwise = all(axis.kernel == axis.stride == 1 for axis in layer.axes)
    return is_pointwise and not layer.is_padded and not layer.needs_conversion


def _planar_plans(layer: Layer) -> list[Plan]:
    """With channels first, a pointwise layer is `filter * image` as it stands."""
    geometry, settings = layer.geometry, layer.settings
    is_planar = settings.input_layout == settings.output_layout == layer.channels_first
    pixels, size = prod(geometry.outputs), element_bytes(layer.op.accumulator)
    if not is_planar or not _is_matrix_already(layer) or layer.is_depthwise or pixels == 1:
        return []
    if layer.factors.group > 1:  # A dot product's channels must be adjacent.
        return []
    if is_float(layer.filter) and element_bytes(layer.filter) < size:
        return []  # Each weight would be widened on its own.
    gemm = cost.Gemm(geometry.group_filters, pixels, geometry.group_channels, size)
    tile, products = cost.register_tile(gemm, layer.target), geometry.batch * geometry.groups
    packing = cost.copy_cycles(gemm.depth, pixels, size, layer.target)
    weights = cost.memory_cycles(geometry.filters * gemm.depth * size, layer.target)
    return [Plan((tile.cycles + packing) * products + weights, tile.columns, planar=True)]


def _rewrite_planar(layer: Layer) -> SSAValue:
    geometry, settings, op = layer.geometry, layer.settings, layer.op
    loops = {
        "n": geometry.batch,
        **layer.group_loop,
        "f": layer.filters,
        "m": prod(geometry.outputs),
    }
    n, spatial = Index.of("n"), delinearize(Index.of("m"), geometry.outputs)
    taps = [Index()] * len(spatial)
    reads = [
        Read(
            layer.filter,
            settings.filter_layout.subscripts(layer.filter_number, Index.of("c"), taps),
        ),
        Read(layer.image, [n, layer.channel, *spatial]),
    ]
    sums = layer.emit("sums", ContractOp.get(reads, loops, layer.summed_channels, op.accumulator))
    epilogue = layer.epilogue([n, *spatial], layer.filter_number)
    reads = [Read(sums, variables(loops)), *epilogue.extras]
    into = [n, layer.filter_number, *spatial]
    finish = ElementwiseOp.get(reads, loops, epilogue.code, op.result.type, into)
    return layer.emit(op.result.name_hint or "out", finish)


def plans(layer: Layer) -> list[Plan]:
    pixels, taps = layer.geometry.pixels, layer.geometry.taps
    is_ready = _is_matrix_already(layer) and layer.is_channels_last
    copying = 0 if is_ready else estimate.gather_cycles(layer, pixels * taps)
    return [
        estimate.plan(
            layer, estimate.gemm(layer, pixels, taps, taps * layer.geometry.channels), 1, copying
        ),
        *_planar_plans(layer),
    ]


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    if plan.planar:
        return _rewrite_planar(layer)
    rows = {"m": layer.geometry.pixels}
    batch, *outputs = pixel = layer.pixel(Index.of("m"))
    if _is_matrix_already(layer):
        inputs = Read(layer.image_in(layer.channels_last), [*pixel, layer.channel])
    else:
        loops = {**rows, **layer.taps, **layer.input_channels}
        positions = [
            axis.padded_position(output, tap)
            for axis, output, tap in zip(layer.axes, outputs, variables(layer.taps))
        ]
        columns = layer.gather("columns", loops, batch, layer.channel, positions)
        inputs = Read(columns, variables(loops))
    weights = packing.read_weights(
        layer, packing.packed_weights(layer, plan.panel), plan.panel, list(layer.taps)
    )
    return layer.finish(layer.contract([inputs, weights], rows, layer.taps), rows, pixel)
