"""`conv.elementwise`: the stage that runs scalar code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Attribute, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, region_def, traits_def
from xdsl.traits import IsolatedFromAbove

from convopt.dialects.conv.scalar import verify_scalar_code
from convopt.dialects.conv.stages import Loops, Read, StageOp
from convopt.dialects.conv.syntax import named_map
from convopt.dialects.index import Index
from convopt.dialects.types import element_of, shape_of


@irdl_op_definition
class ElementwiseOp(StageOp):
    """Scalar code for each element.

    Runs `arith` and `math` code on one element of each operand. A scalar operand is written `%s[]`;
    the code sees no other outside value. The yielded value goes to the element `into`, by default
    the one that the loops name. Iterations in which an expression of `where` is negative are
    skipped, and elements that are never written are zero.

    ```mlir
    func.func @untile(%tiles: tensor<3x4xf32>, %scale: f32) -> tensor<10xf32> {
      %y = conv.elementwise %tiles[t, i], %scale[] over (t = 3, i = 4)
          into [t * 4 + i] where [9 - t * 4 - i] : tensor<3x4xf32>, f32 -> tensor<10xf32> {
      ^bb0(%x: f32, %s: f32):
        %scaled = arith.mulf %x, %s : f32
        conv.yield %scaled : f32
      }
      return %y : tensor<10xf32>
    }
    ```
    """

    name = "conv.elementwise"

    into = opt_prop_def(AffineMapAttr)
    where = opt_prop_def(AffineMapAttr)
    body = region_def()

    traits = traits_def(IsolatedFromAbove())

    CLAUSES: ClassVar[Mapping[str, str]] = {"into": "indices", "where": "indices"}

    @classmethod
    def get(
        cls,
        reads: Sequence[Read],
        loops: Loops,
        body: Region,
        result: Attribute,
        into: Sequence[Index] | None = None,
        where: Sequence[Index] = (),
    ) -> Self:
        names = list(loops)
        is_plain = into is None or list(into) == [Index.of(name) for name in names]
        return cls._build(
            reads,
            loops,
            result,
            [body],
            into=None if is_plain or into is None else named_map(into, names),
            where=named_map(where, names) if where else None,
        )

    @property
    def result_loops(self) -> dict[str, int]:
        return self.loops

    @property
    def destination(self) -> tuple[Index, ...]:
        return tuple(map(Index.of, self.loops)) if self.into is None else self._decode(self.into)

    @property
    def is_plain(self) -> bool:
        """Whether each iteration writes the element that it names, and that covers the result."""
        is_whole = tuple(self.loops.values()) == shape_of(self.result)
        return is_whole and self.into is None and self.where is None

    def verify_(self) -> None:
        self._verify_common(None)
        for read in (*self.reads, Read(self.result, self.destination)):
            self._verify_in_bounds(read, self.guards)
        verify_scalar_code(self.body, [element_of(value) for value in self.operands], self.result)
