"""`pad-buffer`: leave a gap in a buffer, so that its rows do not compete for cache sets."""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import allocation_of
from convopt.dialects.names import name_of
from convopt.dialects.types import shape_of
from convopt.errors import Error
from convopt.ir.loads_and_stores import reallocate
from convopt.ir.lookup import Names
from convopt.passes.step import Step


def pad_buffer(buffer: SSAValue, axis: int, by: int) -> SSAValue:
    """Allocate `by` more elements along `axis`.

        alloca(36, 1024)       ->       alloca(36, 1040)

    That keeps rows out of each other's cache sets. Legal for a buffer that the function allocates
    and does not pass on: no access reaches the new elements.
    """
    allocation, shape = allocation_of(buffer), list(shape_of(buffer))
    if allocation is None or allocation.operands:
        raise Error(
            f"cannot pad %{name_of(buffer)}: it is not allocated here, with a static size",
            buffer.owner if isinstance(buffer.owner, Operation) else buffer.owner.parent_op(),
        )
    if not 0 <= axis < len(shape) or by < 1:
        raise Error(
            f"cannot pad axis {axis} of {buffer.type} by {by}: "
            "axes count from 0, and the padding must be positive",
            allocation,
        )
    shape[axis] += by
    return reallocate(buffer, shape, allocation, list, "pad")


@dataclass(frozen=True)
class PadBuffer(Step):
    """Grow `axis` of the scratch `buffer` by `by` elements that are never used."""

    name = "pad-buffer"

    buffer: str
    axis: int
    by: int

    def rewrite(self, names: Names) -> SSAValue:
        return pad_buffer(names.buffer(self.buffer), self.axis, self.by)
