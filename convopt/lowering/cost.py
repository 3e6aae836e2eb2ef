"""Estimates in cycles, from which algorithms and tile sizes are chosen.

They only have to rank the choices. The machine's rates are those of the target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import gcd, prod

from convopt.lowering.transform_code import Matrix, count_operations
from convopt.multiples import ceil_div, round_up
from convopt.target import Target
from convopt.target.dot_products import best_dot_product
from convopt.target.rates import Rates

ROUND_TRIP = 4  # Cycles for a vector to go to L2, and to come back to be transformed.
# Rows that are no fixed distance apart each take a general-purpose register.
_MAX_SCATTERED_ROWS = 8
MAX_ROWS = 14
MAX_WINDOW = 15  # The taps of a `Window` are unrolled.
_MAX_VECTORS = 4
_RUN_CYCLES = 4  # For starting to write one more line of one more plane.
# Beyond this, LLVM was seen to keep the constants of requantisation in registers, and to spill.
_MAX_DOT_REGISTERS = 28
_GATHERED_LOADS = 3  # For the lines that a depthwise layer interleaves for one dot product.
_BARRIER_CYCLES = 4000  # Handing out a loop and waiting for it takes about a microsecond.
# The first block waits for the weights unless it has so many rows. With 10 of 196 rows in each, a
# layer of 768 to 192 channels took 12% longer on a Zen 5.
_FIRST_ROWS = 48
_PAGE_BYTES = 4096  # One way of L1 is a page long.


@dataclass(frozen=True)
class Window:
    """The taps of a depthwise layer along the rows of a register tile."""

    taps: int
    stride: int = 1
    dilation: int = 1

    def last_taps(self, rows: int) -> dict[int, int]:
        """For each input that so many rows read, the last tap that reads it."""
        cells = product(range(self.taps), range(rows))
        return {row * self.stride + tap * self.dilation: tap for tap, row in cells}

    def kept(self, rows: int) -> int:
        """The most inputs that wait in registers for a later tap."""
        last, waiting, most = self.last_taps(rows), set[int](), 0
        for tap in range(self.taps):
            waiting |= {row * self.stride + tap * self.dilation for row in range(rows)}
            waiting = {cell for cell in waiting if last[cell] > tap}
            most = max(most, len(waiting))
        return most


@dataclass(frozen=True)
class Gemm:
    """The sizes of one matrix product."""

    rows: int
    columns: int
    depth: int
    element_bytes: int
    shares_rows: bool = True
    """Whether all columns use the same left operand. In a depthwise layer each has its own."""
    max_rows: int = MAX_ROWS
    dot_bytes: int = 0
    """The size of a factor's elements, if each step of the depth is a dot product of a group."""
    window: Window | None = None
    """Set if each column has a left operand of its own, which the rows share from tap to tap."""
    paired: bool = False
    """Whether each step takes three of the depth, in Winograd's inner product."""


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    columns: int
    cycles: float
    """For the whole product."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns


def max_rows(step_bytes: int | None, target: Target) -> int:
    """How many rows that far apart can be read side by side without evicting each other."""
    if step_bytes is None:
        return _MAX_SCATTERED_ROWS
    return min(MAX_ROWS, target.l1_ways * _PAGE_BYTES // gcd(step_bytes, _PAGE_BYTES))


def padded_columns(columns: int, lanes: int) -> int:
    """Rounded up to what one load can fetch: whole vectors, or a power of two less than one."""
    return round_up(columns, lanes) if columns >= lanes else 1 << (columns - 1).bit_length()


@lru_cache(maxsize=4096)
def register_tile(
    gemm: Gemm, target: Target, columns: int | None = None, height: int | None = None
) -> RegisterTile:
    """The fastest block of accumulators that fits the registers.

    It is `columns` wide if that is given, and as near to `height` rows as it can be.
    """
    lanes = target.lanes(gemm.element_bytes)
    widths = {min(count * lanes, gemm.columns) for count in range(1, _MAX_VECTORS + 1)}
    room = target.registers - _spare_registers(gemm, target)
    tiles = [
        RegisterTile(rows, width, _gemm_cycles(gemm, rows, width, target))
        for width in ([columns] if columns else sorted(widths))
        for rows in range(1, min(gemm.rows, gemm.max_rows) + 1)
        if rows == 1 or _live_registers(gemm, rows, ceil_div(width, lanes), target) <= room
    ]
    return min(tiles, key=lambda tile: (height and abs(tile.rows - height) or 0, tile.cycles))


def tile_for_unpacked(
    gemm: Gemm, target: Target, columns: int | None = None, height: int | None = None
) -> tuple[RegisterTile, bool]:
    """The tile for a right operand in whole rows, and whether copying its panels pays."""
    tile = register_tile(gemm, target, columns, height)
    whole = register_tile(gemm, target, columns or gemm.columns, height)
    copying = copy_cycles(gemm.depth, gemm.columns, gemm.element_bytes, target)
    is_panel = whole.columns == gemm.columns <= _MAX_VECTORS * target.lanes(gemm.element_bytes)
    return (whole, False) if is_panel and whole.cycles <= tile.cycles + copying else (tile, True)


def parts(gemm: Gemm, tile: RegisterTile, target: Target) -> int:
    """Into how many parts to cut the depth, for a panel to stay in L2. 0 if it does anyway."""
    spilled = gemm.depth * tile.columns * gemm.element_bytes // (target.l2_bytes // 2)
    return spilled and spilled + 1


def steps_in_l1(gemm: Gemm, taps: int, tile: RegisterTile, target: Target) -> int:
    """How many steps of the sum the tiles of a panel should take in turn. 0 if all at once.

    Weights that come from memory are then asked for at an even pace, and pass L2 only once.
    """
    panel_bytes = gemm.depth * tile.columns * gemm.element_bytes
    if panel_bytes <= target.l1_bytes or gemm.rows <= tile.rows:
        return 0
    steps = ceil_div(gemm.depth // taps, 3 if gemm.paired else 1)
    return ceil_div(steps, ceil_div(panel_bytes // taps, target.l1_bytes // 2))


def _live_registers(gemm: Gemm, rows: int, vectors: int, target: Target) -> int:
    """The accumulators, one row of the right operand, and what is used again of the left."""
    tile, is_by_lane = rows * vectors, steps_per_load(gemm, target) > 1
    if gemm.paired:  # A step's three vectors of weights and inputs, and a sum of two.
        return tile + 3 * vectors + 4
    if gemm.window:  # The vectors take turns, so only one has its weight and its inputs loaded.
        return tile + 1 + gemm.window.kept(rows)
    return tile + vectors + (rows if is_by_lane else 0)


def _spare_registers(gemm: Gemm, target: Target) -> int:
    """What a tile must leave free: one for the value being loaded, and any that LLVM needs."""
    if target.multiplies_by_lane:
        return 2 if gemm.shares_rows else 1  # With one, it was seen to spill the rows.
    if gemm.dot_bytes and (dot := best_dot_product(target, gemm.dot_bytes)):
        return 1 + max(not dot.accumulates, target.registers - _MAX_DOT_REGISTERS)
    return 1


def steps_per_load(gemm: Gemm, target: Target) -> int:
    """For how many steps of the sum one register holds a row of the left operand."""
    return target.lanes(gemm.element_bytes) if target.multiplies_by_lane and gemm.shares_rows else 1


def _pieces(total: int, size: int) -> list[tuple[int, int]]:
    """How many pieces there are of each size."""
    return [(total // size, size)] + ([(1, total % size)] if total % size else [])


def _gemm_cycles(gemm: Gemm, rows: int, columns: int, target: Target) -> float:
    lanes = target.lanes(gemm.element_bytes)
    return sum(
        down * across * _tile_cycles(gemm, height, ceil_div(width, lanes), target)
        for down, height in _pieces(gemm.rows, rows)
        for across, width in _pieces(gemm.columns, columns)
    )


def _tile_cycles(gemm: Gemm, rows: int, vectors: int, target: Target) -> float:
    fmas, rates = rows * vectors, target.rates
    if gemm.paired:
        return _paired_tile_cycles(gemm, rows, vectors, target)
    left = rows / steps_per_load(gemm, target) if gemm.shares_rows else fmas
    if gemm.window:
        left = vectors * len(gemm.window.last_taps(rows)) / gemm.window.taps
        left *= _GATHERED_LOADS if gemm.dot_bytes else 1
    loading, streaming = (vectors + left) / rates.loads, vectors * target.vector_bytes / rates.l2
    if fmas + vectors >= target.registers:  # Spilled: each accumulator is loaded and stored.
        loading += fmas
    step = max(max(fmas, rates.accumulators_in_flight) / rates.fmas, loading, streaming)
    # Loads are never quite free, and the pipeline drains at the end of each tile.
    return gemm.depth * (step + (loading + streaming) / 16) + fmas + 4 * rates.fma_latency


def _paired_tile_cycles(gemm: Gemm, rows: int, vectors: int, target: Target) -> float:
    tile, rates = rows * vectors, target.rates
    loading = 3 * (rows + vectors) / rates.loads
    streaming = 3 * vectors * target.vector_bytes / rates.l2
    multiplying = 2 * max(tile, rates.accumulators_in_flight) / rates.fmas
    step = max(multiplying, 4 * tile / (rates.fmas + rates.spare_adds), loading, streaming)
    return (
        ceil_div(gemm.depth, 3) * (step + (loading + streaming) / 16) + tile + 4 * rates.fma_latency
    )


def scaling_cycles(taps: int, channels: int, columns: int, target: Target) -> float:
    """For one row: taking its norm, writing it scaled, and scaling each of its sums back.

    Measured on a Zen 5 with rows that come from L2, and no FMAs to hide behind.
    """
    lanes = target.lanes(4)
    return 20 + 6 * taps * vector_count(channels, lanes) + 1.5 * ceil_div(columns, lanes)


def pairing_cycles(taps: int, channels: int, columns: int, target: Target) -> float:
    """For one row of i16: copying it, summing its pairs, and taking that from each of its sums."""
    lanes = target.lanes(4)
    return 12 + 2 * taps * vector_count(channels, lanes) + 1.5 * ceil_div(columns, lanes)


@dataclass(frozen=True)
class Stencil:
    """The sizes of one plane of the result, where vectors run along its lines."""

    filters: int
    lines: int
    columns: int
    depth: int
    element_bytes: int


@lru_cache(maxsize=4096)
def stencil_tile(stencil: Stencil, target: Target) -> tuple[int, int, int]:
    """The filters, lines and columns of the fastest register tile."""
    lanes, tiles = target.lanes(stencil.element_bytes), []
    sizes = stencil.filters, stencil.lines, ceil_div(stencil.columns, lanes)
    for filters, lines, vectors in product(*(range(1, min(size, MAX_ROWS) + 1) for size in sizes)):
        # Besides the accumulators: one line of inputs, and the weights that the next line uses.
        others = (vectors if filters > 1 else 1) + (filters if lines > 1 else 1)
        if filters * lines * vectors + others < target.registers:
            tiles.append((filters, lines, min(vectors * lanes, stencil.columns)))
    return min(tiles, key=lambda tile: stencil_cycles(stencil, tile, target))


def stencil_cycles(stencil: Stencil, tile: Sequence[int], target: Target) -> float:
    """For the whole plane, rounded up to whole tiles."""
    (filters, lines, columns), rates = tile, target.rates
    inputs = lines * ceil_div(columns, target.lanes(stencil.element_bytes))
    fmas = filters * inputs
    loading = (2 * inputs + filters) / rates.loads  # An unaligned vector takes two accesses.
    step = max(max(fmas, rates.accumulators_in_flight) / rates.fmas, loading) + loading / 8
    each = stencil.depth * step + 2 * fmas + 4 * rates.fma_latency + _RUN_CYCLES * filters * lines
    return each * prod(map(ceil_div, (stencil.filters, stencil.lines, stencil.columns), tile))


@dataclass(frozen=True)
class Operands:
    """The sizes that decide what stays in the cache. Each block is read once for each panel."""

    rows: int
    """Of the left operand, in each of the `images`. A block never spans two images."""
    row_bytes: int
    weight_bytes: int
    panels: int
    images: int = 1


def block_rows(operands: Operands, unit: int, target: Target) -> int:
    """How many rows of the left operand to pack at a time. It is a multiple of `unit`.

    While the weights stay in L2, a small block that stays close is best. Otherwise each block
    streams them all, so it is as large as L2 allows, or so large that it is streamed too.
    """
    room, units = _room_in_l2(target), ceil_div(operands.rows, unit)
    if streams_weights(operands, target):
        return units * unit
    is_light = operands.weight_bytes < 2 * operands.rows * operands.row_bytes
    by_rows = is_light or _threads_divide_rows(operands, target)

    def longest_share(size: int) -> int:
        return min(ceil_div(ceil_div(units, size), target.threads) * size, units)

    def within(budget: int) -> int:
        blocks = ceil_div(units, max(1, budget // (operands.row_bytes * unit)))
        size = ceil_div(units, round_up(blocks, target.cores) if by_rows else blocks)
        # Rounding the size up may have left an odd number of blocks after all.
        is_shared = by_rows and operands.images == 1 and size > 1
        return (min(size, size + 1, size - 1, key=longest_share) if is_shared else size) * unit

    stays_close = operands.weight_bytes <= room and is_light
    close = max(target.l1_bytes, min(_FIRST_ROWS * operands.row_bytes, room // 4) * (unit > 1))
    budgets = [close] if stays_close else [room, 4 * target.l2_bytes]
    budget = min(budgets, key=lambda size: _rereading_cycles(operands, within(size), target))
    if budget == room and unit > 1 and operands.weight_bytes > target.l2_bytes:
        # The weights pass through L2 anyway, and so do the rows that the block is packed from.
        budget = min(room, max(room // 2, _FIRST_ROWS * operands.row_bytes))
    return within(budget)


def _threads_divide_rows(operands: Operands, target: Target) -> bool:
    """Each then reads all weights. If they divide the panels instead, each packs all rows.

    Those come partly from other cores, and were measured to cost six times as much for each byte.
    """
    shared = operands.weight_bytes * target.threads // 2
    return target.threads > 1 and shared < 6 * operands.rows * operands.row_bytes


def streams_weights(operands: Operands, target: Target) -> bool:
    """Weights that are read once need little of L2, so the rows may have nearly all of it."""
    size, l2 = operands.rows * operands.row_bytes, target.l2_bytes
    fits = operands.images == 1 and l2 // 8 < size <= l2 * 15 // 16
    fits &= not _threads_divide_rows(operands, target)
    return target.rates.streams_through_l2 and fits and operands.weight_bytes > max(l2, 2 * size)


def with_streaming(computing: float, operands: Operands, block: int, target: Target) -> float:
    """In a network the weights come from memory. Only the first block's work hides that wait."""
    first = memory_cycles(operands.weight_bytes, target)
    later = _rereading_cycles(operands, block, target)
    if (count := ceil_div(operands.rows, block) * operands.images) == 1:
        return overlapped(computing, first + later)
    return overlapped(computing / count, first) + overlapped(computing - computing / count, later)


def _rereading_cycles(operands: Operands, block: int, target: Target) -> float:
    """For all that comes from beyond L2 a second time."""
    if block >= operands.rows and streams_weights(operands, target):
        return 0
    weights, room = operands.weight_bytes, _room_in_l2(target)
    from_l3 = weights / target.rates.l3 if weights > room else 0
    again = memory_cycles(weights, target) if weights > target.l3_bytes else from_l3
    cycles = (ceil_div(operands.rows, block) * operands.images - 1) * again
    if block * operands.row_bytes > room:  # The block is written and read back as well.
        size = operands.images * operands.rows * operands.row_bytes
        cycles += 1.25 * (operands.panels + 2) * size / target.rates.l3
    return cycles


def _room_in_l2(target: Target) -> int:
    return target.l2_bytes * 5 // 8


def stays_in_l2(size: int, target: Target) -> bool:
    return size <= target.l2_bytes // 2


def tall_band(lines: int, line_bytes: int, images: int, target: Target) -> int:
    """How many lines to take at a time where each band has a halo to pay for."""
    bands = max(ceil_div(lines * line_bytes, target.l2_bytes // 4), 1)
    return ceil_div(lines, bands if images > 1 else round_up(bands, target.cores))


def handover_cycles(size: int, target: Target) -> float:
    """For passing a tensor from one kernel to the next, summed over the threads."""
    barrier = _BARRIER_CYCLES * target.threads * (target.threads > 1)
    if size <= _room_in_l2(target) * target.threads:
        return barrier
    return barrier + 2 * size / target.rates.l3 / 4  # To L3 and back, and mostly `overlapped`.


def banding_cycles(rings: int, weights: Sequence[int], bands: int, target: Target) -> float:
    """For what a chain of layers crowds out of L2. `rings` are the bytes that pass between them."""
    room = _room_in_l2(target)
    if rings + sum(weights) <= room:
        return 0
    evicted = sum(size for size in weights if size <= room) + 2 * rings * (rings > room)
    return bands * evicted / target.rates.l3


def memory_cycles(size: int, target: Target) -> float:
    """Summed over the threads. Two of them were measured to get 1.25 times the rate of one."""
    return size / target.rates.memory * target.threads ** (2 / 3)


def overlapped(computing: float, streaming: float) -> float:
    """Prefetching hides most of the shorter of the two."""
    return max(computing, streaming) + min(computing, streaming) / 4


def vector_count(elements: int, lanes: int) -> int:
    """A last vector whose length is no power of two is loaded and stored in pieces."""
    return elements // lanes + (elements % lanes).bit_count()


def transform_cycles(matrices: Sequence[Matrix], per_input: float, rates: Rates) -> float:
    """For one tile in all lanes of a vector, with one matrix along each axis."""
    elements = prod(len(matrix[0]) for matrix in matrices)
    cycles = elements * per_input
    for matrix in matrices:
        lines = elements // len(matrix[0])
        cycles += lines * (count_operations(matrix) / rates.adds + len(matrix) / rates.stores)
        elements = lines * len(matrix)
    return cycles


def transposing_cycles(elements: int, element_bytes: int, target: Target) -> float:
    """Mostly the way through the caches. Both rates were measured with f32."""
    return elements * (0.5 if elements * element_bytes <= 2 * target.l2_bytes else 1.2)


def longest_vector_stride(lanes: int) -> int:
    """Up to this stride, whole vectors and shuffles are faster than a load for each lane."""
    return lanes // 2


def copy_cycles(runs: int, run_length: int, element_bytes: int, target: Target) -> float:
    """For copying `runs` stretches of adjacent elements."""
    return runs * (1 + 1.5 * vector_count(run_length, target.lanes(element_bytes)))
