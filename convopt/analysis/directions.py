"""Which way an access moves through its buffer from one iteration of a loop to the next."""

from convopt.analysis.accesses import LoadOrStore
from convopt.analysis.ranges import resolve
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.types import lanes_of, shape_of
from convopt.dialects.views import has_dense_rows


def axis_along(access: LoadOrStore, loop: ForOp) -> int | None:
    """The axis along which the access moves to the next element in each iteration of `loop`.

    It is None if the access stays in place, skips elements, or moves along several axes.
    """
    slopes = [resolve(index).slope(loop.iv) for index in access.subscripts]
    moving = [axis for axis, slope in enumerate(slopes) if slope != 0]
    return moving[0] if len(moving) == 1 and slopes[moving[0]] == lanes_of(access.value) else None


def is_adjacent(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether `loop` moves the access along its last axis, without a gap."""
    return axis_along(access, loop) == len(access.subscripts) - 1


def is_dense(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether `loop` runs along the last axis of the access that is longer than 1."""
    axis = axis_along(access, loop)
    return axis is not None and set(shape_of(access.view)[axis + 1 :]) <= {1}


def runs_along(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether consecutive iterations touch neighbours in memory, not just in the last subscript."""
    return is_adjacent(access, loop) and has_dense_rows(access.view) and loop.stride == 1


def reads_backwards(access: LoadOrStore, loop: ForOp) -> bool:
    """Whether each iteration loads the element before that of the last one."""
    mirrored = [resolve(i).substitute({loop.iv: -Index.of(loop.iv)}) for i in access.subscripts]
    return not access.is_write and runs_along(access._replace(subscripts=mirrored), loop)
