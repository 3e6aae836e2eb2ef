"""The micro-kernel that every contraction gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.analysis.accesses import LoadOrStore
from convopt.analysis.directions import axis_along, is_adjacent, runs_along
from convopt.analysis.nesting import enclosing_loops, is_defined_in
from convopt.analysis.ranges import loop_of, simplified
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, element_bytes, is_vector, lanes_of, shape_of
from convopt.dialects.views import offset_of
from convopt.errors import Error
from convopt.lowering import cost
from convopt.lowering.recipes.patterns import (
    Contraction,
    find_contraction,
    loads_and_stores_in,
    loops_behind,
)
from convopt.lowering.recipes.schedule import Schedule, extent_of
from convopt.passes.loops.merge_loads import MergeLoads, find_runs
from convopt.passes.loops.transpose import LoopTranspose, copy_in
from convopt.passes.loops.unroll import LoopUnroll


@dataclass(frozen=True)
class Product:
    """A contraction seen as a matrix product: `lhs` varies along the rows, `rhs` does not."""

    contraction: Contraction
    rows: ForOp | None
    columns: ForOp
    lhs: LoadOrStore
    rhs: LoadOrStore

    @staticmethod
    def along(contraction: Contraction, columns: ForOp) -> "Product | None":
        """The view in which vectors run along `columns`.

        A register tile is a rectangle, so neither of its sides may set the length of another loop.
        """
        bounding = contraction.bounding
        sides = [loop for loop in contraction.parallel if loop not in bounding]
        for lhs, rhs in (contraction.factors, contraction.factors[::-1]):
            if columns in sides and columns in (moving := loops_behind(rhs.value)):
                shared = [loop for loop in sides if loop not in moving]
                if shared or columns not in loops_behind(lhs.value):
                    return Product(contraction, shared[-1] if shared else None, columns, lhs, rhs)
        return None

    @property
    def gemm(self) -> cost.Gemm:
        size = element_bytes((self.contraction.total or self.rhs).value)
        shares_rows = self.columns not in loops_behind(self.lhs.value)
        return cost.Gemm(
            rows=extent_of(self.rows) if self.rows else 1,
            columns=extent_of(self.columns),
            depth=prod(map(extent_of, self.contraction.reductions)),
            element_bytes=size,
            shares_rows=shares_rows,
            max_rows=self._max_rows,
            dot_bytes=element_bytes(self.rhs.value) * is_vector(self.rhs.value),
            widens=not shares_rows and bytes_of(self.lhs.value) < size,
        )

    @property
    def stored_columns(self) -> int:
        """How many columns the last axis of the right operand holds."""
        return shape_of(self.rhs.view)[-1] // lanes_of(self.rhs.value)

    @property
    def _max_rows(self) -> int:
        if self.rows is None or self.rows in loops_behind(self.lhs.view):
            return cost.MAX_SCATTERED_ROWS
        step = simplified(offset_of(self.lhs.view, self.lhs.subscripts)).slope(self.rows.iv)
        if step is None:
            return cost.MAX_SCATTERED_ROWS
        return cost.rows_in_cache(step * element_bytes(self.lhs.view))


def hold_in_registers(
    s: Schedule,
    at: str,
    inner: Sequence[str],
    columns: str | None,
    reductions: Sequence[str],
    epilogue: Sequence[str] = (),
    slides: bool = False,
    is_partial: bool = False,
) -> None:
    """Keep the sums of the `inner` loops in registers for the whole reduction.

    for k:                                      tile = 0
        for m: for n: C[m, n] += A * B    ->    for k: tile[0, 0:16] += A * B; tile[0, 16:32] ...
                                                C = tile

    If the `epilogue` loops that read C are unrolled too, C itself stays in registers. If the window
    `slides`, the last sum is unrolled, so that neighbouring rows share their loads.
    """
    s.reorder(*reductions, *inner)
    # Reordering has moved a sum that was in `iter_args` to memory.
    found = find_contraction(s.loop(reductions[0]))
    if found is None or found.total is None:
        raise Error("the values that this loop carries are no plain sum", s.loop(reductions[0]))
    total, axis = found.total, axis_along(found.total, s.loop(columns)) if columns else None
    tile = name_of(total.view)
    if not is_defined_in(total.view, s.loop(at)):
        tile = s.stage(tile, at, axis, is_partial)
    across, down = _tile_loops(s, at, tile)
    if axis is None:
        across, down = [], across + down
    down = list(dict.fromkeys([*down, *(name for name in inner if name not in across)]))
    lanes = s.target.lanes(element_bytes(total.value))
    by_lane, is_along_sum = _left_operand(s, found, columns)
    summing: dict[str, None] = {}
    for version in s.versions(across):
        transposing = []
        # A narrower last vector would need each lane copied out to a register of its own.
        is_whole = by_lane and all(
            s.extent(n) % lanes == 0 for n in s.existing(*map(version, across))
        )
        for loop in s.existing(*map(version, across)):
            if row := _transposes_with(s.loop(loop)):
                transposing.append((name_of(row), loop))
            else:
                s.vectorize(loop, lanes)
                s.unroll(loop)
        rows = list(map(version, [*down, *epilogue]))
        for row_version in s.versions(rows):
            for pair in transposing:
                s.apply(LoopTranspose(tuple(map(row_version, pair)), lanes))
            # From the inside out, or there would be copies of the inner loops to unroll.
            for loop in sorted(s.existing(*map(row_version, rows)), key=s.depth, reverse=True):
                s.unroll(loop)
            for loop in s.existing(row_version(version(reductions[-1]))) if slides else ():
                s.unroll(loop)
            if is_whole:
                summing[row_version(version(reductions[-1]))] = None
    for loop in s.existing(*summing):
        _multiply_by_lane(s, loop, lanes if is_along_sum else 1)


def _left_operand(s: Schedule, found: Contraction, columns: str | None) -> tuple[bool, bool]:
    """Whether the target can take it from lanes, and whether it lies along the innermost sum."""
    if not s.target.multiplies_by_lane or columns is None:
        return False, False
    shared = [f for f in found.factors if s.loop(columns) not in loops_behind(f.value)]
    return bool(shared), any(is_adjacent(factor, found.reductions[-1]) for factor in shared)


def _multiply_by_lane(s: Schedule, step: str, steps: int) -> None:
    """Load the left operand as vectors: of several `steps` of the sum, or of several rows."""
    if 1 < steps < s.extent(step):
        s.apply(LoopUnroll(step, steps))
    if find_runs(s.loop(step), s.target.vector_bytes):
        s.apply(MergeLoads(step, s.target.vector_bytes))


def _transposes_with(loop: ForOp) -> ForOp | None:
    """The loop around `loop`, if the two copy a tile from or to memory that runs the other way."""
    outer, copy = loop.parent_op(), copy_in(loop)
    if not copy or not isinstance(outer, ForOp) or outer.statements != [loop]:
        return None
    crosses = (runs_along(a, loop) and runs_along(b, outer) for a, b in (copy, copy[::-1]))
    return outer if any(crosses) else None


def _tile_loops(s: Schedule, at: str, tile: str) -> tuple[list[str], list[str]]:
    """The loops along the tile's last axis, and those along its others."""
    across: dict[str, None] = {}
    down: dict[str, None] = {}
    for transfer in loads_and_stores_in(s.loop(at)):
        for axis, index in enumerate(
            transfer.subscripts if transfer.view is s.buffer(tile) else ()
        ):
            for loop in filter(None, map(loop_of, index.variables())):
                if s.loop(at) in enclosing_loops(loop):
                    (across if axis == len(transfer.subscripts) - 1 else down)[name_of(loop)] = None
    return list(across), list(down)
