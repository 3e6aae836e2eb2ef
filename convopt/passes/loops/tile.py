"""`loop-tile`: visit a nest's iterations in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.analysis.dependences import Dependence, Dependences, Time
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import iteration_number
from convopt.ir.lookup import Names
from convopt.ir.perfect_nests import nested_order
from convopt.ir.privatization import privatize
from convopt.passes.loops.reorder import reorder
from convopt.passes.loops.split import split
from convopt.passes.step import Step, require_at_least


def tile(loops: Sequence[ForOp], sizes: Sequence[int]) -> list[ForOp]:
    """Visit the iterations of `loops` in blocks of these `sizes`.

        for i:               for i_o: for j_o:
            for j:     ->        for i_i: for j_i:

    Each loop is split, and the outer halves move outside the inner ones. Legal if that reordering
    is.

    Returns the outer loops, then the inner ones.
    """
    if len(loops) != len(sizes):
        raise Error(f"{len(loops)} loops need {len(loops)} sizes, not {len(sizes)}", loops[0])
    for loop, size in zip(loops, sizes):
        require_at_least(1, "tile size", size, loop)
    names = ", ".join(f"%{name_of(loop)}" for loop in loops)
    # Reordering would refuse too, but would give the distance in loops that nobody wrote.
    if len(loops) > 1 and (dependence := _reversed_by_tiles(loops, sizes)):
        raise dependence.refusal(f"cannot tile {names}", loops[0])
    halves = [split(loop, size) for loop, size in zip(loops, sizes)]
    try:
        return reorder([half.outer for half in halves] + [half.inner for half in halves])
    except Error as error:
        error.message = f"cannot tile {names}: {error.message}"
        raise


def _reversed_by_tiles(loops: Sequence[ForOp], sizes: Sequence[int]) -> Dependence | None:
    """A dependence within the innermost of the loops that tiling would reverse."""
    band = nested_order(loops)
    privatize(*band)
    tiles = [iteration_number(loop) // size for loop, size in zip(loops, sizes)]
    halves = iter([*tiles, *(Index.of(loop.iv) for loop in loops)])
    time: Time = []
    for loop in band:
        time += [next(halves), next(halves)] if loop in loops else [Index.of(loop.iv)]
    return Dependences(band[0]).find_reversed(lambda event: time if band[-1] in event.path else [])


@dataclass(frozen=True)
class LoopTile(Step):
    """Tile `loops` by `sizes`: every LOOP_o goes outside every LOOP_i."""

    name = "loop-tile"

    loops: tuple[str, ...]
    sizes: tuple[int, ...]

    def rewrite(self, names: Names) -> list[ForOp]:
        return tile(names.distinct_loops(self.loops), self.sizes)
