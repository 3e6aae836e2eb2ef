"""im2col: copy each pixel's window into a row of a matrix, then multiply two matrices.

columns[m, kh, kw, c] = image[pixel m + (kh, kw), c]
sums[m, f] = Σ columns[m, kh, kw, c] * weights[kh, kw, c, f]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

from xdsl.ir import SSAValue

from convopt.dialects.conv import ContractOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import GemmPlan, Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_bytes, is_float
from convopt.lowering import cost
from convopt.lowering.algorithms.common import estimate, packing
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Strip, Tuning
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.products import Operands, Products
from convopt.lowering.algorithms.common.stages import Stages


def _is_matrix_already(layer: Layer) -> bool:
    is_pointwise = all(axis.kernel == axis.stride == 1 for axis in layer.axes)
    return is_pointwise and not layer.is_padded and not layer.needs_conversion


@dataclass(frozen=True)
class Im2col(Algorithm):
    products: ClassVar[Products] = Products()

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        cls.products.view(layer)
        cls.products.require_depth(layer.geometry.taps * layer.geometry.group_channels)
        return [cls()]

    def strip(self, layer: Layer) -> Strip | None:
        return Strip(prod(layer.geometry.outputs[1:]))

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        layer = self.products.view(layer)
        pixels, taps = layer.geometry.pixels, layer.geometry.taps
        is_copy = not _is_matrix_already(layer)
        is_ready = not is_copy and layer.is_channels_last
        copying = 0 if is_ready else estimate.gather_cycles(layer, pixels * taps)
        row = taps * prod(layer.input_channels.values())
        lhs = estimate.LeftOperand({"m": pixels}, pixels * row, taps, row, is_copy)
        return self.products.estimate(layer, lhs, tuning, copying)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        stages = stages.of(layer := self.products.view(stages.layer))
        rows = {"m": layer.geometry.pixels}
        batch, *outputs = pixel = layer.pixel(Index.of("m"))
        if _is_matrix_already(layer):
            inputs = Read(stages.image_in(layer.channels_last), [*pixel, layer.channel])
        else:
            loops = {**rows, **layer.taps, **layer.input_channels}
            cells = list(map(Axis.padded_position, layer.axes, outputs, variables(layer.taps)))
            columns = stages.gather("columns", loops, batch, layer.channel, cells)
            inputs = Read(columns, variables(loops))
        weights = packing.packed_weights(stages, plan.panel)
        sums = self.products.contract(
            stages, Operands(inputs, weights, plan.panel, {}, rows, layer.taps)
        )
        return stages.finish(sums, rows, pixel)


@dataclass(frozen=True)
class PlanarProduct(Algorithm):
    """With channels first, a pointwise layer is `filter * image` as it stands."""

    planar: bool = True

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        settings = layer.settings
        is_planar = settings.input_layout == settings.output_layout == layer.channels_first
        has_pixels = prod(layer.geometry.outputs) > 1 and not layer.is_depthwise
        # A dot product's channels must be adjacent, and narrow weights would be widened singly.
        is_narrow = is_float(layer.filter) and element_bytes(layer.filter) < layer.sum_bytes
        is_plain = layer.factors.group == 1 and not is_narrow and _is_matrix_already(layer)
        return [cls()] if is_planar and has_pixels and is_plain else []

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        geometry, target, size = layer.geometry, layer.target, layer.sum_bytes
        depth, pixels = geometry.group_channels, prod(geometry.outputs)
        step = depth if layer.settings.filter_layout.order[0] == "f" else 1
        most_rows = cost.max_rows(step * size, target)
        gemm = cost.Gemm(layer.filters, pixels, depth, size, max_rows=most_rows)
        tile, pack = cost.tile_for_unpacked(gemm, target, tuning.panel, tuning.rows)
        operands = cost.Operands(gemm.rows, depth * size, depth * pixels * size, 1)
        block = gemm.rows if pack else cost.block_rows(operands, tile.rows, target)
        packing = cost.copy_cycles(depth, pixels, size, target) * pack
        weights = cost.memory_cycles(geometry.filters * depth * size, target)
        cycles = (tile.cycles + packing) * geometry.batch * geometry.groups + weights
        return Estimate(GemmPlan("f", "m", tile.shape, block, pack=pack), cycles)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer, geometry = stages.layer, stages.layer.geometry
        loops = {"n": geometry.batch, **layer.group_loop, "f": layer.filters}
        loops["m"] = prod(geometry.outputs)
        n, spatial = Index.of("n"), delinearize(Index.of("m"), geometry.outputs)
        taps = [Index()] * len(spatial)
        weight = layer.settings.filter_layout.subscripts(layer.filter_number, Index.of("c"), taps)
        reads = [Read(layer.filter, weight), Read(layer.image, [n, layer.channel, *spatial])]
        product = ContractOp.get(reads, loops, layer.summed_channels, layer.op.accumulator)
        sums = stages.emit("sums", product)
        return stages.finish_in_place(sums, loops, [n, *spatial], layer.filter_number)
