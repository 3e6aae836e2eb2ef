"""The part of a buffer that one iteration of a loop touches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from math import inf
from typing import Any

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import Access
from convopt.analysis.nesting import ancestor_in, ancestors, enclosing_loops, is_defined_in
from convopt.analysis.polyhedra import Instance, Polyhedron, asking_isl, exact_intervals
from convopt.analysis.ranges import is_affine, loop_of, simplified
from convopt.dialects.affine import ForOp, IndexedOp
from convopt.dialects.index import Division, Index, Interval
from convopt.dialects.types import shape_of
from convopt.errors import Error


@dataclass(frozen=True)
class Extent:
    """Along one dimension, accesses lie in `origin .. origin + size`, and below each of `ends`."""

    origin: Index
    size: int
    ends: tuple[Index, ...] = ()


def footprint(
    buffer: SSAValue, accesses: Sequence[Access], loop: ForOp, may_be_open: bool = False
) -> list[Extent]:
    """The box of `buffer` that one iteration of `loop` touches, as an extent for each axis.

    Its size is constant, and its corner moves with `loop` and the loops around it. The corner is
    guessed from the subscripts, and isl measures how far the accesses are from the guess. So a poor
    guess makes the box too large, never wrong. If it `may_be_open`, it can have a whole axis `?`.
    """
    shape = shape_of(buffer)
    subscripts = [access.view_subscripts for access in accesses]
    origins, ends = (
        [
            list(
                dict.fromkeys(
                    g - g.constant for s in subscripts for g in corner_guesses(s[d], loop, top)
                )
            )
            for d in range(len(shape))
        ]
        for top in (False, True)
    )
    guesses = [(d, g) for d in range(len(shape)) for g in {*origins[d], *ends[d], Index()}]
    gaps = dict(zip(guesses, measure_gaps(accesses, guesses)))
    extents: list[Extent] = []
    for d, whole in enumerate(shape):
        options = [Extent(Index(), whole)] if whole >= 0 else []
        for guess in (Index(), *origins[d]):
            if (size := (gap := gaps[d, guess]).high - gap.low + 1) != inf:
                options.append(Extent(guess + int(gap.low), int(size)))
        options = options or [Extent(Index(), whole)] * may_be_open
        if not options:
            raise Error(f"the part of {buffer.type} that an iteration uses has no fixed size", loop)
        # Among equal sizes, prefer the last option: its corner moves with the loops.
        best = min(reversed(options), key=lambda extent: extent.size)
        found = [g + int(gaps[d, g].high) + 1 for g in ends[d] if gaps[d, g].high != inf]
        extents.append(Extent(best.origin, best.size, tuple(found)))
    return extents


def _is_inner(variable: object, loop: ForOp) -> bool:
    """Whether `variable` cannot place the box: it varies in an iteration, or is not affine."""
    if not is_affine(Index.of(variable)):
        return True
    return variable is not loop.iv and is_defined_in(variable, loop)


def corner_guesses(index: Index, loop: ForOp, highest: bool) -> list[Index]:
    """`index` with each inner induction variable at a bound that makes it lowest, or highest."""
    inner = [variable for variable in index.variables() if _is_inner(variable, loop)]
    if not inner:
        return [index]
    for term, factor in index.terms.items():
        if (
            isinstance(term, Division)
            and term.remainder
            and set(inner) & set(term.dividend.variables())
        ):
            return corner_guesses(index - Index.of(term) * factor, loop, highest)
    variable = inner[0]
    if (owner := loop_of(variable)) is None:
        return corner_guesses(index.substitute({variable: 0}), loop, highest)
    rises = (index.slope(variable) or 1) > 0
    bounds = [bound - 1 for bound in owner.upper] if rises == highest else owner.lower
    return [
        guess
        for bound in bounds
        for guess in corner_guesses(simplified(index.substitute({variable: bound})), loop, highest)
    ]


def measure_gaps(
    accesses: Sequence[Access], guesses: Sequence[tuple[int, Index]]
) -> list[Interval]:
    """For each pair of a dimension and a guess, the range of `subscript - guess`."""
    lows, highs = [inf] * len(guesses), [-inf] * len(guesses)
    by_block: dict[Any, list[Access]] = {}
    for access in accesses:
        by_block.setdefault((access.op.parent, *access.spans.items()), []).append(access)
    for group in by_block.values():
        gaps = [[access.view_subscripts[d] - guess for d, guess in guesses] for access in group]
        varying = list({gap - gap.constant: None for row in gaps for gap in row})
        spans = exact_intervals(group[0].op, varying, group[0].spans)
        if spans is None:
            continue
        known = dict(zip(varying, spans))
        for row in gaps:
            for position, gap in enumerate(row):
                span = known[gap - gap.constant]
                lows[position] = min(lows[position], span.low + gap.constant)
                highs[position] = max(highs[position], span.high + gap.constant)
    return [
        Interval(low, high) if low <= high else Interval(0, 0) for low, high in zip(lows, highs)
    ]


class Elements:
    """Sets of elements of one buffer, as a function of the iteration of some loops."""

    def __init__(self, loops: Sequence[ForOp]) -> None:
        self._loops = loops

    def _image(self, instance: Instance, subscripts: Sequence[Index]) -> Any:
        coordinates = [*(Index.of(loop.iv) for loop in self._loops), *subscripts]
        return instance.polyhedron.image([instance.text(index) for index in coordinates])

    def touched(self, accesses: Sequence[Access]) -> Any:
        """The set of elements that the accesses may touch. At least one access must be given."""
        sets = []
        for access in accesses:
            instance = Polyhedron().instance().reach(access.op)
            instance.span(access.spans)
            sets.append(self._image(instance, access.subscripts or ()))
        with asking_isl():
            return reduce(lambda a, b: a.union(b), sets)

    def box(self, at: Operation, lower: Sequence[Index], upper: Sequence[Sequence[Index]]) -> Any:
        instance = Polyhedron().instance().reach(at)
        point = [Index.of(f"e{d}") for d in range(len(lower))]
        for coordinate, low, highs in zip(point, lower, upper):
            instance.require([coordinate, coordinate - low, *(h - 1 - coordinate for h in highs)])
        return self._image(instance, point)

    def covers(self, accesses: Sequence[Access], elements: Any) -> bool:
        """Whether the accesses surely touch all of `elements`."""
        certain = [access for access in accesses if is_exact(access)]
        touched = self.touched(certain) if certain else None
        with asking_isl():
            return elements.is_empty() if touched is None else elements.is_subset(touched)


def is_exact(access: Access) -> bool:
    """Whether induction variables and symbols alone decide when and where the access happens."""
    if access.subscripts is None:
        return False
    indices = [index.substitute(dict.fromkeys(access.spans, 0)) for index in access.subscripts]
    for op in ancestors(access.op):
        indices += op.get_indices() if isinstance(op, IndexedOp) else ()
    indices = list(map(simplified, indices))
    return is_affine(*indices) and not any(index.is_semi_affine for index in indices)


def reads_old_contents(accesses: Sequence[Access], loop: ForOp) -> bool:
    """Whether an iteration of `loop` may read an element that it has not written before.

    The accesses are all those to one buffer inside `loop`, in the order of the text.
    """
    if any(access.subscripts is None for access in accesses):
        return True
    return not all(
        access.is_write or _is_written_before(access, accesses[:position], loop)
        for position, access in enumerate(accesses)
    )


def _is_written_before(read: Access, earlier: Sequence[Access], loop: ForOp) -> bool:
    around = [read.op, *takewhile(lambda op: op is not loop, ancestors(read.op))]
    for statement in reversed(around):
        block = statement.parent
        assert block is not None
        writes = [
            access
            for access in earlier
            if access.is_write and ancestor_in(block, access.op) not in (None, statement)
        ]
        if any(
            write.op.parent is block and not read.spans and write.subscripts == read.subscripts
            for write in writes
        ):
            return True
        elements = Elements(enclosing_loops(statement))
        if writes and elements.covers(writes, elements.touched([read])):
            return True
    return False
