"""Which values in a loop differ from one iteration to the next."""

from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import free_values
from convopt.analysis.ranges import loop_of
from convopt.dialects import affine
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import walk


class Variance:
    """The values that may differ between the iterations of a loop, and so between its lanes.

    A load from a fixed address counts as the same in all iterations, unless the loop allocates that
    memory. This holds for a loop that may be vectorized: if an iteration read what an earlier one
    wrote there, the dependence test would refuse.
    """

    def __init__(self, loop: affine.ForOp) -> None:
        self.varying: set[SSAValue] = {loop.iv}
        for op in list(walk(loop))[1:]:
            if isinstance(op, AnyAlloc | affine.ForOp | affine.IfOp):
                self.varying.update(op.results)
                if isinstance(op, affine.ForOp):
                    self.varying.update(op.block.args[0 if self.diverges(op) else 1 :])
            elif any(operand in self.varying for operand in op._operands):
                self.varying.update(op.results)

    def diverges(self, op: Operation) -> bool:
        """Whether `op` is a loop or condition whose path differs between iterations."""
        return isinstance(op, affine.ForOp | affine.IfOp) and any(
            variable in self.varying for index in op.get_indices() for variable in index.variables()
        )


def loops_behind(*values: SSAValue) -> set[affine.ForOp]:
    """The loops whose induction variables the values are computed from."""
    seen, pending = set(values), list(values)
    while pending:
        owner = pending.pop().owner
        sources = () if isinstance(owner, Block) else free_values(owner)
        pending += [value for value in sources if value not in seen]
        seen.update(sources)
    return {loop for value in seen if (loop := loop_of(value))}
