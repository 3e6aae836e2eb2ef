"""Which values in a loop differ from one iteration to the next."""

from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import walk


class Variance:
    """Memory that the loop does not allocate counts as the same in all iterations.

    That holds for a vectorized loop: where an iteration would read what the one before it wrote
    at the same address, the dependence test refuses.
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
