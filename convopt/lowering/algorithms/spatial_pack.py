"""Spatial pack: direct convolution on tiles of the map, each packed with its halo.

    packed[t, h, w, c] = padded[corner of tile t + (h, w), c]
    sums[t, oh, ow, f] = Σ packed[t, oh + kh, ow + kw, c] * weights[kh, kw, c, f]

A tile stays in the cache however wide the map is, which a band of whole lines does not.
"""

from dataclasses import replace
from math import prod

from xdsl.ir import SSAValue

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes
from convopt.lowering import cost
from convopt.lowering.algorithms import estimate, packing
from convopt.lowering.algorithms.layer import Layer, variables
from convopt.lowering.algorithms.plan import Plan
from convopt.multiples import ceil_div

_LONGEST_SIDES = (8, 16, 32, 64)


def _reaches(layer: Layer, tiles: tuple[int, ...]) -> dict[str, int]:
    return {a.letter: (tile - 1) * a.stride + a.span for a, tile in zip(layer.axes, tiles)}


def _tile_bytes(layer: Layer, tiles: tuple[int, ...]) -> int:
    cells = prod(_reaches(layer, tiles).values())
    return cells * layer.geometry.channels * element_bytes(layer.factors.input)


def plans(layer: Layer) -> list[Plan]:
    layer.require_plain_extras()
    outputs = layer.geometry.outputs
    # Each axis is cut into equal parts, so that little of the last tile sticks out.
    shapes = [tuple(ceil_div(n, ceil_div(n, side)) for n in outputs) for side in _LONGEST_SIDES]
    fitting = [t for t in shapes if cost.stays_in_l2(_tile_bytes(layer, t), layer.target)]
    return [_plan(layer, tiles) for tiles in dict.fromkeys(fitting or shapes[:1])]


def _plan(layer: Layer, tiles: tuple[int, ...]) -> Plan:
    count, geometry = prod(layer.grid(tiles)), layer.geometry
    gemm = estimate.gemm(layer, tiles[-1], geometry.taps, geometry.channels * layer.axes[-1].stride)
    copying = estimate.gather_cycles(layer, count * prod(_reaches(layer, tiles).values()))
    if (size := _tile_bytes(layer, tiles)) > layer.target.l2_bytes:
        copying += 2 * count * size / cost.MEMORY_RATE  # It is evicted before it is read.
    plan = estimate.plan(layer, gemm, count * prod(tiles[:-1]), copying, largest_block=prod(tiles))
    return replace(plan, tiles=tiles)


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    tile, reaches = {"t": prod(layer.grid(plan.tiles))}, _reaches(layer, plan.tiles)
    batch, *corners = layer.corner(Index.of("t"), plan.tiles)
    cells = [c * a.stride + cell for c, a, cell in zip(corners, layer.axes, variables(reaches))]
    loops = tile | reaches | {"c": layer.channels_read}
    packed = layer.gather("packed", loops, batch, Index.of("c"), cells)

    within = {f"o{axis.letter}": size for axis, size in zip(layer.axes, plan.tiles)}
    positions = map(Axis.padded_position, layer.axes, variables(within), variables(layer.taps))
    inputs = Read(packed, [Index.of("t"), *positions, layer.channel])
    weights = packing.read_weights(
        layer, packing.packed_weights(layer, plan.panel), plan.panel, list(layer.taps)
    )
    sums = layer.contract([inputs, weights], tile | within, layer.taps)
    pixel = [corner + offset for corner, offset in zip(corners, variables(within))]
    return layer.finish(sums, tile | within, [batch, *pixel])
