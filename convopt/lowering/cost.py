"""Estimates in cycles, from which algorithms and tile sizes are chosen.

They only have to rank the choices. The rates are those of a recent x86 core with two FMA units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import gcd, prod

from convopt.dot_products import best_dot_product
from convopt.lowering.transform_code import Matrix, count_operations
from convopt.multiples import ceil_div, round_up
from convopt.target import Target

FMAS_PER_CYCLE = 2
LOADS_PER_CYCLE = 2
FMA_LATENCY = 4
# Bytes per cycle, for one core. All are below the best of a Zen 5, since a kernel shares them with
# its other operands. Memory can give 9, but the ResNets ran 2 to 5% faster when planned for this.
L2_RATE = 32
L3_RATE = 16
MEMORY_RATE = 6.5
SUM_ROUND_TRIP = 4  # A vector of sums goes to L2 and comes back to be transformed.
SCALAR_CYCLES = 2  # For moving one element on its own.
# Rows that are no fixed distance apart each take a general-purpose register.
MAX_SCATTERED_ROWS = 8
MAX_ROWS = 14
_MAX_VECTORS = 4
_RUN_CYCLES = 4  # For starting to write one more line of one more plane.
# Beyond this, LLVM was seen to keep the constants of requantisation in registers and spill sums.
_MAX_DOT_REGISTERS = 28
_L3_SHARE = 16 << 20  # What one layer can count on.
_L1_WAYS, _L1_WAY_BYTES = 8, 4096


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
    widens: bool = False
    """Whether the columns' own left operands are narrow, and kept for the next tap once widened."""


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    columns: int
    cycles: float
    """For the whole product."""


def rows_in_cache(row_bytes: int) -> int:
    """How many rows that far apart can be read side by side without evicting each other."""
    return min(MAX_ROWS, _L1_WAYS * _L1_WAY_BYTES // gcd(row_bytes, _L1_WAY_BYTES))


def padded_columns(columns: int, lanes: int) -> int:
    """Rounded up to what one load can fetch: whole vectors, or a power of two less than one."""
    return round_up(columns, lanes) if columns >= lanes else 1 << (columns - 1).bit_length()


@lru_cache(maxsize=4096)
def register_tile(gemm: Gemm, target: Target, columns: int | None = None) -> RegisterTile:
    """The fastest block of sums that fits the registers, `columns` wide if that is given."""
    lanes = target.lanes(gemm.element_bytes)
    widths = {min(count * lanes, gemm.columns) for count in range(1, _MAX_VECTORS + 1)}
    room = target.registers - _spare_registers(gemm, target)
    tiles = [
        RegisterTile(rows, width, _gemm_cycles(gemm, rows, width, target))
        for width in ([columns] if columns else sorted(widths))
        for rows in range(1, min(gemm.rows, gemm.max_rows) + 1)
        if rows == 1 or _live_registers(gemm, rows, ceil_div(width, lanes), target) <= room
    ]
    return min(tiles, key=lambda tile: tile.cycles)


def _live_registers(gemm: Gemm, rows: int, vectors: int, target: Target) -> int:
    """The sums, one row of the right operand, and what later steps use again of the left."""
    sums, is_by_lane = rows * vectors, steps_per_load(gemm, target) > 1
    return sums + vectors + (sums if gemm.widens else rows if is_by_lane else 0)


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
    sums = rows * vectors
    loading = (
        vectors + (rows / steps_per_load(gemm, target) if gemm.shares_rows else sums)
    ) / LOADS_PER_CYCLE
    streaming = vectors * target.vector_bytes / L2_RATE
    if sums + vectors >= target.registers:  # Spilled: each sum is loaded and stored.
        loading += sums
    step = max(max(sums, target.sums_in_flight) / FMAS_PER_CYCLE, loading, streaming)
    # Loads are never quite free, and the pipeline drains at the end of each tile.
    return gemm.depth * (step + (loading + streaming) / 16) + sums + 4 * FMA_LATENCY


@dataclass(frozen=True)
class Stencil:
    """The sizes of the sums of one plane, where vectors run along its lines."""

    filters: int
    lines: int
    columns: int
    depth: int
    element_bytes: int


@dataclass(frozen=True)
class StencilTile:
    filters: int
    lines: int
    columns: int
    cycles: float
    """For the whole plane, rounded up to whole tiles."""


@lru_cache(maxsize=4096)
def stencil_tile(stencil: Stencil, target: Target, must_divide: bool = False) -> StencilTile:
    lanes, tiles = target.lanes(stencil.element_bytes), []
    sizes = stencil.filters, stencil.lines, ceil_div(stencil.columns, lanes)
    for tile in product(*(range(1, min(size, MAX_ROWS) + 1) for size in sizes)):
        filters, lines, vectors = tile
        sums, inputs = prod(tile), lines * vectors
        # Besides the sums: one line of inputs, and the weights that the next line uses again.
        if (
            sums + (vectors if filters > 1 else 1) + (filters if lines > 1 else 1)
            >= target.registers
        ):
            continue
        if must_divide and any(size % side for size, side in zip(sizes, tile)):
            continue
        loading = inputs + filters / LOADS_PER_CYCLE  # An unaligned vector takes two accesses.
        step = max(max(sums, target.sums_in_flight) / FMAS_PER_CYCLE, loading) + loading / 8
        each = stencil.depth * step + 2 * sums + 4 * FMA_LATENCY + _RUN_CYCLES * filters * lines
        cycles = each * prod(map(ceil_div, sizes, tile))
        tiles.append(StencilTile(filters, lines, min(vectors * lanes, stencil.columns), cycles))
    return min(tiles, key=lambda option: option.cycles)


@dataclass(frozen=True)
class Blocking:
    rows: int
    """Of the left operand, to prepare at a time."""
    count: int
    first: float
    """Cycles for the first block to stream the weights. In a network they come from memory."""
    later: float
    """Cycles for all else that comes from beyond L2."""

    def with_computing(self, cycles: float) -> float:
        """Only the first block's work can hide the wait for memory."""
        if self.count == 1:
            return overlapped(cycles, self.first + self.later)
        share = cycles / self.count
        return overlapped(share, self.first) + overlapped(cycles - share, self.later)


def blocking(
    rows: int, row_bytes: int, weight_bytes: int, panels: int, unit: int, target: Target
) -> Blocking:
    """Each block, a multiple of `unit` rows, is read once for each panel of the weights.

    While the weights stay in L2, a small block that stays close is best. Otherwise each block
    streams them all, so it is as large as L2 allows, or so large that it is streamed too.
    """
    room, units = target.l2_bytes * 5 // 8, ceil_div(rows, unit)
    # Threads that divide the rows each read all weights. If they divide the panels instead, they
    # pass the rows from core to core, which costs more for each byte.
    by_rows = weight_bytes < 2 * rows * row_bytes

    def within(budget: int) -> Blocking:
        blocks = ceil_div(units, max(1, budget // (row_bytes * unit)))
        size = ceil_div(units, round_up(blocks, target.cores) if by_rows else blocks)
        count, first = ceil_div(units, size), memory_cycles(weight_bytes, target)
        again = (
            first if weight_bytes > _L3_SHARE else (weight_bytes > room) * weight_bytes / L3_RATE
        )
        later = (count - 1) * again
        if size * unit * row_bytes > room:  # It is written and read back as well.
            later += 1.25 * (panels + 2) * rows * row_bytes / L3_RATE
        return Blocking(size * unit, count, first, later)

    budgets = [target.l1_bytes] if weight_bytes <= room and by_rows else [room, 4 * target.l2_bytes]
    return min(map(within, budgets), key=lambda option: option.later)


def stays_in_l2(size: int, target: Target) -> bool:
    return size <= target.l2_bytes // 2


def tall_band(lines: int, line_bytes: int, images: int, target: Target) -> int:
    """How many lines to take at a time where each band has a halo to pay for."""
    bands = max(ceil_div(lines * line_bytes, target.l2_bytes // 4), 1)
    return ceil_div(lines, bands if images > 1 else round_up(bands, target.cores))


def pair_band(size: int, lines: Sequence[int], panels: int, target: Target) -> int:
    """How many lines of its result a pair of layers computes at a time, for one of its `panels`.

    `size` bytes pass between the two. `lines` are the result's images and all axes but the last.
    """
    return tall_band(lines[-1], size // prod(lines) // panels, lines[0], target)


def memory_cycles(size: int, target: Target) -> float:
    """Summed over the threads. Two of them were measured to get 1.25 times the rate of one."""
    return size / MEMORY_RATE * target.threads ** (2 / 3)


def overlapped(computing: float, streaming: float) -> float:
    """Prefetching hides most of the shorter of the two."""
    return max(computing, streaming) + min(computing, streaming) / 4


def vector_count(elements: int, lanes: int) -> int:
    """A last vector whose length is no power of two is loaded and stored in pieces."""
    return elements // lanes + (elements % lanes).bit_count()


def transform_cycles(matrices: Sequence[Matrix], per_input: float) -> float:
    """For one tile in all lanes of a vector, with one matrix along each axis."""
    elements = prod(len(matrix[0]) for matrix in matrices)
    cycles = elements * per_input
    for matrix in matrices:
        lines = elements // len(matrix[0])
        cycles += lines * (count_operations(matrix) / 3 + len(matrix) / 2)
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
