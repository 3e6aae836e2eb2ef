"""Packing an operand of a contraction piece by piece, so that each piece stays in the cache."""

from collections.abc import Sequence
from math import prod

from convopt.analysis.accesses import buffers_of, buffers_written
from convopt.dialects.types import element_bytes, shape_of
from convopt.errors import Error
from convopt.lowering.recipes.contraction import Contraction, Producer, mixed_axes
from convopt.lowering.recipes.vectors import vectorize
from convopt.multiples import ceil_div
from convopt.schedule import Buffer, Loop, Schedule
from convopt.target import LINE_BYTES

_LONG_ROW = 384  # In elements. Its passes take longer than the wait for its norm.
_SHORT_ROW = 8  # Vectors. With no loop over them, the core overlaps the work on several rows.


def pack_in_loop(s: Schedule, chain: Sequence[Producer], at: Loop) -> None:
    """Run a gather, and any transforms after it, for what each iteration of `at` reads."""
    if not chain:
        return
    gather, operand, mixed = chain[0], chain[-1], mixed_axes(chain)
    tiles = [loop for axis, loop in enumerate(operand.axes) if loop and axis not in mixed]
    if not tiles:
        raise Error(f"no loop runs along %{operand.buffer.name}, so it cannot be cut up", at.op)

    def within_tile(link: Producer) -> list[Loop]:
        return [loop for axis, loop in enumerate(link.axes) if loop and axis in mixed]

    lane, is_transformed = tiles[-1], len(chain) > 1
    if is_transformed:
        # A tile goes through all transforms in one lane, and each line is gathered into registers.
        s.reorder(*tiles, *within_tile(operand))
        for link in reversed(chain[1:-1]):
            s.fuse_at(link.buffer, lane)
        s.fuse_at(gather.buffer, [lane, *within_tile(chain[1])][-1])
    s.fuse_at(operand.buffer, at)
    if is_transformed:
        spread_over_cache(s, operand.buffer, len(operand.axes) - len(tiles))
    if is_transformed and lane:
        s.unroll(s.loop(*gather.loops), late=True)
    vectorize(s, lane, s.target.lanes(element_bytes(operand.buffer.value)))


def scale_in_loop(s: Schedule, gemm: Contraction, at: Loop) -> None:
    """Pack the rows that each iteration of `at` reads, take their norms, and scale them."""
    stages, positions = gemm.scaling, len(gemm.positions)
    rows = max(stages, key=lambda stage: len(stage.axes))
    first, *others = (stage.loops[positions if stage is rows else 0] for stage in stages)
    s.reorder(rows.loops[positions], *rows.loops[:positions])
    for stage in reversed(stages):
        s.fuse_at(stage.buffer, at)
    # A tile of Winograd's has many rows. They are scaled while they are still in L1.
    # So is a long row, unless a stage has only the rows to run its vectors along.
    is_long = shape_of(rows.buffer.value)[-1] >= _LONG_ROW
    by_row = is_long and all(len(stage.loops) > 1 for stage in stages)
    for tiles in others if (positions or by_row) and first else ():
        s.fuse(first, tiles)
    pack_in_loop(s, gemm.lhs_packing, first if positions and first else at)
    _keep_rows_apart(s, rows.buffer)
    if rows is not stages[0]:  # They are scaled by what the earlier stages have found.
        s.hoist(rows.loops[-1])
    for stage in stages:
        vectorize(s, along := stage.loops[-1], gemm.lanes)
        short = (op for op in along.ops if 0 < (op.trip_count or 0) <= _SHORT_ROW)
        s.unroll(s.loop(*short), late=True)


def _keep_rows_apart(s: Schedule, rows: Buffer) -> None:
    """Each starts on a cache line. Those of a register tile must not share cache sets."""
    (*leading, length), line = shape_of(rows.value), LINE_BYTES // element_bytes(rows.value)
    lines = ceil_div(length, line)
    if padding := (lines + (lines % 8 == 0)) * line - length:
        s.pad_buffer(rows, len(leading), padding)


def pack_by_copying(s: Schedule, gemm: Contraction, at: Loop) -> Sequence[Loop]:
    """Copy what each iteration of `at` reads of the right operand. Returns the copy's loops."""
    if buffers_of(gemm.rhs.value) & buffers_written(at.op):
        raise Error(f"cannot pack %{gemm.rhs.name}: %{at.name} also writes it", at.op)
    return s.stage(gemm.rhs, at, gemm.rhs_axis).loops


def spread_over_cache(s: Schedule, buffer: Buffer, axis: int) -> None:
    """A transform visits all of the axes before `axis` at once. They must not share cache sets."""
    shape, size = shape_of(buffer.value), element_bytes(buffer.value)
    if prod(shape[axis:]) * size % (16 * LINE_BYTES):
        return
    if prod(shape[axis:-1]) % 16:
        s.pad_buffer(buffer, len(shape) - 1, LINE_BYTES // size)
    else:
        s.pad_buffer(buffer, axis, 1)
