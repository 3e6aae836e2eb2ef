"""`conv.transform`: the stage that multiplies by a constant matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, StringAttr, TensorType, f64
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, prop_def

from convopt.dialects.conv.stages import Loops, Read, StageOp, tensor_over
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.errors import Error


@irdl_op_definition
class TransformOp(StageOp):
    """A product with a constant matrix along one axis.

    `result[.., i, ..] = Σ by[i, j] * operand[.., j, ..]`. Integers wrap around. The operand's
    subscripts are the loops in order, with `along` standing for all of its axis. This is the output
    transform of Winograd F(2, 3):

    ```mlir
    func.func @output_transform(%m: tensor<4x16xf32>) -> tensor<2x16xf32> {
      %y = conv.transform %m[i, c] over (i = 2, c = 16) along i
          by (dense<[[1.0, 1.0, 1.0, 0.0], [0.0, 1.0, -1.0, -1.0]]> : tensor<2x4xf64>)
          : tensor<4x16xf32> -> tensor<2x16xf32>
      return %y : tensor<2x16xf32>
    }
    ```
    """

    name = "conv.transform"

    along = prop_def(StringAttr)
    by = prop_def(DenseIntOrFPElementsAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"along": "word", "by": "attribute"}

    @classmethod
    def get(cls, source: SSAValue, loops: Loops, along: str, by: Sequence[Sequence[float]]) -> Self:
        entries = [float(entry) for row in by for entry in row]
        matrix = DenseIntOrFPElementsAttr.from_list(TensorType(f64, [len(by), len(by[0])]), entries)
        read = Read(source, [Index.of(name) for name in loops])
        result = tensor_over(loops, element_of(source))
        return cls._build([read], loops, result, along=StringAttr(along), by=matrix)

    @property
    def axis(self) -> int:
        return list(self.loops).index(self.along.data)

    @property
    def matrix(self) -> list[list[float]]:
        entries, (rows, columns) = cast(Any, self.by).get_values(), shape_of(self.by.type)
        return [list(entries[row * columns : (row + 1) * columns]) for row in range(rows)]

    def verify_(self) -> None:
        self._verify_common([1])
        self._verify_result_loops(reduces=False)
        source = self.operands[0]
        if self.along.data not in self.loops:
            raise Error(f"'{self.along.data}' is none of the loops {', '.join(self.loops)}")
        if list(self.reads[0].subscripts) != [Index.of(name) for name in self.loops]:
            raise Error(f"the operand's subscripts must be [{', '.join(self.loops)}]")
        if element_of(source) != element_of(self.result):
            raise Error("the operand and the result must have the same element type")
        matrix, expected = shape_of(self.by.type), list(shape_of(self.result))
        if len(matrix) != 2 or matrix[0] != expected[self.axis]:
            raise Error(f"the matrix must have {expected[self.axis]} rows, not be {self.by.type}")
        expected[self.axis] = matrix[1]
        if list(shape_of(source)) != expected:
            raise Error(f"the operand must be {'x'.join(map(str, expected))}, not {source.type}")
        if not is_float(source):
            limit = 1 << 8 * element_bytes(source) - 1
            if not all(abs(x) < limit and x % 1 == 0 for row in self.matrix for x in row):
                raise Error(f"each entry of the matrix must be an {element_of(source)}")
