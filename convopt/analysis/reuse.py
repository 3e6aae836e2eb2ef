"""Reading an ordinary nest: along which loops an innermost body moves, sums and reuses memory.

    for i: for k: for j: C[i, j] += A[i, k] * B[k, j]

Every access is adjacent or fixed along `j`, so vectors should run along it. No store moves along
`k`, which makes that a sum. All iterations of `i` reuse the vectors of `B`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from convopt.analysis.accesses import LoadOrStore, loads_and_stores_in
from convopt.analysis.directions import reads_backwards, runs_along
from convopt.analysis.nesting import contains, enclosing_loops, loops_in
from convopt.analysis.ranges import max_trip_count, resolve
from convopt.analysis.variance import loops_behind
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.index import variables_of
from convopt.dialects.names import walk
from convopt.dialects.types import element_bytes


@dataclass(frozen=True)
class Body:
    """The accesses of an innermost loop, and the loops around them from the outside in."""

    loops: Sequence[ForOp]
    accesses: Sequence[LoadOrStore]

    @staticmethod
    def of(innermost: ForOp) -> Body:
        accesses = loads_and_stores_in(innermost)
        return Body([*enclosing_loops(innermost), innermost], accesses)

    @property
    def stores(self) -> list[LoadOrStore]:
        return [access for access in self.accesses if access.is_write]

    @property
    def element_bytes(self) -> int:
        return max((element_bytes(access.value) for access in self.accesses), default=1)

    def writes_along(self, loop: ForOp) -> bool:
        return any(moves(store, loop) for store in self.stores)

    def vector_loops(self, lanes: int = 1) -> list[ForOp]:
        """The loops that leave no gap in any access and decide no condition, the best first.

        One that fills a vector is better than a short one, and one along the results better than
        a sum, whose lanes have to be added up at the end.
        """

        conditions = (op for op in walk(self.loops[0]) if isinstance(op, IfOp))
        guarded = loops_behind(*(value for op in conditions for value in op.operands))

        def fits(loop: ForOp) -> bool:
            moving = [access for access in self.accesses if moves(access, loop)]
            is_even = bool(moving) and loop not in guarded
            return is_even and all(runs_along(a, loop) or reads_backwards(a, loop) for a in moving)

        def drawbacks(loop: ForOp) -> tuple[bool, bool]:
            return (max_trip_count(loop) or lanes) < lanes, not self.writes_along(loop)

        fitting = (loop for loop in self.loops[::-1] if loop.trip_count not in (0, 1))
        return sorted(filter(fits, fitting), key=drawbacks)

    def sums(self, columns: ForOp) -> list[ForOp]:
        """The innermost loops during which each lane of `columns` works on the same results."""

        def is_sum(loop: ForOp) -> bool:
            has_lanes = self.writes_along(columns) or contains(columns, loop)
            return has_lanes and not self.writes_along(loop)

        others = (loop for loop in self.loops[::-1] if loop is not columns)
        return list(takewhile(is_sum, others))[::-1]

    def slides(self, loop: ForOp, columns: ForOp) -> bool:
        """Whether `loop` moves a vector along its own lanes, as the taps of a filter do."""
        return any(runs_along(a, loop) and runs_along(a, columns) for a in self.accesses)

    def reusing(self, columns: ForOp) -> list[ForOp]:
        """The loops whose iterations all use one of the vectors along `columns`, inside out."""
        vectors = [access for access in self.accesses if moves(access, columns)]
        return [loop for loop in self.loops[::-1] if not all(moves(v, loop) for v in vectors)]


def moves(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether the access goes to another place in each iteration of `loop`."""
    return loop in loops_behind(access.view, *variables_of(map(resolve, access.subscripts)))


def sets_bounds(loop: ForOp, *others: ForOp) -> bool:
    """Whether the length of one of `others` depends on `loop`, as in a triangle."""
    bounds = (bound for other in others for bound in other.get_indices())
    return loop in loops_behind(*variables_of(bounds))


def innermost_loops(nest: ForOp) -> list[ForOp]:
    """The deepest come first, since they are likely to do most of the work."""
    innermost = (loop for loop in loops_in(nest) if len(loops_in(loop)) == 1)
    return sorted(innermost, key=lambda loop: -len(enclosing_loops(loop)))
