"""`loop-split`: strip-mine a loop."""

from dataclasses import dataclass

from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of, set_name
from convopt.ir.editing import Namer, insert_before, normalize, substitute
from convopt.ir.lookup import Names
from convopt.ir.simplification import simplify
from convopt.passes.step import Step, require_at_least


@dataclass(frozen=True)
class SplitLoops:
    outer: ForOp
    inner: ForOp


def split(loop: ForOp, factor: int) -> SplitLoops:
    """Strip-mine `loop`.

        for i in 0..10:          for i_o in 0..3:
            body(i)        ->        for i_i in 0..min(4, 10 - 4 * i_o):
                                         body(4 * i_o + i_i)

    Always legal: the order of iterations is kept.
    """
    require_at_least(1, "factor", factor, loop)
    normalize(loop)
    fresh, name = Namer(loop), name_of(loop)
    set_name(loop, fresh(f"{name}_o"))
    start = Index.of(loop.iv) * factor
    inner = ForOp.get(
        fresh(f"{name}_i"),
        [0, *(bound - start for bound in loop.lower)],
        [factor, *(bound - start for bound in loop.upper)],
        inits=loop.block.args[1:],
    )
    statements, yielded = loop.statements, list(loop.terminator.operands)
    inner.location = loop.location
    insert_before(loop.terminator, inner)
    insert_before(inner.terminator, *statements)
    inner.terminator.operands, loop.terminator.operands = yielded, inner.results
    for old, new in zip(loop.block.args, inner.block.args):
        old.replace_uses_with_if(new, lambda use: use.operation is not inner)
    substitute(inner.iv, start + Index.of(inner.iv))
    loop.set_bounds([b // factor for b in loop.lower], [b.ceildiv(factor) for b in loop.upper])
    simplify(loop)
    return SplitLoops(loop, inner)


@dataclass(frozen=True)
class LoopSplit(Step):
    """Strip-mine `loop` by `factor`, into LOOP_o and LOOP_i."""

    name = "loop-split"

    loop: str
    factor: int

    def rewrite(self, names: Names) -> SplitLoops:
        return split(names.loop(self.loop), self.factor)
