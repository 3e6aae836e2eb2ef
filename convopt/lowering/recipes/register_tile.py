"""The micro-kernel that every contraction gets."""

from collections.abc import Sequence

from convopt.analysis.accesses import LoadOrStore, loads_and_stores_in
from convopt.analysis.directions import axis_along, is_adjacent, runs_along
from convopt.analysis.nesting import is_defined_in
from convopt.analysis.products import find_sum_of_products
from convopt.analysis.ranges import loop_of, sizes_in
from convopt.analysis.variance import loops_behind
from convopt.dialects.affine import ForOp
from convopt.dialects.types import lanes_of
from convopt.errors import Error
from convopt.lowering.recipes.contraction import Contraction
from convopt.lowering.recipes.transposing import transpose_whole_tiles
from convopt.lowering.recipes.vectors import vectorize
from convopt.lowering.recipes.window import unroll_window
from convopt.passes.loops.merge_loads import find_runs
from convopt.passes.loops.transpose import copy_in
from convopt.schedule import Buffer, Loop, Schedule


def accumulate_in_registers(
    s: Schedule,
    gemm: Contraction,
    at: Loop,
    rows: Sequence[Loop],
    columns: Loop,
    epilogue: Sequence[Loop] = (),
    partial: bool = False,
    slides: bool = False,
) -> None:
    """Keep the accumulators of `rows` and `columns` in registers for the whole reduction.

        for k:                                    tile = 0
            for m: for n: C[m, n] += A * B   ->   for k: tile[0, 0:16] += A * B; tile[0, 16:32] ...
                                                  C = tile

    LLVM puts a small buffer in registers once all its subscripts are constants. So if the loops of
    the `epilogue` are unrolled too, C itself stays there.

    If the tile `slides`, as in a depthwise layer, the last loop of the sum is unrolled too, for one
    vector of columns at a time.
    """
    *sums, window = gemm.reductions
    s.reorder(*sums, *([columns, *rows, window] if slides else [window, *rows, columns]))
    steps_per_load = _steps_per_load(s, gemm, columns)
    tile, has_lanes = _stage_accumulators(s, gemm, at, columns, partial)
    along, across = _loops_over(s, tile, at, has_lanes)
    s.peel_partial_tiles(along)
    transposing = s.loop(*filter(_transposes, along.ops))
    along = s.loop(*(op for op in along.ops if not _transposes(op)))
    vectorize(s, along, gemm.lanes)
    late = not steps_per_load  # Loads can be merged only once they stand side by side.
    vectors = (op for op in along.ops if op.trip_count or op.stride > 1)  # No scalar tail.
    s.unroll(s.loop(*vectors), late=late)
    across = s.loop(across, *rows, *epilogue, *([] if has_lanes else [columns]))
    s.peel_partial_tiles(across)
    transpose_whole_tiles(s, transposing, gemm.lanes)
    if slides:
        unroll_window(s, rows[-1], window)
    # The last tile of a symbolic size runs once, which is not worth copies of its epilogue.
    rare = {op for loop in epilogue for op in loop.ops if sizes_in(op)}
    s.unroll(s.loop(*(op for op in across.ops if op not in rare)), late=late)
    for step in gemm.reductions[-1] if steps_per_load else ():
        _multiply_by_lane(s, step, steps_per_load, gemm.lanes)


def _accumulator_in(reduction: ForOp) -> LoadOrStore:
    """Reordering has moved a sum that was in `iter_args` to memory."""
    if (found := find_sum_of_products(reduction)) is None or found.total is None:
        raise Error("the values that this loop carries are no plain sum", reduction)
    return found.total


def _stage_accumulators(
    s: Schedule, gemm: Contraction, at: Loop, columns: Loop, partial: bool
) -> tuple[Buffer, bool]:
    """The buffer that holds one tile of them, and whether the columns run along its last axis."""
    totals = list(map(_accumulator_in, gemm.reductions[0].ops))
    axis = axis_along(totals[0], columns.op) if columns else None
    buffer = s.buffer(*(total.view for total in totals))
    is_tile = is_defined_in(totals[0].view, at.op)
    return buffer if is_tile else s.stage(buffer, at, axis, partial).buffer, axis is not None


def _loops_over(s: Schedule, tile: Buffer, at: Loop, has_lanes: bool) -> tuple[Loop, Loop]:
    """The loops in `at` that run along the lanes of the tile, and those along its other axes."""
    along, across, tiles = [], [], tile.values
    for outer in at.ops:
        for access in loads_and_stores_in(outer):
            for axis, index in enumerate(access.subscripts if access.view in tiles else (), 1):
                loops = [x for x in map(loop_of, index.variables()) if x and x is not outer]
                inner = [loop for loop in loops if is_defined_in(loop.iv, outer)]
                (along if has_lanes and axis == len(access.subscripts) else across).extend(inner)
    return s.loop(*along), s.loop(*across)


def _transposes(loop: ForOp) -> bool:
    """Whether it and the loop around it copy a tile from or to memory that runs the other way."""
    if not (copy := copy_in(loop)) or not isinstance(outer := loop.parent_op(), ForOp):
        return False
    crosses = (runs_along(a, loop) and runs_along(b, outer) for a, b in (copy, copy[::-1]))
    return outer.statements == [loop] and any(crosses)


def _steps_per_load(s: Schedule, gemm: Contraction, columns: Loop) -> int:
    """For how many steps of the sum one vector holds the left operand; 0 if it is broadcast."""
    found = find_sum_of_products(gemm.reductions[0].op) if s.target.multiplies_by_lane else None
    if not found or not columns:
        return 0
    shared = [factor for factor in found.factors if columns.op not in loops_behind(factor.value)]
    is_along_sum = any(is_adjacent(factor, found.reductions[-1]) for factor in shared)
    return gemm.lanes if is_along_sum else int(bool(shared))


def _multiply_by_lane(s: Schedule, step: Loop, steps: int, lanes: int) -> None:
    """Load the left operand as vectors: of several `steps` of the sum, or of several rows."""
    stores = [access for access in loads_and_stores_in(step.op) if access.is_write]
    # A narrower last vector would need each lane copied out to a register of its own.
    if all(lanes_of(store.value) == lanes for store in stores):
        name = step.name
        if 1 < steps < step.extent:
            s.unroll(name, steps)
        if find_runs(s.loop(name).op, s.target.vector_bytes):
            s.merge_loads(name, s.target.vector_bytes)
