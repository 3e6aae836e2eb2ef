"""The plan and the cycles of a layer's stages, in the terms of the cost model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from convopt.dialects.conv.plans import GemmPlan
from convopt.dialects.conv.stages import Loops
from convopt.dialects.types import element_bytes, shape_of
from convopt.lowering import cost
from convopt.lowering.algorithms.common.algorithm import Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, has_many_planes
from convopt.lowering.algorithms.common.packing import packs_whole_vectors
from convopt.lowering.transform_code import Matrix
from convopt.multiples import ceil_div, round_up

# With more threads, packing all rows would be too large a part of what each does.
_MAX_SHARES = 4
_ENOUGH_BLOCKS = 4  # With so many for each thread, an odd one out hardly shows.


@dataclass(frozen=True)
class LeftOperand:
    """What an algorithm makes of the input, for the contraction to read."""

    rows: Loops
    """The loops over its rows. A tile runs along the last, a band along the one before."""
    elements: int
    taps: int
    row_step: int | None
    """How many elements lie between one row and the next. None if that varies."""
    is_copy: bool = True
    positions: int = 1
    """How many products each row takes part in, each with weights of its own."""
    window: cost.Window | None = None


def gemm(
    layer: Layer, lhs: LeftOperand, tuning: Tuning, others: float, share: float = 1
) -> Estimate:
    """Plan and price a layer. `others` are the cycles of all but the contraction.

    Only that `share` of the products is computed.
    """
    target, sizes = layer.target, _sizes(layer, lhs)
    if tuning.block and len(lhs.rows) == 1:  # Each block may end in a partial tile.
        sizes = replace(sizes, rows=tuning.block)
    tile = cost.register_tile(sizes, target, tuning.panel, tuning.rows)
    products = lhs.positions * prod(layer.group_loop.values())
    weight_bytes = products * sizes.depth * sizes.columns * layer.factors.group
    weight_bytes *= element_bytes(layer.factors.filter)
    lhs_bytes = lhs.elements * element_bytes(layer.factors.input)

    *outer, rows = lhs.rows
    lines = outer.pop() if len(outer) > 1 else ""
    length, images = lhs.rows[lines or rows], prod(lhs.rows[name] for name in outer)
    panels, unit = ceil_div(sizes.columns, tile.columns), 1 if lines else tile.rows
    row_bytes = max(lhs_bytes // images // length, 1)
    operands = cost.Operands(length, row_bytes, weight_bytes, panels, images)
    block = cost.block_rows(operands, unit, target)
    if lines and (layer.is_depthwise or (lhs.is_copy and panels <= 2)):
        # Each band fetches its halo again, which shows where little is done with each input.
        block = max(block, cost.tall_band(length, row_bytes, lhs.rows[outer[0]], target))
    block = tuning.block or scaled(block, tuning, length, unit)
    is_chosen = not (tuning.block or tuning.rows or lines or images > 1)
    if is_chosen and ceil_div(length, block) == target.threads > 1:
        # With one block for each thread, a lower tile can make them more even.
        each = ceil_div(length, target.threads)
        height = ceil_div(each, ceil_div(each, tile.rows))
        tile, block = (
            cost.register_tile(sizes, target, tile.columns, height),
            round_up(each, height),
        )

    has_large_weights = not layer.has_constant_filter and weight_bytes > target.l2_bytes
    if has_large_weights:
        others += 3 * weight_bytes / target.rates.l3  # Fetched to be written, evicted, and read.
    panel_bytes = weight_bytes // (products * panels)
    if prod(lhs.rows.values()) > tile.rows and not cost.stays_in_l2(panel_bytes, target):
        others += weight_bytes / target.rates.l3  # Prefetching the next panel evicts this one.
    if has_many_planes(layer.settings.output_layout, shape := shape_of(layer.op.result)):
        others += cost.transposing_cycles(prod(shape), element_bytes(layer.op.result), target)
    # Run-time weights that outweigh the input had better not be packed all at once.
    pack = has_large_weights and weight_bytes > lhs_bytes and panels > 1 and not outer
    if pack := pack and not layer.is_depthwise and packs_whole_vectors(layer):
        block = length
    computing = tile.cycles * prod(lhs.rows.values()) / sizes.rows * products * share
    shares = _shares(layer, ceil_div(length, block) * images, tile.columns) if lhs.is_copy else 0
    plan = GemmPlan(rows, "f", tile.shape, block, lines, pack, shares, slides=bool(lhs.window))
    if block >= length and cost.streams_weights(operands, target):
        steps = cost.steps_in_l1(sizes, lhs.taps, tile, target)
        plan = replace(plan, streamed=True, steps=0 if pack or lines else steps)
    cycles = cost.with_streaming(computing, operands, block, target) + others
    return Estimate(plan, cycles, weight_bytes)


def scaled(block: int, tuning: Tuning, length: int, unit: int = 1) -> int:
    """The tuned size of a block, out of `length` rows that go in multiples of `unit`."""
    return round_up(min(max(block * tuning.block_percent // 100, 1), length), unit)


def _sizes(layer: Layer, lhs: LeftOperand) -> cost.Gemm:
    """Of the product that one group makes along the last loop over the rows."""
    group, narrow = layer.factors.group, element_bytes(layer.factors.input)
    return cost.Gemm(
        rows=list(lhs.rows.values())[-1],
        columns=layer.columns,
        depth=lhs.taps * prod(layer.summed_channels.values()) // group,
        element_bytes=layer.sum_bytes,
        shares_rows=not layer.is_depthwise,
        max_rows=cost.max_rows(lhs.row_step and lhs.row_step * narrow, layer.target),
        dot_bytes=narrow * (group > 1),
        window=lhs.window,
        paired=layer.factors.paired,
    )


def _shares(layer: Layer, blocks: int, panel: int) -> int:
    """Where threads divide the panels, packing a block twice beats passing it between cores."""
    threads = layer.target.threads
    is_even = layer.filters % (threads * panel) == 0 and not layer.group_loop
    is_lopsided = blocks % threads and blocks < _ENOUGH_BLOCKS * threads
    return threads if is_even and is_lopsided and threads <= _MAX_SHARES else 0


def transform_cycles(
    layer: Layer,
    data: Sequence[Matrix],
    filter_: Sequence[Matrix],
    output: Sequence[Matrix],
    tiles: int,
    taps: int,
) -> float:
    """For applying those matrices, one along each axis, to the three sides of a contraction."""
    groups, rates = prod(layer.group_loop.values()), layer.target.rates
    input_lanes = layer.target.lanes(element_bytes(layer.factors.input))
    inputs = groups * cost.vector_count(layer.geometry.channels // groups, input_lanes)
    outputs = groups * cost.vector_count(layer.filters, layer.lanes)
    cycles = tiles * taps * inputs * cost.transform_cycles(data, 0, rates)
    cycles += tiles * outputs * cost.transform_cycles(output, cost.ROUND_TRIP, rates)
    if not layer.has_constant_filter:
        kernels = taps * layer.geometry.group_channels * outputs
        cycles += kernels * cost.transform_cycles(filter_, cost.ROUND_TRIP, rates)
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
