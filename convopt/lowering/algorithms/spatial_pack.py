"""Spatial pack: direct convolution on tiles of the map, each packed with its halo.

    packed[t, h, w, c] = padded[corner of tile t + (h, w), c]
    sums[t, oh, ow, f] = Σ packed[t, oh + kh, ow + kw, c] * weights[kh, kw, c, f]

A tile stays in the cache however wide the map is, which a band of whole lines does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.ir import SSAValue

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes
from convopt.lowering import cost
from convopt.lowering.algorithms.common import estimate, packing
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.lowering.algorithms.common.stages import Stages
from convopt.multiples import ceil_div

_LONGEST_SIDES = (8, 16, 32, 64)


def _reaches(layer: Layer, tiles: tuple[int, ...]) -> dict[str, int]:
    return {a.letter: (tile - 1) * a.stride + a.span for a, tile in zip(layer.axes, tiles)}


def _tile_bytes(layer: Layer, tiles: tuple[int, ...]) -> int:
    cells = prod(_reaches(layer, tiles).values())
    return cells * layer.geometry.channels * element_bytes(layer.factors.input)


@dataclass(frozen=True)
class SpatialPack(Algorithm):
    tiles: tuple[int, ...]
    """The outputs of a tile along each axis."""

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        layer.require_plain_extras()
        outputs = layer.geometry.outputs
        # Each axis is cut into equal parts, so that little of the last tile sticks out.
        shapes = [tuple(ceil_div(n, ceil_div(n, side)) for n in outputs) for side in _LONGEST_SIDES]
        fitting = [t for t in shapes if cost.stays_in_l2(_tile_bytes(layer, t), layer.target)]
        return list(map(cls, dict.fromkeys(fitting or shapes[:1])))

    def _rows(self, layer: Layer) -> dict[str, int]:
        within = {f"o{axis.letter}": size for axis, size in zip(layer.axes, self.tiles)}
        return {"t": prod(layer.grid(self.tiles)), **within}

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        rows, channels = self._rows(layer), layer.channels_read
        cells = rows["t"] * prod(_reaches(layer, self.tiles).values())
        copying = estimate.gather_cycles(layer, cells)
        if (size := _tile_bytes(layer, self.tiles)) > layer.target.l2_bytes:
            copying += 2 * rows["t"] * size / layer.target.rates.memory  # It is evicted unread.
        step = channels * layer.axes[-1].stride
        lhs = estimate.LeftOperand(rows, cells * channels, layer.geometry.taps, step)
        return estimate.gemm(layer, lhs, tuning, copying)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer = stages.layer
        rows, reaches = self._rows(layer), _reaches(layer, self.tiles)
        t, *within = variables(rows)
        batch, *corners = layer.corner(t, self.tiles)
        cells = [c * a.stride + cell for c, a, cell in zip(corners, layer.axes, variables(reaches))]
        loops = {"t": rows["t"], **reaches, "c": layer.channels_read}
        packed = stages.gather("packed", loops, batch, Index.of("c"), cells)

        positions = map(Axis.padded_position, layer.axes, within, variables(layer.taps))
        inputs = Read(packed, [t, *positions, layer.channel])
        sums = stages.contract([inputs, packing.weights(stages, plan.panel)], rows, layer.taps)
        return stages.finish(sums, rows, [batch, *map(Index.__add__, corners, within)])
