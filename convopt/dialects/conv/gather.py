"""`conv.gather`: the stage that reads where a tensor of indices says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr, i32, i64
from xdsl.irdl import irdl_op_definition, prop_def

from convopt.dialects.conv.stages import Loops, Read, StageOp, tensor_over
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error


@irdl_op_definition
class GatherOp(StageOp):
    """A lookup, as in a table of embeddings.

    The first operand has no subscript for its dimension `axis`. The element of the second operand,
    an i32 or an i64, stands there. A negative one counts from the end, and one that is out of
    bounds is an error when the op runs.

    ```mlir
    func.func @embed(%table: tensor<100x8xf32>, %tokens: tensor<5xi64>) -> tensor<5x8xf32> {
      %y = conv.gather %table[c], %tokens[t] over (t = 5, c = 8) axis 0
          : tensor<100x8xf32>, tensor<5xi64> -> tensor<5x8xf32>
      return %y : tensor<5x8xf32>
    }
    ```
    """

    name = "conv.gather"

    axis = prop_def(IntegerAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"axis": "integer"}

    @classmethod
    def get(cls, source: Read, indices: Read, loops: Loops, axis: int) -> Self:
        result = tensor_over(loops, element_of(source.tensor))
        return cls._build([source, indices], loops, result, axis=IntegerAttr(axis, i64))

    @property
    def length(self) -> int:
        """Of the dimension that the indices pick from."""
        return shape_of(self.operands[0])[self.axis.value.data]

    def source_at(self, index: Index) -> Read:
        """The read of the first operand, with all its subscripts."""
        source, axis = self.reads[0], self.axis.value.data
        return Read(source.tensor, [*source.subscripts[:axis], index, *source.subscripts[axis:]])

    def verify_(self) -> None:
        self._verify_common([2])
        self._verify_result_loops(reduces=False)
        source, indices = self.reads
        if element_of(indices.tensor) not in (i32, i64):
            raise Error(f"the indices must be i32 or i64, not {indices.tensor.type}")
        if element_of(source.tensor) != element_of(self.result):
            raise Error(f"a gather from {source.tensor.type} cannot give {self.result.type}")
        rank = len(shape_of(source.tensor))
        if not 0 <= self.axis.value.data < rank or len(source.subscripts) != rank - 1:
            raise Error(f"{source.tensor.type} needs an axis, and a subscript for each other one")
        self._verify_in_bounds(self.source_at(Index()))
        self._verify_in_bounds(indices)
