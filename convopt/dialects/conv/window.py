"""`conv.window`: the stage that moves elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Self

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, opt_prop_def

from convopt.dialects.constants import number_attr
from convopt.dialects.conv.stages import Loops, Read, StageOp, tensor_over
from convopt.dialects.conv.syntax import verify_number
from convopt.dialects.types import element_bits, element_of, is_float
from convopt.errors import Error


@irdl_op_definition
class WindowOp(StageOp):
    """An affine copy. This one op pads, transposes, packs weights, cuts tiles and does im2col.

    A subscript that is out of bounds gives `fill`, by default zero. The result may have a wider
    element type. `offset` is added to each integer that is read, with wrap-around. A window that
    only reshapes or slices is a *view* of its operand's memory, and usually costs nothing.

    ```mlir
    func.func @im2col(%x: tensor<10xf32>) -> tensor<10x3xf32> {
      %y = conv.window %x[o + k - 1] over (o = 10, k = 3) fill (1.0 : f32)
          : tensor<10xf32> -> tensor<10x3xf32>
      return %y : tensor<10x3xf32>
    }
    ```
    """

    name = "conv.window"

    fill = opt_prop_def(FloatAttr | IntegerAttr)
    offset = opt_prop_def(IntegerAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"fill": "attribute", "offset": "attribute"}

    @classmethod
    def get(
        cls,
        source: Read,
        loops: Loops,
        fill: float = 0,
        element: Attribute | None = None,
        offset: int = 0,
    ) -> Self:
        element = element or element_of(source.tensor)
        numbers = {"fill": fill, "offset": offset}
        clauses = {key: number_attr(value, element) for key, value in numbers.items() if value}
        return cls._build([source], loops, tensor_over(loops, element), (), **clauses)

    @property
    def offset_value(self) -> int:
        return 0 if self.offset is None else self.offset.value.data

    @property
    def only_moves(self) -> bool:
        """Whether each element that is read stays as it is."""
        return self.offset is None and element_of(self.result) == element_of(self.operands[0])

    @property
    def is_view(self) -> bool:
        return self.only_moves and not self.attributes and self.reads[0].is_view(self.loops)

    @property
    def fill_value(self) -> float:
        return 0 if self.fill is None else self.fill.value.data

    def verify_(self) -> None:
        self._verify_common([1])
        self._verify_result_loops(reduces=False)
        self._verify_rank(self.reads[0])
        source, element = self.operands[0], element_of(self.result)
        is_alike = is_float(source) == is_float(element)
        if element != element_of(source) and not (
            is_alike and element_bits(element) > element_bits(source)
        ):
            raise Error(f"a window of {source.type} cannot hold {element}")
        verify_number(self.fill, element, "fill value")
        verify_number(self.offset, element, "offset")
