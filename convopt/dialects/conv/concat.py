"""`conv.concat`: tensors side by side."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Self

from xdsl.dialects.builtin import IntegerAttr, TensorType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from convopt.dialects.conv.syntax import verify_static
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.errors import Error


@irdl_op_definition
class ConcatOp(IRDLOperation):
    """Tensors joined along an axis.

    The axis is counted from 0. There are one or more pieces, which must agree in element type and
    in every other extent.

    ```mlir
    func.func @join(%a: tensor<2x3xf32>, %b: tensor<2x5xf32>) -> tensor<2x8xf32> {
      %y = conv.concat %a, %b along 1 : tensor<2x3xf32>, tensor<2x5xf32> -> tensor<2x8xf32>
      return %y : tensor<2x8xf32>
    }
    ```

    The op usually costs nothing: each piece is computed straight into its part of the result,
    through nested concatenations too. A piece is copied if it is an argument or a constant, is
    returned itself, already has a place in a concatenation, or is read by an indirect contraction
    or a call.
    """

    name = "conv.concat"

    pieces = var_operand_def(TensorType)
    result = result_def(TensorType)
    along = prop_def(IntegerAttr.constr(i64))

    traits = traits_def(Pure())
    assembly_format = "$pieces `along` $along attr-dict `:` type($pieces) `->` type($result)"

    @classmethod
    def get(cls, pieces: Sequence[SSAValue], axis: int) -> Self:
        shape = list(shape_of(pieces[0]))
        shape[axis] = sum(shape_of(piece)[axis] for piece in pieces)
        return cls.create(
            operands=pieces,
            result_types=[tensor_of(element_of(pieces[0]), shape)],
            properties={"along": IntegerAttr(axis, i64)},
        )

    @property
    def axis(self) -> int:
        return self.along.value.data

    @property
    def starts(self) -> list[int]:
        """Where each piece begins along the axis."""
        return [0, *accumulate(shape_of(piece)[self.axis] for piece in self.pieces[:-1])]

    def verify_(self) -> None:
        verify_static([*self.pieces, self.result])
        whole, axis = shape_of(self.result), self.axis
        if not 0 <= axis < len(whole):
            raise Error(f"{self.result.type} has no axis {axis}")
        for piece in self.pieces:
            shape = shape_of(piece)
            fits = len(shape) == len(whole) and element_of(piece) == element_of(self.result)
            if not fits or shape[:axis] + shape[axis + 1 :] != whole[:axis] + whole[axis + 1 :]:
                raise Error(f"{piece.type} is no piece of {self.result.type} along axis {axis}")
        if (total := sum(shape_of(piece)[axis] for piece in self.pieces)) != whole[axis]:
            raise Error(f"the pieces add up to {total} along axis {axis}, not {whole[axis]}")
