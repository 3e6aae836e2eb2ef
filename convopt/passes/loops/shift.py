"""`loop-shift`: renumber a loop's iterations."""

from dataclasses import dataclass

from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import substitute
from convopt.ir.lookup import Names
from convopt.ir.simplification import simplify
from convopt.passes.step import Step


def shift(loop: ForOp, offset: int) -> None:
    """Add `offset` to the bounds.

        for i in 0..8:      ->      for i in 2..10:
            body(i)                     body(i - 2)

    Always legal. A later fusion pairs other iterations, which makes a consumer that reads ahead
    fusable. For the blur in `tests/cases`: `loop-shift{loop=i_1 offset=2},loop-fuse{loops=i,i_1}`.
    """
    if offset == 0:
        raise Error(f"an offset of 0 leaves %{name_of(loop)} as it is", loop)
    substitute(loop.iv, Index.of(loop.iv) - offset)
    loop.update_indices(lambda bound: bound + offset)
    simplify(loop)


@dataclass(frozen=True)
class LoopShift(Step):
    """Add `offset` to the bounds of `loop`, so that it lags behind a loop that it is fused with."""

    name = "loop-shift"

    loop: str
    offset: int

    def rewrite(self, names: Names) -> None:
        shift(names.loop(self.loop), self.offset)
