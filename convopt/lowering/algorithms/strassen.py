"""Strassen: im2col's matrix product as seven products of half the size, in place of eight.

Each matrix is cut into four quadrants q: the pixels are paired off, and the channels and the
filters are halved. From there on it has the shape of Winograd, with q as the transformed axis.

    patches[q, t, k, c] = the windows of pair t,  then 7 sums of quadrants
    weights[q, k, c, f] = the filters,            then 7 sums of quadrants
    sums[q, t, f] = Σ patches[q, t, k, c] * weights[q, k, c, f],  then 4 sums of products
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import f16
from xdsl.ir import Block, SSAValue

from convopt.dialects.conv import WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_of, tensor_of
from convopt.lowering.algorithms.common import estimate, half_precision, packing
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.lowering.relayout import converted
from convopt.multiples import ceil_div

# The quadrants are in the order 11, 12, 21, 22. Each row of the first two is one product.
_DATA = (
    (1, 0, 0, 1),
    (0, 0, 1, 1),
    (1, 0, 0, 0),
    (0, 0, 0, 1),
    (1, 1, 0, 0),
    (-1, 0, 1, 0),
    (0, 1, 0, -1),
)
_FILTER = (
    (1, 0, 0, 1),
    (1, 0, 0, 0),
    (0, 1, 0, -1),
    (-1, 0, 1, 0),
    (0, 0, 0, 1),
    (1, 1, 0, 0),
    (0, 0, 1, 1),
)
_OUTPUT = (
    (1, 0, 0, 1, -1, 0, 1),
    (0, 0, 1, 0, 1, 0, 0),
    (0, 1, 0, 1, 0, 0, 0),
    (1, -1, 1, 0, 0, 1, 0),
)


def _half(layer: Layer) -> Layer:
    """The layer with half of the channels and half of the filters."""
    geometry, settings = layer.geometry, layer.settings
    channels, filters = ceil_div(geometry.channels, 2), ceil_div(geometry.filters, 2)
    sizes, kernel = zip(*((axis.size, axis.kernel) for axis in layer.axes))
    shapes = [
        settings.input_layout.shape(geometry.batch, channels, sizes),
        settings.filter_layout.shape(filters, channels, kernel),
    ]
    types = [tensor_of(element_of(layer.image), shape) for shape in shapes]
    image, filter_ = Block(arg_types=types).args
    return layer.on(image, filter_, settings)


def _pairs(layer: Layer) -> list[int]:
    """How many samples there are, and how many pairs of pixels in each.

    A pair never spans two samples, so that nothing of one can leak into another. A matrix product
    is a pointwise layer along one axis, and each of its rows is a sample.
    """
    geometry = layer.geometry
    if _is_matrix_product(layer):
        return [geometry.pixels, 1]
    return [geometry.batch, ceil_div(prod(geometry.outputs), 2)]


def _is_matrix_product(layer: Layer) -> bool:
    return len(layer.axes) == layer.geometry.taps == 1 and layer.is_channels_last


def _pixel(layer: Layer, number: Index, member: Index) -> list[Index]:
    """The place in the batch and the position of that `member` of a pair, 0 or 1.

    A pixel with no partner is paired with one past the end.
    """
    first, *others = layer.geometry.outputs
    if _is_matrix_product(layer):
        batch, row = layer.pixel(number)
        return [batch, row + member * (first + layer.axes[0].size + layer.axes[0].before)]
    batch, pair = delinearize(number, _pairs(layer))
    return [batch, *delinearize(pair * 2 + member, [first + 1, *others])]


@dataclass(frozen=True)
class Strassen(Algorithm):
    rounded: bool = False
    """Whether the transformed weights are stored as f16."""

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        layer.with_float_factors().require_plain_extras()
        if layer.geometry.groups > 1 or min(layer.geometry.channels, layer.geometry.filters) < 2:
            raise Unfit("it needs one group, with at least two channels and two filters")
        return [cls(half_precision.room_to_grow(layer) >= 2)]  # No product adds over two weights.

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        layer, geometry = layer.with_float_factors(), layer.geometry
        layer = half_precision.with_rounded_weights(layer) if self.rounded else layer
        half, pairs, taps = _half(layer), prod(_pairs(layer)), geometry.taps
        cycles = estimate.gather_cycles(layer, 2 * pairs * taps)
        cycles += estimate.transform_cycles(half, [_DATA], [_FILTER], [_OUTPUT], pairs, taps)
        if geometry.channels % 2 or geometry.filters % 2:  # The last lane needs a test of its own.
            elements = geometry.pixels * (taps * geometry.channels + geometry.filters)
            cycles += elements * layer.target.rates.scalar_move_cycles
        row, products = taps * half.geometry.channels, len(_DATA)
        elements = products * pairs * row
        lhs = estimate.LeftOperand({"t": pairs}, elements, taps, row, positions=products)
        return estimate.gemm(half, lhs, tuning, cycles)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        stages = stages.of(layer := stages.layer.with_float_factors())
        half, rows = _half(layer), {"t": prod(_pairs(layer))}
        q, c, f = variables(["q", "c", "f"])
        channels, filters = half.geometry.channels, half.geometry.filters
        batch, *outputs = _pixel(layer, Index.of("t"), q // 2)

        loops = {"q": 4, **rows, **layer.taps, "c": channels}
        positions = list(map(Axis.padded_position, layer.axes, outputs, variables(layer.taps)))
        patches = stages.gather("patches", loops, batch, c + q % 2 * channels, positions)
        inputs = Read(stages.transform(patches, list(loops), {"q": _DATA}), variables(loops))

        loops = packing.weight_loops(half, plan.panel, {"q": 4, **layer.taps})
        number = Index.of("panel") * plan.panel + f + q % 2 * filters
        place = layer.settings.filter_layout.subscripts(
            number, c + q // 2 * channels, variables(layer.taps)
        )
        quadrants = WindowOp.get(Read(layer.filter, place), loops, 0, layer.factors.filter)
        weights = stages.transform(stages.emit("weights", quadrants), list(loops), {"q": _FILTER})
        if self.rounded:
            weights = stages.emit("rounded", converted(weights, f16))

        reads = [inputs, packing.read_weights(half, weights, plan.panel, ["q", *layer.taps])]
        sums = stages.of(half).contract(reads, {"q": len(_DATA), **rows}, layer.taps)
        results = stages.transform(sums, ["q", "t", "f"], {"q": _OUTPUT})
        part = q % 2 * filters, filters
        return stages.finish(results, rows, [batch, *outputs], {"q": 4}, part=part)
