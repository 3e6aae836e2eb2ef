"""Which loops to share among threads: the outermost that divide evenly and are worth the wait."""

from contextlib import suppress

from xdsl.ir import Operation

from convopt.analysis.ranges import likely_trip_count, max_trip_count
from convopt.dialects.affine import ForOp
from convopt.errors import Error
from convopt.multiples import ceil_div, round_up
from convopt.schedule import Loop, Schedule

# About three microseconds of vector code; handing out a loop and waiting for it takes about one.
_MIN_OPS = 40_000
_EVEN_ENOUGH = 0.87
_ASSUMED_LENGTH = 128  # Of a loop whose bound is an argument.


def _iterations(loop: ForOp) -> int:
    count = likely_trip_count(loop)
    return ceil_div(_ASSUMED_LENGTH, loop.stride) if count is None else count


def _work(op: Operation) -> int:
    """How many ops run, at most, or likely."""
    if not op.regions:
        return 1
    inside = sum(_work(child) for r in op.regions for block in r.blocks for child in block.ops)
    return inside * _iterations(op) if isinstance(op, ForOp) else inside + 1


def _loops_worth_sharing(parent: Operation) -> list[ForOp]:
    children = parent.regions[0].blocks[0].ops
    return [op for op in children if isinstance(op, ForOp) and _work(op) >= _MIN_OPS]


def _evenness(loop: ForOp, cores: int) -> float:
    count = likely_trip_count(loop)
    if not count:
        return 1 if count is None else 1 / cores
    return count / round_up(count, cores)


def _best_evenness(loop: ForOp, cores: int) -> float:
    """Of this loop, or of the one inside it that does most of the work."""
    inner = max(_loops_worth_sharing(loop), key=_work, default=None)
    return max(_evenness(loop, cores), _best_evenness(inner, cores) if inner else 0)


def _try_sharing(s: Schedule, loop: Loop) -> bool:
    if max_trip_count(loop.op) != 1 and not loop.op.results and not loop.op.is_parallel:
        with suppress(Error):
            s.parallelize(loop)
    return loop.op.is_parallel


def share_among_threads(s: Schedule, inside: Loop | None = None) -> bool:
    """Returns whether any loop is shared."""
    shared, cores = False, s.target.cores
    for loop in s.loop(*_loops_worth_sharing(inside.op if inside else s.function)):
        wanted = min(_EVEN_ENOUGH, _best_evenness(loop.op, cores))
        if loop.op.is_parallel or _evenness(loop.op, cores) >= wanted:
            shared |= _try_sharing(s, loop) or share_among_threads(s, loop)
        else:  # The even loop inside may be a sum.
            shared |= share_among_threads(s, loop) or _try_sharing(s, loop)
    return shared
