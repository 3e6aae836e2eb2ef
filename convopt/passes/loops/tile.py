"""`loop-tile`: visit a nest's iterations in blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.passes.loops.perfect import nested_order
from convopt.passes.loops.reorder import reorder
from convopt.passes.loops.split import split
from convopt.passes.loops.step import Names, Step, require_positive


def tile(loops: Sequence[ForOp], sizes: Sequence[int]) -> list[ForOp]:
    """Split each loop, and move all outer halves outside all inner halves.

        for i:               for i_o: for j_o:
            for j:     ->        for i_i: for j_i:

    Legal if that reordering is. Returns the outer loops, then the inner ones.
    """
    if len(loops) != len(sizes):
        raise Error(f"{len(loops)} loops need {len(loops)} sizes, not {len(sizes)}", loops[0])
    for loop, size in zip(loops, sizes):
        require_positive("tile size", size, loop)
    nested_order(loops)
    names = ", ".join(f"%{name_of(loop)}" for loop in loops)
    halves = [split(loop, size) for loop, size in zip(loops, sizes)]
    try:
        return reorder([half.outer for half in halves] + [half.inner for half in halves])
    except Error as error:
        raise Error(f"cannot tile {names}: {error.message}", error.location, error.notes) from None


@dataclass(frozen=True)
class LoopTile(Step):
    """Tile `loops` by `sizes`: every LOOP_o goes outside every LOOP_i."""

    name = "loop-tile"

    loops: tuple[str, ...]
    sizes: tuple[int, ...]

    def rewrite(self, names: Names) -> list[ForOp]:
        return tile(names.distinct_loops(self.loops), self.sizes)
