"""`loop-reorder`: change the order in which loops nest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from convopt.analysis.dependences import Dependences, Event, Time
from convopt.analysis.ranges import range_of
from convopt.dialects.affine import Condition, ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error, remark
from convopt.ir.editing import bound_constraints, erase, guard, insert_before, nest, normalize
from convopt.ir.lookup import Names
from convopt.ir.perfect_nests import make_perfect, nested_order
from convopt.ir.simplification import simplify
from convopt.passes.step import Step


def reorder(order: Sequence[ForOp]) -> list[ForOp]:
    """Nest the loops in this order, outermost first. Loops between them stay in place.

        for i:                     for i_pre: a(i_pre)
            a(i)              ->   for j:
            for j: b(i, j)             for i: b(i, j)

    `order` may name only some loops of a nest. Triangular bounds are worked out anew, and
    conditions move inwards. Statements between the loops first move to nests of their own, LOOP_pre
    and LOOP_post. Legal if no dependence is reversed, and those statements can be parted from the
    loops as by `loop-fission`.

    Returns the new loops in the order given.
    """
    band = nested_order(order)
    named = iter(order)
    wanted = [band.index(next(named) if loop in order else loop) for loop in band]
    moved = [depth for depth, source in enumerate(wanted) if depth != source]
    if not moved:
        return list(order)
    first, last = moved[0], moved[-1] + 1
    permutation = [source - first for source in wanted[first:last]]
    refusal = _refusal(band[first:last], permutation, ())
    perfect = make_perfect(band[first:last], refusal)

    def new_time(event: Event) -> Time:
        return [event.time[2 * depth + 1] for depth in permutation]

    if dependence := Dependences(perfect[0]).find_reversed(new_time):
        raise dependence.refusal(_refusal(perfect, permutation, dependence.distance), perfect[0])
    new = [*band[:first], *_permute(perfect, permutation), *band[last:]]
    return [new[wanted.index(band.index(loop))] for loop in order]


def _refusal(band: Sequence[ForOp], permutation: Sequence[int], distance: Sequence[int]) -> str:
    """The message of a refusal. It names two loops whose swap reverses `distance`, if given."""
    swaps = [(inner, outer) for inner, outer in combinations(permutation, 2) if inner > outer]
    guilty = [(i, o) for i, o in swaps if distance and distance[i] < 0 < distance[o]]
    inner, outer = (guilty or swaps)[0]
    return f"cannot move %{name_of(band[inner])} outside %{name_of(band[outer])}"


def _permute(band: Sequence[ForOp], permutation: Sequence[int]) -> list[ForOp]:
    """Rebuild a perfect nest. Bounds follow from the old ones by Fourier-Motzkin elimination."""
    ivs = [loop.iv for loop in band]
    for loop in band:
        is_tied = any(b.uses(iv) for b in loop.get_indices() for iv in ivs) or any(
            bound.uses(loop.iv) for other in band for bound in other.get_indices()
        )
        if loop.stride > 1 and is_tied:
            normalize(loop)
    constraints = [
        s for loop in band for s in bound_constraints(Index.of(loop.iv), loop.lower, loop.upper)
    ]
    guards: list[Index] = []
    loops: list[ForOp] = []
    for old in (band[depth] for depth in reversed(permutation)):
        lower, upper, constraints = _eliminate(old, constraints, guards)
        loops.insert(0, ForOp.get(name_of(old), lower, upper, old.stride))
        loops[0].location = old.location
        loops[0].attributes.update(old.attributes)
    end = nest(loops, band[0])
    if guards:
        end = guard([Condition(index) for index in guards], [], end)
    insert_before(end, *band[-1].statements)
    for depth, loop in zip(permutation, loops):
        ivs[depth].replace_all_uses_with(loop.iv)
    erase(band[0])
    simplify(loops[0])
    return loops


def _eliminate(
    loop: ForOp, constraints: Sequence[Index], guards: list[Index]
) -> tuple[list[Index], list[Index], list[Index]]:
    """The bounds that `constraints >= 0` put on a loop, and what they ask of the loops outside.

    A constraint that has the variable under a division is no bound, and goes to `guards`.
    """
    iv = Index.of(loop.iv)
    guards += [c for c in constraints if c.slope(loop.iv) is None]
    sloped = [(c, slope) for c in constraints if (slope := c.slope(loop.iv))]
    span = range_of(loop.iv)
    for sign, end in ((1, span.low), (-1, span.high)):
        if not any(slope * sign > 0 for _, slope in sloped):
            if abs(end) == float("inf"):
                raise Error(f"cannot find bounds for %{name_of(loop)} in its new place", loop)
            sloped.append(((iv - int(end)) * sign, sign))
    rising = [(c - iv * slope, slope) for c, slope in sloped if slope > 0]
    falling = [(c - iv * slope, -slope) for c, slope in sloped if slope < 0]
    outer = [c for c in constraints if c.slope(loop.iv) == 0]
    implied = [a * fall + b * rise for a, rise in rising for b, fall in falling]
    # What does not concern the other loops just says that this one runs.
    outer += [c for c in implied if not c.is_constant]
    lower = [(-rest).ceildiv(slope) for rest, slope in rising]
    upper = [rest // slope + 1 for rest, slope in falling]
    return lower, upper, list(dict.fromkeys(outer))


@dataclass(frozen=True)
class LoopReorder(Step):
    """Nest the loops of `order` in that order, outermost first. Other loops stay in place."""

    name = "loop-reorder"

    order: tuple[str, ...]

    def rewrite(self, names: Names) -> list[ForOp]:
        loops = names.distinct_loops(self.order)
        if len(loops) < 2:
            raise Error("an order needs at least two loops", loops[0])
        if [loop for loop in nested_order(loops) if loop in loops] == loops:
            remark("the loops are in this order already", loops[0])
        return reorder(loops)
