"""`conv.iota`: the stage that turns subscripts and sizes into numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Self

from xdsl.dialects.builtin import AffineMapAttr, i64
from xdsl.irdl import irdl_op_definition, prop_def

from convopt.dialects.conv.stages import Loops, StageOp, tensor_over
from convopt.dialects.conv.syntax import named_map
from convopt.dialects.index import Index
from convopt.dialects.types import element_of
from convopt.errors import Error


@irdl_op_definition
class IotaOp(StageOp):
    """The value of an expression in the loops, as an i64 for each element.

    With fixed sizes, a constant would do. This op is for positions and counts that depend on
    [symbolic sizes](architecture.md#symbolic-sizes).

    ```mlir
    func.func @odd_numbers() -> tensor<4xi64> {
      %y = conv.iota over (i = 4) of [i * 2 + 1] : -> tensor<4xi64>
      return %y : tensor<4xi64>
    }
    ```
    """

    name = "conv.iota"

    of = prop_def(AffineMapAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"of": "indices"}

    @classmethod
    def get(cls, value: Index, loops: Loops) -> Self:
        return cls._build([], loops, tensor_over(loops, i64), of=named_map([value], list(loops)))

    @property
    def value(self) -> Index:
        return self._decode(self.of)[0]

    def verify_(self) -> None:
        self._verify_common([0])
        self._verify_result_loops(reduces=False)
        if len(self._decode(self.of)) != 1 or element_of(self.result) != i64:
            raise Error(f"{self.name} takes one expression, and gives i64")
