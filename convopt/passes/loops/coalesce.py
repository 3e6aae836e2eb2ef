"""`loop-coalesce`: nested loops into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.analysis.ranges import max_trip_count
from convopt.dialects.affine import Condition, ForOp, IfOp
from convopt.dialects.index import Index, delinearize
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.passes.loops.editing import Namer, erase, insert_before, normalize, substitute
from convopt.passes.loops.perfect import make_perfect, nested_order
from convopt.passes.loops.step import Names, Step
from convopt.passes.loops.tidy import tidy


def coalesce(loops: Sequence[ForOp]) -> ForOp:
    """Replace loops that nest directly, outermost first, by one. The order of iterations is kept.

        for i in 0..3:               for i_j in 0..12:
            for j in 0..4:     ->        body(i_j floordiv 4, i_j mod 4)
                body(i, j)

    An inner loop whose length varies takes its greatest length, under a condition.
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
            if (extent := max_trip_count(loop)) is None:
                raise Error(f"{refusal}: the length of %{name_of(loop)} has no limit", loop)
            extents.append(max(extent, 1))
    ends = [end * prod(extents) for end in band[0].upper]
    merged = ForOp.get(Namer(band[0])("_".join(names)), [0], ends)
    insert_before(band[0], merged)
    conditions = [Condition(end - 1 - Index.of(i.iv)) for i in band[1:] for end in i.upper]
    insert_before(merged.terminator, guard := IfOp.get(conditions))
    insert_before(list(guard.then_region.ops)[-1], *band[-1].statements)
    flat = Index.of(merged.iv)
    positions = [flat // prod(extents), *delinearize(flat, [2, *extents])[1:]]
    for loop, position in zip(band, positions):
        substitute(loop.iv, position)
    erase(band[0])
    tidy(merged)
    return merged


@dataclass(frozen=True)
class LoopCoalesce(Step):
    """Merge `loops`, which nest directly, into one whose name joins theirs with `_`."""

    name = "loop-coalesce"

    loops: tuple[str, ...]

    def rewrite(self, names: Names) -> ForOp:
        return coalesce(names.distinct_loops(self.loops))
