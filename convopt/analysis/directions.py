"""Which way an access moves through its buffer from one iteration of a loop to the next."""

from convopt.analysis.accesses import LoadOrStore
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import ForOp
from convopt.dialects.types import lanes_of
from convopt.dialects.views import has_dense_rows


def axis_along(access: LoadOrStore, loop: ForOp) -> int | None:
    """The only axis on which the access moves with `loop`, if it moves on without a gap."""
    slopes = [resolve(index).slope(loop.iv) for index in access.subscripts]
    moving = [axis for axis, slope in enumerate(slopes) if slope != 0]
    return moving[0] if len(moving) == 1 and slopes[moving[0]] == lanes_of(access.value) else None


def is_adjacent(access: LoadOrStore, loop: ForOp) -> bool:
    return axis_along(access, loop) == len(access.subscripts) - 1


def runs_along(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether consecutive iterations touch neighbours in memory, not just in the last subscript."""
    return is_adjacent(access, loop) and has_dense_rows(access.view) and loop.stride == 1
