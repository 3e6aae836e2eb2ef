"""`conv.contract` and `conv.reduce`: the stages that combine many elements into one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, opt_region_def, prop_def, traits_def
from xdsl.traits import IsolatedFromAbove

from convopt.dialects.constants import number_attr
from convopt.dialects.conv.scalar import COMBINERS, verify_scalar_code, yielded_by
from convopt.dialects.conv.stages import Loops, Read, StageOp, tensor_over
from convopt.dialects.conv.syntax import named_map, verify_number
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of, signless
from convopt.errors import Error

PAIR_AND_SINGLE = 3
"""The elements of each factor that one step of a `paired` contraction takes."""


@irdl_op_definition
class ContractOp(StageOp):
    """A sum of products, direct or through a table of rows.

    The products of two operands are summed in the result's element type. The clause `unsigned`
    makes a signless first operand unsigned. With `where [expressions]`, the products for which an
    expression is negative are left out, and there the first operand may be out of bounds.

    ```mlir
    func.func @matmul(%a: tensor<4x8xi8>, %b: tensor<8x6xi8>) -> tensor<4x6xi32> {
      %y = conv.contract %a[m, k], %b[k, n] over (m = 4, n = 6, k = 8)
          : tensor<4x8xi8>, tensor<8x6xi8> -> tensor<4x6xi32>
      return %y : tensor<4x6xi32>
    }
    ```

    A third operand is an indirection table of integers. The first operand is then a stack of rows,
    in which all dimensions but the last count as one. The table picks the row, and the operand's
    one subscript the place in it. An entry that is no row's number picks a row of `fill`, by
    default zeros.

    ```mlir
    func.func @indirect(%x: tensor<9x8xf32>, %w: tensor<3x8x4xf32>, %rows: tensor<9x3xi32>)
        -> tensor<9x4xf32> {
      %y = conv.contract %x[c], %w[k, c, f], %rows[o, k] over (o = 9, f = 4, k = 3, c = 8)
          : tensor<9x8xf32>, tensor<3x8x4xf32>, tensor<9x3xi32> -> tensor<9x4xf32>
      return %y : tensor<9x4xf32>
    }
    ```

    With `paired`, the last loop has three iterations, which together give the term of
    [Winograd's inner product](algorithms.md#paired-products): `(a0 + b1) * (a1 + b0) + a2 * b2`.
    The two sums have the type of the operands.
    """

    name = "conv.contract"

    fill = opt_prop_def(FloatAttr | IntegerAttr)
    unsigned = opt_prop_def(UnitAttr)
    where = opt_prop_def(AffineMapAttr)
    paired = opt_prop_def(UnitAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {
        "fill": "attribute",
        "unsigned": "flag",
        "where": "indices",
        "paired": "flag",
    }

    @classmethod
    def get(
        cls,
        reads: Sequence[Read],
        loops: Loops,
        summed: Loops,
        total: Attribute,
        fill: float = 0,
        unsigned: bool = False,
        where: Sequence[Index] = (),
        paired: bool = False,
    ) -> Self:
        return cls._build(
            reads,
            {**loops, **summed},
            tensor_over(loops, total),
            fill=number_attr(fill, element_of(reads[0].tensor)) if fill else None,
            unsigned=UnitAttr() if unsigned else None,
            where=named_map(where, [*loops, *summed]) if where else None,
            paired=UnitAttr() if paired else None,
        )

    @property
    def is_indirect(self) -> bool:
        return len(self.operands) == 3

    @property
    def fill_value(self) -> float:
        return 0 if self.fill is None else self.fill.value.data

    def verify_(self) -> None:
        self._verify_common([2, 3])
        self._verify_result_loops(reduces=True)
        lhs, *others = self.reads
        verify_number(self.fill, element_of(lhs.tensor), "fill value")
        if self.unsigned is not None and (
            is_float(lhs.tensor)
            or is_float(self.result)
            or element_bytes(lhs.tensor) >= element_bytes(self.result)
        ):
            raise Error("an unsigned operand must hold integers that are narrower than the sums")
        if self.paired is not None:
            self._verify_pairs()
        for read in others:
            self._verify_in_bounds(read)
        if not self.is_indirect:
            return self._verify_in_bounds(lhs, self.guards)
        if not isinstance(element_of(self.operands[2]), IntegerType):
            raise Error(f"an indirection table holds integers, not {self.operands[2].type}")
        shape = shape_of(lhs.tensor)
        if len(shape) < 2 or len(lhs.subscripts) != 1:
            raise Error("with a table, the first operand needs rows, and takes one subscript")
        if not self.interval(lhs.subscripts[0]).within(shape[-1]):
            raise Error(f"the subscript {lhs.subscripts[0]} leaves a row of {lhs.tensor.type}")

    def _verify_pairs(self) -> None:
        if list(self.reduced_loops.values())[-1:] != [PAIR_AND_SINGLE]:
            raise Error("a paired contraction must sum over a last loop of 3 iterations")
        types = [element_of(value) for value in self.operands]
        if types != [signless(types[0])] * 2 or self.guards or self.unsigned is not None:
            raise Error("a paired contraction takes two operands of one type, and no other clause")


@irdl_op_definition
class ReduceOp(StageOp):
    """A sum, product, maximum or minimum.

    `kind` is `add`, `mul`, `max` or `min`. On floats, `max` and `min` propagate NaN.

    ```mlir
    func.func @max_pool(%x: tensor<8xf32>) -> tensor<4xf32> {
      %y = conv.reduce %x[o * 2 + k] over (o = 4, k = 2) kind max : tensor<8xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    With scalar code, as in `conv.elementwise`, it takes any number of operands, and combines the
    terms that the code yields.

    ```mlir
    func.func @norms(%x: tensor<4x8xf32>) -> tensor<4xf32> {
      %y = conv.reduce %x[m, k] over (m = 4, k = 8) kind add : tensor<4x8xf32> -> tensor<4xf32> {
      ^bb0(%element: f32):
        %size = math.absf %element : f32
        conv.yield %size : f32
      }
      return %y : tensor<4xf32>
    }
    ```
    """

    name = "conv.reduce"

    kind = prop_def(StringAttr)
    body = opt_region_def()

    traits = traits_def(IsolatedFromAbove())

    CLAUSES: ClassVar[Mapping[str, str]] = {"kind": "word"}

    @classmethod
    def get(
        cls, source: Read, loops: Loops, reduced: Loops, kind: str, element: Attribute | None = None
    ) -> Self:
        result = tensor_over(loops, element or element_of(source.tensor))
        return cls._build([source], {**loops, **reduced}, result, kind=StringAttr(kind))

    @classmethod
    def of_terms(
        cls, reads: Sequence[Read], loops: Loops, reduced: Loops, kind: str, body: Region
    ) -> Self:
        result = tensor_over(loops, yielded_by(body)[0].type)
        return cls._build(reads, {**loops, **reduced}, result, [body], kind=StringAttr(kind))

    def verify_(self) -> None:
        self._verify_common(None if self.body else [1])
        self._verify_result_loops(reduces=True)
        for read in self.reads:
            self._verify_in_bounds(read)
        if self.body:
            verify_scalar_code(self.body, list(map(element_of, self.operands)), self.result)
        if self.kind.data not in COMBINERS:
            raise Error(f"unknown kind '{self.kind.data}'; the kinds are {', '.join(COMBINERS)}")
