"""The micro-kernel's part for a depthwise layer, whose tile slides along a window of taps."""

from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import interval, range_of
from convopt.dialects.affine import ForOp
from convopt.schedule import Loop, Schedule


def unroll_window(s: Schedule, rows: Loop, window: Loop) -> None:
    """Unroll the taps around the rows. Row m at tap k + 1 then uses what row m + 1 has loaded.

    Near the ends of a line, some rows have fewer taps. Each such tile gets code of its own, since
    LLVM spills the inputs if there is a branch among the FMAs.
    """
    while border := next(filter(None, map(_border, window.ops)), None):
        s.peel(s.loop(border[0]), at=border[1])
    s.reorder(window, rows)
    s.unroll(window, late=True)


def _border(window: ForOp) -> tuple[ForOp, int] | None:
    """A loop over tiles, and where to cut it so that a tile with fewer taps stands alone."""
    (low, high), bounds = map(int, range_of(window.iv)), window.get_indices()
    slacks = [*(low - bound for bound in window.lower), *(b - 1 - high for b in window.upper)]
    for loop in enclosing_loops(window)[:-1]:
        first, last = range_of(loop.iv)
        if first < last and any(bound.uses(loop.iv) for bound in bounds):
            first, last = int(first), int(last)
            for end, cut in ((first, first + 1), (last, last)):
                if any(interval(slack.substitute({loop.iv: end})).low < 0 for slack in slacks):
                    return loop, cut
    return None
