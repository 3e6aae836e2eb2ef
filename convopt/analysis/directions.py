"""Which way an access moves through its buffer from one iteration of a loop to the next."""

from convopt.analysis.accesses import Transfer
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import ForOp
from convopt.dialects.types import lanes_of
from convopt.dialects.views import has_dense_rows


def axis_along(transfer: Transfer, loop: ForOp) -> int | None:
    """The only axis on which the access moves with `loop`, if it moves on without a gap."""
    slopes = [resolve(index).slope(loop.iv) for index in transfer.subscripts]
    moving = [axis for axis, slope in enumerate(slopes) if slope != 0]
    return moving[0] if len(moving) == 1 and slopes[moving[0]] == lanes_of(transfer.value) else None


def is_adjacent(transfer: Transfer, loop: ForOp) -> bool:
    return axis_along(transfer, loop) == len(transfer.subscripts) - 1


def runs_along(transfer: Transfer, loop: ForOp) -> bool:
    """Whether consecutive iterations touch neighbours in memory, not just in the last subscript."""
    return is_adjacent(transfer, loop) and has_dense_rows(transfer.view) and loop.stride == 1
