"""Proving that subscripts stay in range."""

from xdsl.ir import Block, Operation

from convopt.analysis.polyhedra import exact_intervals
from convopt.analysis.ranges import interval
from convopt.dialects.index import Index, Interval
from convopt.errors import Error


class BoundsProver:
    """Proves accesses in bounds, by intervals first and then by isl.

    It remembers its answers, since unrolled code asks the same question with other constants.
    """

    def __init__(self) -> None:
        self._quick: dict[Index, Interval] = {}
        self._exact: dict[tuple[Block | None, Index], Interval | None] = {}

    def is_within(self, op: Operation, index: Index, extent: int) -> bool:
        """Whether `0 <= index < extent` whenever `op` runs."""
        varying = index - index.constant

        def fits(span: Interval) -> bool:
            return Interval(span.low + index.constant, span.high + index.constant).within(extent)

        if varying not in self._quick:
            self._quick[varying] = interval(varying)
        if fits(self._quick[varying]):
            return True
        if (key := (op.parent, varying)) not in self._exact:
            try:
                spans = exact_intervals(op, [varying])
            except Error:  # Too hard for isl.
                spans = [Interval()]
            self._exact[key] = spans[0] if spans else None
        return (span := self._exact[key]) is None or fits(span)
