"""`loop-coalesce`: nested loops into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod

from convopt.analysis.ranges import range_of
from convopt.dialects.affine import Condition, ForOp
from convopt.dialects.index import Index, delinearize
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import (
    Namer,
    bound_constraints,
    erase,
    guard,
    insert_before,
    normalize,
    substitute,
)
from convopt.ir.lookup import Names
from convopt.ir.perfect_nests import make_perfect, nested_order
from convopt.ir.simplification import simplify
from convopt.passes.step import Step


def coalesce(loops: Sequence[ForOp]) -> ForOp:
    """Replace loops that nest directly, outermost first, by one. The order of iterations is kept.

        for i in 0..3:               for i_j in 0..12:
            for j in 0..4:     ->        body(i_j floordiv 4, i_j mod 4)
                body(i, j)

    An inner loop whose length varies takes its greatest length, under a condition. Legal if the
    statements between the loops can be parted from them.
    """
    names = [name_of(loop) for loop in loops]
    refusal = f"cannot coalesce {', '.join(f'%{name}' for name in names)}"
    if len(loops) < 2 or nested_order(loops) != list(loops):
        raise Error(
            f"{refusal}: name two or more loops that nest directly, outermost first", loops[0]
        )
    band = make_perfect(loops, refusal)
    extents: list[int] = []
    for loop in band:
        normalize(loop)
        if loop is not band[0]:
            if (last := range_of(loop.iv).high) == inf:
                raise Error(f"{refusal}: the length of %{name_of(loop)} has no limit", loop)
            extents.append(int(last) + 1)
    lower, upper = ([b * prod(extents) for b in side] for side in (band[0].lower, band[0].upper))
    merged = ForOp.get(Namer(band[0])("_".join(names)), lower, upper)
    insert_before(band[0], merged)
    inside = [
        s for loop in band[1:] for s in bound_constraints(Index.of(loop.iv), loop.lower, loop.upper)
    ]
    guard(list(map(Condition, inside)), band[-1].statements, merged.terminator)
    flat = Index.of(merged.iv)
    positions = [flat // prod(extents), *delinearize(flat, [2, *extents])[1:]]
    for loop, position in zip(band, positions):
        substitute(loop.iv, position)
    erase(band[0])
    simplify(merged)
    return merged


@dataclass(frozen=True)
class LoopCoalesce(Step):
    """Merge `loops`, which nest directly, into one whose name joins theirs with `_`."""

    name = "loop-coalesce"

    loops: tuple[str, ...]

    def rewrite(self, names: Names) -> ForOp:
        return coalesce(names.distinct_loops(self.loops))
