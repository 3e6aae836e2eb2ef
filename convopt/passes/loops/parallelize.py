"""`loop-parallelize`: mark a loop whose iterations are independent."""

from dataclasses import dataclass

from convopt.analysis.dependences import BrokenDependence, Dependences
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize
from convopt.passes.step import Step


def parallelize(loop: ForOp) -> None:
    """Mark the loop as parallel.

    The mark is the attribute `conv.parallel`. Legal if no iteration touches what another writes.
    That excludes reductions too: two threads that update one accumulator would race. Each later
    step proves the mark again, and removes it with a remark if it no longer holds. A loop that a
    step merges into another loses its mark.
    """
    privatize(loop)
    if dependence := Dependences(loop).find_carried():
        refusal = f"cannot run %{name_of(loop)} in parallel"
        raise BrokenDependence(dependence, refusal, loop, [str(dependence)])
    if loop.is_parallel:
        raise Error(f"%{name_of(loop)} is parallel already", loop)
    loop.mark_parallel()


@dataclass(frozen=True)
class LoopParallelize(Step):
    """Prove the iterations of `loop` independent, and mark it parallel."""

    name = "loop-parallelize"
    may_add_dependences = False

    loop: str

    def rewrite(self, names: Names) -> None:
        parallelize(names.loop(self.loop))
