"""The cycles of a layer's stages, in the terms of the cost model."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, prod

from convopt.dialects.types import element_bytes, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms.layer import Layer, has_many_planes
from convopt.lowering.algorithms.plan import Plan
from convopt.lowering.transform_code import Matrix
from convopt.multiples import ceil_div


def gemm(layer: Layer, rows: int, taps: int, row_length: int) -> cost.Gemm:
    """The product that one group makes of `rows` positions, `row_length` elements apart."""
    group, narrow = layer.factors.group, element_bytes(layer.factors.input)
    depth = taps * prod(layer.summed_channels.values()) // group
    size, most = element_bytes(layer.op.accumulator), cost.rows_in_cache(row_length * narrow)
    dot_bytes, widens = narrow * (group > 1), layer.is_depthwise and narrow < size
    return cost.Gemm(
        rows, layer.columns, depth, size, not layer.is_depthwise, most, dot_bytes, widens
    )


def plan(
    layer: Layer,
    gemm: cost.Gemm,
    repeats: int,
    others: float,
    positions: int = 1,
    largest_block: float = inf,
    share: float = 1,
) -> Plan:
    """For `repeats` such products, at each of several `positions` with weights of its own.

    `others` are the cycles of all but the contraction. `largest_block` counts rows. Only
    that `share` of the products is computed.
    """
    tile = cost.register_tile(gemm, layer.target)
    products = positions * prod(layer.group_loop.values())
    weight_bytes = products * gemm.depth * gemm.columns * layer.factors.group
    weight_bytes *= element_bytes(layer.factors.filter)
    rows, row_bytes = gemm.rows * repeats, products * gemm.depth * gemm.element_bytes
    panels, unit = ceil_div(gemm.columns, tile.columns), tile.rows
    blocks = cost.blocking(rows, row_bytes, weight_bytes, panels, unit, layer.target)
    if weight_bytes > layer.target.l2_bytes and (count := rows / largest_block) > blocks.count:
        blocks = replace(blocks, count=ceil(count), later=count * weight_bytes / cost.L3_RATE)
    if weight_bytes > layer.target.l2_bytes and not layer.has_constant_filter:
        others += 3 * weight_bytes / cost.L3_RATE  # Fetched to be written, evicted, and read.
    if has_many_planes(layer.settings.output_layout, shape := shape_of(layer.op.result)):
        others += cost.transposing_cycles(prod(shape), element_bytes(layer.op.result), layer.target)
    return Plan(
        blocks.with_computing(tile.cycles * repeats * products * share) + others, tile.columns
    )


def transform_cycles(
    layer: Layer,
    data: Sequence[Matrix],
    filter_: Sequence[Matrix],
    output: Sequence[Matrix],
    tiles: int,
    taps: int,
) -> float:
    """For applying those matrices, one along each axis, to the three sides of a contraction."""
    groups = prod(layer.group_loop.values())
    inputs, outputs = (
        groups * cost.vector_count(count, layer.target.lanes(element_bytes(element)))
        for count, element in (
            (layer.geometry.channels // groups, layer.factors.input),
            (layer.filters, layer.op.accumulator),
        )
    )
    cycles = tiles * taps * inputs * cost.transform_cycles(data, 0)
    cycles += tiles * outputs * cost.transform_cycles(output, cost.SUM_ROUND_TRIP)
    if not layer.has_constant_filter:
        cycles += taps * layer.geometry.group_channels * outputs * cost.transform_cycles(filter_, 4)
    return cycles


def gather_cycles(layer: Layer, cells: int) -> float:
    """For copying all channels of that many cells of the input."""
    channels = layer.geometry.channels
    run = layer.settings.input_layout.block or channels
    size, elements = element_bytes(layer.factors.input), prod(shape_of(layer.image))
    copying = cost.copy_cycles(cells * ceil_div(channels, run), run, size, layer.target)
    is_scattered = not layer.is_channels_last and not layer.settings.input_layout.block
    transposing = cost.transposing_cycles(min(cells * channels, elements), size, layer.target)
    return copying + is_scattered * transposing
