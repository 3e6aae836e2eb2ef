"""`conv.recurrence`: the stage whose iterations see what earlier ones have written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Region
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.traits import IsolatedFromAbove

from convopt.dialects.conv.scalar import verify_scalar_code, yielded_by
from convopt.dialects.conv.stages import Loops, Read, StageOp
from convopt.dialects.types import element_of
from convopt.errors import Error


@irdl_op_definition
class RecurrenceOp(StageOp):
    """Scalar code that updates tensors in the order of its loops, as in an argmax or a running sum.

    The code yields one value for each of the first operands, which are the *states*. A state starts
    as a copy of its operand, and each iteration replaces the element that it has read. The result
    is the first state after the last iteration. Prefer `conv.reduce` and `conv.contract` where they
    fit: they leave the order open, and so are faster.

    ```mlir
    func.func @running_sum(%x: tensor<8xf32>, %zero: tensor<f32>) -> tensor<8xf32> {
      %y = conv.recurrence %x[i], %zero[] over (i = 8)
          : tensor<8xf32>, tensor<f32> -> tensor<8xf32> {
      ^bb0(%element: f32, %sum: f32):
        %next = arith.addf %sum, %element : f32
        conv.yield %next, %next : f32, f32
      }
      return %y : tensor<8xf32>
    }
    ```
    """

    name = "conv.recurrence"

    body = region_def()

    traits = traits_def(IsolatedFromAbove())

    @classmethod
    def get(cls, reads: Sequence[Read], loops: Loops, body: Region) -> Self:
        return cls._build(reads, loops, reads[0].tensor.type, [body])

    @property
    def states(self) -> list[Read]:
        return self.reads[: len(yielded_by(self.body))]

    def verify_(self) -> None:
        self._verify_common(None)
        if not self.operands or self.operands[0].type != self.result.type:
            raise Error(f"the first operand must be a {self.result.type}, like the result")
        for read in self.reads:
            self._verify_in_bounds(read)
        states = self.operands[: max(len(yielded_by(self.body)), 1)]
        verify_scalar_code(self.body, [element_of(value) for value in self.operands], *states)
